/*-------------------------------------------------------------------------
 *
 * topic.h
 *	  Finding topics, and what is linked to them.
 *
 * A topic is the table mq.topic_<name>, which never has rows.  Rights on it are
 * ordinary privileges: INSERT to publish, and REFERENCES to subscribe.  (SELECT is
 * given too freely: pg_read_all_data has it, and yet is subject to policies.)
 *
 * A link joins it to a queue that subscribes, or to a table that publishes its
 * changes.  It is a constraint trigger ON the topic FROM the other table, which
 * never fires.  So a link is part of the schema, is dumped with it, and is dropped
 * with either end; and as only superusers may name the trigger's function, only
 * this module makes links.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_TOPIC_H
#define SYNC_EXT_TOPIC_TOPIC_H

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

#include "queue/engine/queue.h"

#define TOPIC_PREFIX "topic_"
#define TOPIC_PUBLISH ACL_INSERT
#define TOPIC_SUBSCRIBE ACL_REFERENCES

/* The names of the triggers' functions, in schema sync_ext. */
#define SUBSCRIPTION_FUNCTION "topic_subscription"
#define SOURCE_FUNCTION "topic_source"

typedef struct TopicLink
{
	Oid relid; /* of the other end */
	char *trigger;

	/* For subscriptions only; the trigger's arguments hold them, as name=value. */
	bool on_body;
	bool needs_subscribe; /* the right of the queue's owner, on the topic */
	bool needs_send;      /* the right of the topic's owner, on the queue */
	const char *filter;   /* as text, or NULL */
} TopicLink;

/* A picture of a topic, which stays in memory until the transaction ends. */
typedef struct Topic
{
	Oid relid;
	const char *name;
	Oid owner;
	List *subscriptions; /* in an order that all backends share */
	List *sources;
	struct Router *router; /* private to router.c */
} Topic;

/* These take no lock. */
extern const Topic *topic_find(const char *name, bool missing_ok);
extern const Topic *topic_find_relid(Oid relid);

extern const TopicLink *topic_find_link(const List *links, Oid relid);
extern Jsonb *topic_link_filter(const TopicLink *link);

/* The arguments of a subscription's trigger, as SQL. */
extern char *topic_link_to_trigger(const TopicLink *link);

extern bool topic_allows(const Topic *topic, Oid roleid, AclMode right);
extern void topic_check_right(const Topic *topic, Oid roleid, AclMode right);

extern bool topic_owner_may_send(const Topic *topic, Oid queue);

/* A subscription pauses when a right that it rests on is taken away. */
extern bool topic_subscription_is_active(const Topic *topic, const TopicLink *link);

#endif /* SYNC_EXT_TOPIC_TOPIC_H */
