/*-------------------------------------------------------------------------
 *
 * router.c
 *	  Finding the subscriptions that want a message, without trying every filter.
 *
 * A term is a path and a value, such as body.customer.tier = "gold".  Most filters
 * have a guard: some terms, one of which is in any document that they match.  We
 * list each subscription under the terms of its rarest guard, look up the terms
 * that a message has, and try only the filters found there, and those that have no
 * guard.  So terms can be known by their hashes: a collision costs only a try.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "topic/policy.h"
#include "topic/router.h"

/* The hashes of the two empty paths. */
#define HEADERS_PATH 1
#define BODY_PATH 2

/* A term, or a path that leads to one. */
typedef struct Term
{
	uint64 hash;
	int mentions;        /* by all the filters */
	List *subscriptions; /* that it guards, by position */
} Term;

typedef struct Router
{
	HTAB *terms;
	Bitmapset *unguarded;
	Policy *policies[FLEXIBLE_ARRAY_MEMBER]; /* NULL where there is no filter */
} Router;

static uint64
extend(uint64 path, const JsonbValue *scalar)
{
	uint64 hash = 0;

	JsonbHashScalarValueExtended(scalar, &hash, 0);
	return hash_combine64(path, hash);
}

static Term *
find_term(const Router *router, uint64 hash)
{
	return hash_search(router->terms, &hash, HASH_FIND, NULL);
}

static uint64
root_of(const TopicLink *link)
{
	return link->on_body ? BODY_PATH : HEADERS_PATH;
}

/* Does it hold only if the document has one of its values? */
static bool
is_exact_field(const Policy *field)
{
	return field->nexact == list_length(field->children) && !field->or_absent;
}

static void
mention(Router *router, uint64 hash)
{
	bool found;
	Term *term = hash_search(router->terms, &hash, HASH_ENTER, &found);

	if (!found)
		*term = (Term){hash};
	term->mentions++;
}

static void
mention_terms(Router *router, const Policy *test, uint64 path)
{
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (test->kind == POLICY_FIELD && !is_exact_field(test))
		return;
	if (test->kind != POLICY_ALL && test->kind != POLICY_ANY)
		path = extend(path, &test->operand);
	mention(router, path);
	foreach(cell, test->children)
		mention_terms(router, lfirst(cell), path);
}

static int64
count_mentions(const List *terms)
{
	int64 count = 0;
	ListCell *cell;

	foreach(cell, terms)
		count += ((Term *) lfirst(cell))->mentions;
	return count;
}

/* The terms of the test's rarest guard, or NIL if it has none. */
static List *
choose_guard(const Router *router, const Policy *test, uint64 path)
{
	bool needs_all = test->kind == POLICY_ALL || test->kind == POLICY_NESTED;
	int64 fewest = PG_INT64_MAX;
	List *guard = NIL;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (test->kind == POLICY_FIELD && !is_exact_field(test))
		return NIL;
	if (test->kind != POLICY_ALL && test->kind != POLICY_ANY)
		path = extend(path, &test->operand);
	if (test->kind == POLICY_EQUALS)
		return list_make1(find_term(router, path));

	/* Where all must hold, one's guard will do.  Where any may, it takes everyone's. */
	foreach(cell, test->children)
	{
		List *terms = choose_guard(router, lfirst(cell), path);

		if (!needs_all && terms == NIL)
			return NIL;
		if (!needs_all)
			guard = list_concat(guard, terms);
		else if (terms != NIL && count_mentions(terms) < fewest)
		{
			fewest = count_mentions(terms);
			guard = terms;
		}
	}
	return guard;
}

static void
list_subscription(Router *router, int position, const TopicLink *link)
{
	const Policy *policy = router->policies[position];
	List *guard = policy == NULL ? NIL : choose_guard(router, policy, root_of(link));
	ListCell *cell;

	if (guard == NIL)
		router->unguarded = bms_add_member(router->unguarded, position);
	foreach(cell, guard)
	{
		Term *term = lfirst(cell);

		term->subscriptions = lappend_int(term->subscriptions, position);
	}
}

/* The result is in a new memory context, below the current one. */
static Router *
build_router(const List *subscriptions)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext router",
												  ALLOCSET_START_SMALL_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(context);
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(Term), .hcxt = context};
	Router *router = palloc0(offsetof(Router, policies) +
							 list_length(subscriptions) * sizeof(Policy *));
	ListCell *cell;

	router->terms = hash_create("sync_ext filter terms", list_length(subscriptions),
								&control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, subscriptions)
	{
		const TopicLink *link = lfirst(cell);
		Policy **policy = &router->policies[foreach_current_index(cell)];

		if (link->filter == NULL)
			continue;
		*policy = topic_policy_compile(topic_link_filter(link));
		mention_terms(router, *policy, root_of(link));
	}
	foreach(cell, subscriptions)
		list_subscription(router, foreach_current_index(cell), lfirst(cell));

	MemoryContextSwitchTo(old_context);
	return router;
}

/* Only publishers need it, so it is built on first use. */
static const Router *
router_of(const Topic *topic)
{
	if (topic->router == NULL)
	{
		Topic *mutable = unconstify(Topic *, topic);

		mutable->router = build_router(topic->subscriptions);
		MemoryContextSetParent(GetMemoryChunkContext(mutable->router),
							   GetMemoryChunkContext(mutable));
	}
	return topic->router;
}

static void add_candidates(const Router *router, const JsonbValue *value, uint64 path,
						   Bitmapset **candidates);

static void
add_from_object(const Router *router, const JsonbValue *object, uint64 path,
				Bitmapset **candidates)
{
	JsonbIterator *iterator = JsonbIteratorInit(object->val.binary.data);
	JsonbValue key;
	JsonbValue value;

	check_stack_depth();
	JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		CHECK_FOR_INTERRUPTS();
		JsonbIteratorNext(&iterator, &value, true);
		add_candidates(router, &value, extend(path, &key), candidates);
	}
}

/* Add the subscriptions that are guarded by a term within the value. */
static void
add_candidates(const Router *router, const JsonbValue *value, uint64 path,
			   Bitmapset **candidates)
{
	Walk walk = {value};

	if (find_term(router, path) == NULL)
		return;

	while ((value = topic_walk_next(&walk)) != NULL)
	{
		const Term *term =
			IsAJsonbScalar(value) ? find_term(router, extend(path, value)) : NULL;

		if (json_is_object(value))
			add_from_object(router, value, path, candidates);
		for (int i = 0; term != NULL && i < list_length(term->subscriptions); i++)
			*candidates =
				bms_add_member(*candidates, list_nth_int(term->subscriptions, i));
	}
}

static void
add_from_document(const Router *router, Jsonb *document, uint64 path,
				  Bitmapset **candidates)
{
	JsonbValue root;

	if (document == NULL)
		return;
	JsonbToJsonbValue(document, &root);
	add_candidates(router, &root, path, candidates);
}

Bitmapset *
topic_route(const Topic *topic, const NewMessage *message)
{
	const Router *router = router_of(topic);
	Bitmapset *candidates = bms_copy(router->unguarded);
	Bitmapset *wanted = NULL;

	add_from_document(router, message->headers, HEADERS_PATH, &candidates);
	add_from_document(router, message->message, BODY_PATH, &candidates);

	for (int i = -1; (i = bms_next_member(candidates, i)) >= 0;)
	{
		const TopicLink *link = list_nth(topic->subscriptions, i);

		if (router->policies[i] == NULL ||
			topic_policy_matches(router->policies[i],
								 link->on_body ? message->message : message->headers))
			wanted = bms_add_member(wanted, i);
	}
	return wanted;
}
