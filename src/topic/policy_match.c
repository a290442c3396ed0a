/*-------------------------------------------------------------------------
 *
 * policy_match.c
 *	  Putting a compiled filter policy to a document.
 *
 * An array stands for each of its elements, at any depth.  A document may nest
 * arrays deeper than our stack allows, so they are walked and not recursed into.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <arpa/inet.h>

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/fold.h"
#include "topic/policy.h"

/* Stands in for an object that the document lacks. */
static const JsonbValue no_object = {.type = jbvNull};

static bool holds(const Policy *test, const JsonbValue *value);

const JsonbValue *
topic_walk_next(Walk *walk)
{
	for (;;)
	{
		const JsonbValue *value = walk->pending;
		JsonbIteratorToken token;

		CHECK_FOR_INTERRUPTS();
		walk->pending = NULL;
		if (value != NULL && !json_is_array(value))
			return value;
		if (value != NULL)
			walk->arrays =
				lappend(walk->arrays, JsonbIteratorInit(value->val.binary.data));
		if (walk->arrays == NIL)
			return NULL;

		token = JsonbIteratorNext((JsonbIterator **) &llast(walk->arrays), &walk->current,
								  true);
		if (token == WJB_ELEM)
			walk->pending = &walk->current;
		else if (token == WJB_END_ARRAY)
			walk->arrays = list_delete_last(walk->arrays);
	}
}

/* End a walk early.  A large policy may make millions on one document. */
static bool
walk_succeed(Walk *walk)
{
	list_free_deep(walk->arrays);
	return true;
}

bool
topic_policy_parse_address(const char *string, inet_struct *address)
{
	bool v6 = strchr(string, ':') != NULL;

	address->family = v6 ? PGSQL_AF_INET6 : PGSQL_AF_INET;
	address->bits = v6 ? 128 : 32;
	return inet_pton(v6 ? AF_INET6 : AF_INET, string, address->ipaddr) == 1;
}

int
topic_policy_compare(const JsonbValue *a, const JsonbValue *b)
{
	if (a->type != b->type)
		return (int) a->type - (int) b->type;
	if (a->type == jbvString && a->val.string.len != b->val.string.len)
		return a->val.string.len - b->val.string.len;
	if (a->type == jbvString)
		return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
	if (a->type == jbvNumeric)
		return DatumGetInt32(DirectFunctionCall2(numeric_cmp,
												 NumericGetDatum(a->val.numeric),
												 NumericGetDatum(b->val.numeric)));
	return a->type == jbvNull ? 0 : a->val.boolean - b->val.boolean;
}

static int
outcome_of(int order)
{
	return order < 0 ? POLICY_LESS : order > 0 ? POLICY_GREATER : POLICY_EQUAL;
}

static bool
is_like(const JsonbValue *string, const text *pattern)
{
	text *subject =
		cstring_to_text_with_len(string->val.string.val, string->val.string.len);
	bool result = DatumGetBool(DirectFunctionCall2Coll(
		textlike, C_COLLATION_OID, PointerGetDatum(subject), PointerGetDatum(pattern)));

	pfree(subject);
	return result;
}

static bool
folds_to(const JsonbValue *string, const char *wanted)
{
	char *copy = json_string(string);
	char *folded = fold_case(copy);
	bool result = strcmp(folded, wanted) == 0;

	pfree(folded);
	pfree(copy);
	return result;
}

static bool
is_in_network(const JsonbValue *string, const inet_struct *network)
{
	char *copy = json_string(string);
	inet_struct address;
	bool is_address = topic_policy_parse_address(copy, &address);

	pfree(copy);
	return is_address && address.family == network->family &&
		   bitncmp(address.ipaddr, network->ipaddr, network->bits) == 0;
}

static bool
is_present(const JsonbValue *scalar)
{
	return scalar->type != jbvNull &&
		   !(scalar->type == jbvString && scalar->val.string.len == 0);
}

/* Does any of the tests give that answer for the value? */
static bool
any_gives(const List *tests, const JsonbValue *value, bool answer)
{
	ListCell *cell;

	foreach(cell, tests)
	{
		if (holds(lfirst(cell), value) == answer)
			return true;
	}
	return false;
}

static int
compare_with_operand(const void *scalar, const void *cell)
{
	return topic_policy_compare(scalar,
								&((Policy *) lfirst((const ListCell *) cell))->operand);
}

/* A list of exact values may run to thousands, and so may an array in the document. */
static bool
any_child_accepts(const Policy *test, const JsonbValue *scalar)
{
	if (test->nexact > 0 && bsearch(scalar, list_head(test->children), test->nexact,
									sizeof(ListCell), compare_with_operand) != NULL)
		return true;

	for (int i = test->nexact; i < list_length(test->children); i++)
	{
		if (holds(list_nth(test->children, i), scalar))
			return true;
	}
	return false;
}

/* The keys of a nested policy must all be met by one and the same object. */
static bool
holds_within(const List *tests, const JsonbValue *value)
{
	Walk walk = {value};
	bool found = false;

	while ((value = topic_walk_next(&walk)) != NULL)
	{
		if (!json_is_object(value))
			continue;
		if (!any_gives(tests, value, false))
			return walk_succeed(&walk);
		found = true;
	}
	return !found && !any_gives(tests, &no_object, false);
}

static bool
field_holds(const Policy *field, const JsonbValue *value)
{
	Walk walk = {value};
	bool present = false;

	while ((value = topic_walk_next(&walk)) != NULL)
	{
		if (!IsAJsonbScalar(value))
			continue;
		if (any_child_accepts(field, value))
			return walk_succeed(&walk);
		present |= is_present(value);
	}
	return field->or_absent && !present;
}

static const JsonbValue *
look_up(const JsonbValue *object, const JsonbValue *key, JsonbValue *result)
{
	if (object == &no_object)
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key->val.string.val,
										key->val.string.len, result);
}

/* The value is an object or no_object, or else a scalar, as PolicyKind says. */
static bool
holds(const Policy *test, const JsonbValue *value)
{
	JsonbValue member;

	CHECK_FOR_INTERRUPTS();
	switch (test->kind)
	{
		case POLICY_ALL:
		case POLICY_RANGE:
			return !any_gives(test->children, value, false);
		case POLICY_ANY:
			return any_gives(test->children, value, true);
		case POLICY_NONE_OF:
			return !any_child_accepts(test, value);
		case POLICY_NESTED:
			return holds_within(test->children, look_up(value, &test->operand, &member));
		case POLICY_FIELD:
			return field_holds(test, look_up(value, &test->operand, &member));
		case POLICY_EQUALS:
			return topic_policy_compare(value, &test->operand) == 0;
		case POLICY_EQUALS_FOLDED:
			return value->type == jbvString &&
				   folds_to(value, test->operand.val.string.val);
		case POLICY_LIKE:
			return value->type == jbvString && is_like(value, test->pattern);
		case POLICY_COMPARE:
			return value->type == jbvNumeric &&
				   (outcome_of(topic_policy_compare(value, &test->operand)) &
					test->outcomes) != 0;
		case POLICY_NETWORK:
			return value->type == jbvString && is_in_network(value, &test->network);
		case POLICY_EXISTS:
			return is_present(value);
	}
	pg_unreachable();
}

bool
topic_policy_matches(const Policy *policy, Jsonb *document)
{
	JsonbValue root;

	if (document != NULL)
		JsonbToJsonbValue(document, &root);
	return holds_within(policy->children, document != NULL ? &root : NULL);
}
