/*-------------------------------------------------------------------------
 *
 * topic.c
 *	  Finding topics, and caching their links.
 *
 * A publisher takes no lock on the topic.  Whoever unsubscribes or drops a queue
 * locks its topics, and must neither hold up publishers nor deadlock with them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "common/catalog.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "common/fold.h"
#include "common/invalidation.h"
#include "topic/topic.h"

typedef struct CacheEntry
{
	Oid relid;
	Topic *topic; /* in a memory context of its own */
	bool stale;
} CacheEntry;

static HTAB *cache;
static bool cache_has_stale;
static uint64 invalidations;

static void
mark_stale(CacheEntry *entry)
{
	entry->stale = true;
	cache_has_stale = true;
}

static void
invalidate(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	invalidations++;
	if (!OidIsValid(relid))
	{
		hash_seq_init(&status, cache);
		while ((entry = hash_seq_search(&status)) != NULL)
			mark_stale(entry);
	}
	else if ((entry = hash_search(cache, &relid, HASH_FIND, NULL)) != NULL)
		mark_stale(entry);
}

/* A caller further up may still be using one, so the transaction frees them. */
static void
evict_stale(void)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	cache_has_stale = false;
	hash_seq_init(&status, cache);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (!entry->stale)
			continue;
		MemoryContextSetParent(GetMemoryChunkContext(entry->topic),
							   TopTransactionContext);
		hash_search(cache, &entry->relid, HASH_REMOVE, NULL);
	}
}

static bool
is_topic(Form_pg_class form)
{
	return form->relkind == RELKIND_RELATION &&
		   strncmp(NameStr(form->relname), TOPIC_PREFIX, strlen(TOPIC_PREFIX)) == 0 &&
		   form->relnamespace == get_namespace_oid(QUEUE_SCHEMA, true);
}

static bool
setting_is(const Trigger *trigger, const char *name, const char *value)
{
	const char *setting = catalog_trigger_setting(trigger, name);

	return setting != NULL && strcmp(setting, value) == 0;
}

static TopicLink *
read_link(const Trigger *trigger)
{
	TopicLink *link = palloc(sizeof(TopicLink));

	*link =
		(TopicLink){.relid = trigger->tgconstrrelid,
					.trigger = trigger->tgname,
					.on_body = setting_is(trigger, "scope", "body"),
					.needs_subscribe = !setting_is(trigger, "needs_subscribe", "false"),
					.needs_send = !setting_is(trigger, "needs_send", "false"),
					.filter = catalog_trigger_setting(trigger, "filter")};
	return link;
}

char *
topic_link_to_trigger(const TopicLink *link)
{
	char *arguments = psprintf("'scope=%s', 'needs_subscribe=%s', 'needs_send=%s'",
							   link->on_body ? "body" : "headers",
							   link->needs_subscribe ? "true" : "false",
							   link->needs_send ? "true" : "false");

	if (link->filter == NULL)
		return arguments;
	return psprintf("%s, %s", arguments, ddl_setting("filter", link->filter));
}

/* The result is in a new memory context, which belongs to the transaction. */
static Topic *
read_topic(Oid relid, const FormData_pg_class *form)
{
	MemoryContext old_context = MemoryContextSwitchTo(AllocSetContextCreate(
		TopTransactionContext, "sync_ext topic", ALLOCSET_START_SMALL_SIZES));
	List *triggers = catalog_triggers(relid);
	Oid subscription = qshape_function(SUBSCRIPTION_FUNCTION);
	Oid source = qshape_function(SOURCE_FUNCTION);
	Topic *topic = palloc0(sizeof(Topic));
	ListCell *cell;

	topic->relid = relid;
	topic->owner = form->relowner;
	topic->name = pstrdup(NameStr(form->relname) + strlen(TOPIC_PREFIX));
	foreach(cell, triggers)
	{
		const Trigger *trigger = lfirst(cell);

		if (trigger->tgfoid == subscription)
			topic->subscriptions = lappend(topic->subscriptions, read_link(trigger));
		else if (trigger->tgfoid == source)
			topic->sources = lappend(topic->sources, read_link(trigger));
	}

	MemoryContextSwitchTo(old_context);
	return topic;
}

static Topic *
load_topic(Oid relid)
{
	uint64 before = invalidations;
	FormData_pg_class form;
	Topic *topic;

	if (!catalog_relation(relid, &form) || !is_topic(&form))
		return NULL;
	topic = read_topic(relid, &form);

	/* If it may have changed meanwhile, it is good for this call alone. */
	if (invalidations == before)
	{
		CacheEntry *entry = hash_search(cache, &relid, HASH_ENTER, NULL);

		*entry = (CacheEntry){relid, topic, false};
		MemoryContextSetParent(GetMemoryChunkContext(topic), CacheMemoryContext);
	}
	return topic;
}

const Topic *
topic_find_relid(Oid relid)
{
	CacheEntry *entry;

	if (cache == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(CacheEntry)};

		cache = hash_create("sync_ext topics", 16, &control, HASH_ELEM | HASH_BLOBS);
		invalidation_subscribe(invalidate, (Datum) 0);
	}
	if (cache_has_stale)
		evict_stale();

	entry = hash_search(cache, &relid, HASH_FIND, NULL);
	return entry != NULL ? entry->topic : load_topic(relid);
}

const Topic *
topic_find(const char *name, bool missing_ok)
{
	NameData table_name;
	char *folded = fold_case(name);
	const Topic *topic = NULL;

	if (strlen(folded) <= MAX_QUEUE_NAME)
	{
		Oid relid;

		/* Taking a lock would do this, and bring us what has been committed. */
		AcceptInvalidationMessages();
		strcpy(stpcpy(NameStr(table_name), TOPIC_PREFIX), folded);
		relid =
			get_relname_relid(NameStr(table_name), get_namespace_oid(QUEUE_SCHEMA, true));
		if (OidIsValid(relid))
			topic = topic_find_relid(relid);
	}
	pfree(folded);

	if (topic == NULL && !missing_ok)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("topic \"%s\" does not exist", name)));
	return topic;
}

const TopicLink *
topic_find_link(const List *links, Oid relid)
{
	ListCell *cell;

	foreach(cell, links)
	{
		if (((TopicLink *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

Jsonb *
topic_link_filter(const TopicLink *link)
{
	if (link->filter == NULL)
		return NULL;
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(link->filter)));
}

/* We hold no lock, so the table may have gone. */
static bool
has_privilege(Oid relid, Oid roleid, AclMode privilege)
{
	bool dropped = false;

	return pg_class_aclcheck_ext(relid, roleid, privilege, &dropped) == ACLCHECK_OK;
}

bool
topic_allows(const Topic *topic, Oid roleid, AclMode right)
{
	return has_privilege(topic->relid, roleid, right);
}

void
topic_check_right(const Topic *topic, Oid roleid, AclMode right)
{
	if (!topic_allows(topic, roleid, right))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for topic \"%s\"", topic->name),
				 errhint("Its owner can call mq.grant_topic() to let role \"%s\" %s.",
						 GetUserNameFromId(roleid, false),
						 right == TOPIC_PUBLISH ? "publish" : "subscribe")));
}

/* A copy is stored past the queue's policies, so none may apply to its sender. */
bool
topic_owner_may_send(const Topic *topic, Oid queue)
{
	return has_privilege(queue, topic->owner, ACL_INSERT) &&
		   check_enable_rls(queue, topic->owner, true) != RLS_ENABLED;
}

bool
topic_subscription_is_active(const Topic *topic, const TopicLink *link)
{
	FormData_pg_class queue;

	if (link->needs_send && !topic_owner_may_send(topic, link->relid))
		return false;
	return !link->needs_subscribe ||
		   (catalog_relation(link->relid, &queue) &&
			topic_allows(topic, queue.relowner, TOPIC_SUBSCRIBE));
}
