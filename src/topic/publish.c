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
#include "replication/logicalworker.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/attempt.h"
#include "common/compat.h"
#include "common/role.h"
#include "queue/args.h"
#include "queue/dedup.h"
#include "topic/change.h"
#include "topic/publish.h"
#include "topic/topic.h"

static bool
wants(const TopicLink *link, const NewMessage *message)
{
	return link->policy == NULL ||
		   topic_policy_matches(link->policy,
								link->on_body ? message->message : message->headers);
}

/* Returns NULL if the queue has just been dropped, or the subscription is paused. */
static Queue *
open_subscriber(const Topic *topic, const TopicLink *link)
{
	Queue *queue = queue_open_relid(link->relid, QUEUE_UNCHECKED | QUEUE_MISSING_OK);

	if (queue == NULL || topic_subscription_is_active(topic, link, queue))
		return queue;
	queue_close(queue);
	return NULL;
}

/* Has the queue's owner given its table triggers, constraints or the like? */
static bool
runs_code(Queue *queue)
{
	return queue_table(queue, TABLE_MESSAGES)->shape.needs_executor;
}

/*
 * The queue runs that code as its owner.  We restrict it even if the owner is the
 * current user, which it may be only for the length of a function: a deferred
 * trigger would run as whoever called that.
 */
static void
deliver(Queue *queue, NewMessage *messages, int count)
{
	bool restricted = runs_code(queue);
	SavedRole saved;

	if (restricted)
		role_enter(queue->rel->rd_rel->relowner, &saved);
	queue_send(queue, messages, count, QUEUE_DEFAULT);
	if (restricted)
		role_leave(&saved);
}

void
topic_publish(const char *name, const NewMessage *messages, int count,
			  TopicReceipt report, void *arg)
{
	const Topic *topic = topic_find(name, false);
	NewMessage *copies = palloc(count * sizeof(NewMessage));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext publish", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	PreventCommandIfReadOnly("mq.publish()");
	topic_check_right(topic, GetUserId(), TOPIC_PUBLISH);
	for (int i = 0; i < count; i++)
		queue_check_envelope(&messages[i]);

	foreach(cell, topic->subscriptions)
	{
		int ncopies = 0;
		Queue *queue;

		MemoryContextReset(scratch);
		for (int i = 0; i < count; i++)
		{
			if (wants(lfirst(cell), &messages[i]))
				copies[ncopies++] = messages[i];
		}
		if (ncopies == 0 || (queue = open_subscriber(topic, lfirst(cell))) == NULL)
			continue;

		for (int i = 0; i < ncopies; i++)
			queue_check_size(queue, copies[i].message, copies[i].headers);
		deliver(queue, copies, ncopies);
		for (int i = 0; i < ncopies; i++)
			report(queue->name, copies[i].id, arg);
		queue_close(queue);
	}

	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(scratch);
}

void
topic_check_publisher(const char *topic, Oid roleid)
{
	topic_check_right(topic_find(topic, false), roleid, TOPIC_PUBLISH);
}

void
topic_check_source(const char *topic, Oid relid)
{
	if (topic_find_link(topic_find(topic, false)->sources, relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("topic \"%s\" is not the one that table \"%s\" was set to "
							   "publish to",
							   topic, get_rel_name(relid)),
						errhint("The table's owner must choose a topic for it again.")));
}

/* A key that no queue would take as a group is replaced by its digest. */
static text *
group_of(const char *key)
{
	text *group = cstring_to_text(key);

	if (key[0] == '\0' || VARSIZE_ANY_EXHDR(group) > MAX_KEY_BYTES)
		return queue_digest(key);
	return group;
}

/* Two changes that read alike are still two.  The handle has its own settings. */
static void
deliver_change(Queue *queue, NewMessage *message)
{
	queue->info.settings.content_dedup = false;
	deliver(queue, message, 1);
}

typedef struct Change
{
	Oid queue;
	NewMessage *message;
} Change;

/* A handle must not straddle a subtransaction, so this has its own. */
static bool
open_and_deliver_change(void *arg)
{
	Change *change = arg;
	Queue *queue = queue_open_relid(change->queue, QUEUE_UNCHECKED);

	deliver_change(queue, change->message);
	queue_close(queue);
	return true;
}

/* What a subscriber's code refuses becomes a dead letter, and the write goes on. */
static void
deliver_change_or_bury(Queue *queue, NewMessage *message)
{
	Change change = {queue->relid, message};
	ErrorData *error = attempt_call(open_and_deliver_change, &change);
	SavedRole saved;

	if (error == NULL)
		return;
	role_enter(queue->rel->rd_rel->relowner, &saved);
	queue_send_dead(queue, message, error->message);
	role_leave(&saved);
}

void
topic_publish_change(const char *topic_name, Oid publisher, Jsonb *body, Jsonb *headers,
					 const char *group_id)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext publish", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(scratch);
	const Topic *topic = topic_find(topic_name, false);
	NewMessage message = {body, headers, group_id == NULL ? NULL : group_of(group_id)};
	ListCell *cell;

	topic_check_right(topic, publisher, TOPIC_PUBLISH);
	foreach(cell, topic->subscriptions)
	{
		Queue *queue;

		if (!wants(lfirst(cell), &message) ||
			(queue = open_subscriber(topic, lfirst(cell))) == NULL)
			continue;

		/* If the change and the queue both come from a publisher, so does the message. */
		if (!IsLogicalWorker() || !queue_is_replicated(queue->relid))
		{
			if (runs_code(queue))
				deliver_change_or_bury(queue, &message);
			else
				deliver_change(queue, &message);
		}
		queue_close(queue);
	}

	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(scratch);
}
