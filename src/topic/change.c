/*-------------------------------------------------------------------------
 *
 * change.c
 *	  Publishing the changes of a versioned table.
 *
 * No subscriber may fail the write or hold it up, and none may miss a change.  So
 * the writer only offers the change to each queue, and what a queue cannot take
 * there and then joins its backlog.  See README.md.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "replication/logicalworker.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "queue/engine/dedup.h"
#include "queue/engine/offer.h"
#include "topic/backlog.h"
#include "topic/change.h"
#include "topic/router.h"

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

	return VARSIZE_ANY_EXHDR(group) > MAX_KEY_BYTES ? queue_digest(key) : group;
}

static void
deliver(Oid queue, NewMessage *message)
{
	/* If the change and the queue both come from a publisher, so does the message. */
	if (IsLogicalWorker() && queue_is_replicated(queue))
		return;

	if (topic_backlog_has_group(queue, message->group_id) || !queue_offer(queue, message))
		topic_backlog_add(queue, message);
}

void
topic_publish_change(const char *topic_name, Oid publisher, Jsonb *body, Jsonb *headers,
					 const char *key)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext publish", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(scratch);
	const Topic *topic = topic_find(topic_name, false);
	NewMessage message = {body, headers, group_of(key)};
	Bitmapset *wanting;

	topic_check_right(topic, publisher, TOPIC_PUBLISH);
	wanting = topic_route(topic, &message);
	if (bms_membership(wanting) == BMS_MULTIPLE)
		queue_compress(&message);
	for (int n = -1; (n = bms_next_member(wanting, n)) >= 0;)
	{
		const TopicLink *link = list_nth(topic->subscriptions, n);

		if (topic_subscription_is_active(topic, link))
			deliver(link->relid, &message);
	}

	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(scratch);
}
