/*-------------------------------------------------------------------------
 *
 * policy.h
 *	  Filter policies, in the language of Amazon SNS.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_POLICY_H
#define SYNC_EXT_TOPIC_POLICY_H

#include "nodes/pg_list.h"
#include "utils/inet.h"
#include "utils/jsonb.h"

#define MAX_POLICY_BYTES (256 * 1024)
#define MAX_POLICY_DEPTH 32

typedef enum PolicyKind
{
	/* These are put to an object, or to the lack of one. */
	POLICY_ALL,    /* every child holds */
	POLICY_ANY,    /* some child holds */
	POLICY_NESTED, /* every child holds for an object under the key */
	POLICY_FIELD,  /* some child accepts a scalar under the key */

	/* These are put to a scalar. */
	POLICY_EQUALS,
	POLICY_EQUALS_FOLDED,
	POLICY_LIKE,
	POLICY_COMPARE,
	POLICY_RANGE, /* every child accepts it */
	POLICY_NETWORK,
	POLICY_NONE_OF, /* no child accepts it */
	POLICY_EXISTS
} PolicyKind;

/* The outcomes of a comparison, as bits. */
#define POLICY_LESS 0x01
#define POLICY_EQUAL 0x02
#define POLICY_GREATER 0x04

typedef struct Policy
{
	PolicyKind kind;
	List *children;
	int nexact;          /* FIELD, NONE_OF: the first so many are EQUALS, in order */
	JsonbValue operand;  /* the key, or what to compare with */
	bool or_absent;      /* FIELD: it has {"exists": false} */
	text *pattern;       /* LIKE */
	int outcomes;        /* COMPARE: those that pass */
	inet_struct network; /* NETWORK */
} Policy;

/* Raises an error that names the place of a fault.  The result points into source. */
extern Policy *topic_policy_compile(Jsonb *source);

/* The document may be NULL.  No document can make this fail. */
extern bool topic_policy_matches(const Policy *policy, Jsonb *document);

/* Orders scalars, by type and then by value. */
extern int topic_policy_compare(const JsonbValue *a, const JsonbValue *b);

/* The scalars and objects that a value stands for.  Begin with {value}. */
typedef struct Walk
{
	const JsonbValue *pending;
	List *arrays; /* a stack of iterators */
	JsonbValue current;
} Walk;

extern const JsonbValue *topic_walk_next(Walk *walk);

/* Read an IPv4 or IPv6 address, and set bits to its full length. */
extern bool topic_policy_parse_address(const char *string, inet_struct *address);

static inline char *
json_string(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static inline bool
json_is_object(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

static inline bool
json_is_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data) &&
		   !JsonContainerIsScalar(value->val.binary.data);
}

/* The number of elements or keys. */
static inline int
json_size(const JsonbValue *value)
{
	return JsonContainerSize(value->val.binary.data);
}

static inline JsonbValue *
json_element(const JsonbValue *array, int n)
{
	return getIthJsonbValueFromContainer(array->val.binary.data, n);
}

#endif /* SYNC_EXT_TOPIC_POLICY_H */
