/*-------------------------------------------------------------------------
 *
 * publish.c
 *	  Fanning messages out to the queues that subscribe to a topic.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/ddl.h"
#include "common/role.h"
#include "queue/sql/args.h"
#include "topic/publish.h"
#include "topic/router.h"

/* Who gets what, as positions among the subscriptions and among the messages. */
typedef struct Routes
{
	Bitmapset *subscriptions;
	Bitmapset **messages; /* set for those subscriptions only */
} Routes;

static Routes
route_all(const Topic *topic, NewMessage *messages, int count, MemoryContext scratch)
{
	Routes routes = {NULL,
					 palloc(list_length(topic->subscriptions) * sizeof(Bitmapset *))};

	for (int i = 0; i < count; i++)
	{
		MemoryContext old_context = MemoryContextSwitchTo(scratch);
		Bitmapset *wanting;

		CHECK_FOR_INTERRUPTS();
		queue_check_envelope(&messages[i]);
		wanting = topic_route(topic, &messages[i]);
		MemoryContextSwitchTo(old_context);

		if (bms_membership(wanting) == BMS_MULTIPLE)
			queue_compress(&messages[i]);
		for (int n = -1; (n = bms_next_member(wanting, n)) >= 0;)
		{
			if (!bms_is_member(n, routes.subscriptions))
				routes.messages[n] = NULL;
			routes.subscriptions = bms_add_member(routes.subscriptions, n);
			routes.messages[n] = bms_add_member(routes.messages[n], i);
		}
		MemoryContextReset(scratch);
	}
	return routes;
}

/*
 * The queue runs its triggers and constraints as its owner.  We restrict them even
 * if the owner is the current user, which it may be only for the length of a
 * function: a deferred trigger would run as whoever called that.
 */
static void
deliver(Queue *queue, NewMessage *messages, int count)
{
	bool restricted = queue_table(queue, TABLE_MESSAGES)->shape.needs_executor;
	SavedRole saved;

	for (int i = 0; i < count; i++)
		queue_check_size(queue, messages[i].message, messages[i].headers);

	if (restricted)
		role_enter(queue->rel->rd_rel->relowner, &saved);
	queue_send(queue, messages, count, QUEUE_DEFAULT);
	if (restricted)
		role_leave(&saved);
}

/* Returns NULL if the subscription is paused, or the queue has just been dropped. */
static Queue *
open_subscriber(const Topic *topic, const TopicLink *link)
{
	Queue *queue;

	if (!topic_subscription_is_active(topic, link))
		return NULL;

	/* A table that is still there but no longer a queue must not be passed over. */
	queue = queue_open_relid(link->relid, QUEUE_UNCHECKED | QUEUE_MISSING_OK);
	if (queue == NULL && get_rel_name(link->relid) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("table %s subscribes to topic \"%s\", but is no longer a queue",
					ddl_relation_name(link->relid), topic->name),
			 errhint("Undo the change to the table, or drop trigger %s on %s.",
					 quote_identifier(link->trigger), ddl_relation_name(topic->relid))));
	return queue;
}

void
topic_publish(const char *name, NewMessage *messages, int count, CopyReporter report,
			  void *arg)
{
	const Topic *topic = topic_find(name, false);
	NewMessage *copies = palloc(count * sizeof(NewMessage));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext publish", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context;
	Routes routes;

	PreventCommandIfReadOnly("mq.publish()");
	topic_check_right(topic, GetUserId(), TOPIC_PUBLISH);
	routes = route_all(topic, messages, count, scratch);

	old_context = MemoryContextSwitchTo(scratch);
	for (int n = -1; (n = bms_next_member(routes.subscriptions, n)) >= 0;)
	{
		Queue *queue = open_subscriber(topic, list_nth(topic->subscriptions, n));
		int ncopies = 0;

		if (queue == NULL)
			continue;
		for (int i = -1; (i = bms_next_member(routes.messages[n], i)) >= 0;)
			copies[ncopies++] = messages[i];

		deliver(queue, copies, ncopies);
		for (int i = 0; i < ncopies; i++)
			report(queue->name, copies[i].id, arg);
		queue_close(queue);
		MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(scratch);
}
