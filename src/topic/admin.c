/*-------------------------------------------------------------------------
 *
 * admin.c
 *	  Creating and dropping topics, and deciding who may use them.
 *
 * Changes to one topic take turns, by a lock on its name.  A call that would
 * change nothing takes no such lock, so every worker may make them at start-up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "common/ddl.h"
#include "common/fold.h"
#include "common/role.h"
#include "queue/admin/ddl.h"
#include "queue/admin/marker.h"
#include "topic/admin.h"
#include "topic/backlog.h"
#include "topic/change.h"
#include "topic/policy.h"

static char *
table_name(const char *name)
{
	return psprintf(TOPIC_PREFIX "%s", fold_case(name));
}

/* Returns the topic as it is once we have our turn. */
static const Topic *
lock_topic(const char *name, bool missing_ok)
{
	queue_lock_name(table_name(name));
	return topic_find(name, missing_ok);
}

bool
topic_is_owned(const Topic *topic)
{
	return object_ownercheck(RelationRelationId, topic->relid, GetUserId());
}

static const Topic *
check_owner(const Topic *topic)
{
	if (topic != NULL && !topic_is_owned(topic))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of topic \"%s\"", topic->name)));
	return topic;
}

/* The first check keeps a stranger from queueing for the lock. */
static const Topic *
lock_own_topic(const char *name, bool missing_ok)
{
	if (check_owner(topic_find(name, missing_ok)) == NULL)
		return NULL;
	return check_owner(lock_topic(name, missing_ok));
}

void
topic_create(const char *name)
{
	if (name[0] == '\0' || strlen(fold_case(name)) > MAX_QUEUE_NAME)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("topic name must be 1 to %d bytes long", MAX_QUEUE_NAME)));
	if (topic_find(name, true) == NULL && lock_topic(name, true) == NULL)
		(void) queue_marker_create(table_name(name), "use_mq_publish", GetUserId());
}

bool
topic_drop(const char *name)
{
	const Topic *topic = lock_own_topic(name, true);

	if (topic == NULL)
		return false;
	if (topic->sources != NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot drop topic \"%s\" because table %s publishes to it",
					topic->name,
					ddl_relation_name(((TopicLink *) linitial(topic->sources))->relid)),
			 errhint("Give that table another topic, or none, first.")));

	ddl_run("DROP TABLE %s", ddl_relation_name(topic->relid));
	return true;
}

void
topic_set_right(const char *name, Oid roleid, AclMode right, bool granted)
{
	queue_ddl_set_privileges(lock_own_topic(name, false)->relid, roleid,
							 right == TOPIC_PUBLISH ? "INSERT" : "REFERENCES", granted);
}

static void
drop_link(const Topic *topic, const TopicLink *link)
{
	SavedRole saved;

	/* The other end may be dropped at this moment, and take the link along. */
	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run("DROP TRIGGER IF EXISTS %s ON %s", quote_identifier(link->trigger),
			ddl_relation_name(topic->relid));
	role_leave(&saved);
}

/* The name is only a label: a link is found by the table at its other end. */
static void
add_link(const Topic *topic, Oid relid, const char *function, const char *arguments)
{
	char *trigger = ChooseConstraintName(get_rel_name(relid), NULL, "link",
										 get_rel_namespace(topic->relid), NIL);

	queue_marker_link(topic->relid, trigger, relid, function, arguments);
}

/*
 * Both owners must agree.  Either the queue's owner subscribes, with a right that
 * the topic's owner granted, or the topic's owner does, with the right to send.
 * The link records which of those rights stand in for an owner's consent.
 */
static void
check_may_subscribe(const Topic *topic, const Queue *queue, TopicLink *link)
{
	Oid owner = queue->rel->rd_rel->relowner;

	link->needs_subscribe = topic_allows(topic, owner, TOPIC_SUBSCRIBE);
	link->needs_send = !queue_allows(queue, GetUserId(), QUEUE_OWN);
	if (topic_is_owned(topic) &&
		(!link->needs_send || topic_owner_may_send(topic, queue->relid)))
		return;

	topic_check_right(topic, GetUserId(), TOPIC_SUBSCRIBE);
	if (link->needs_send)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of queue \"%s\"", queue->name),
						errdetail("Only the topic's owner may subscribe another's queue, "
								  "and needs 'send' access to it.")));
	topic_check_right(topic, owner, TOPIC_SUBSCRIBE);
}

/* Check rights, complete the wanted subscription, and say if it is there already. */
static bool
is_subscribed(const Topic *topic, const Queue *queue, TopicLink *wanted)
{
	const TopicLink *link = topic_find_link(topic->subscriptions, queue->relid);

	check_may_subscribe(topic, queue, wanted);
	return link != NULL &&
		   strcmp(topic_link_to_trigger(link), topic_link_to_trigger(wanted)) == 0;
}

void
topic_subscribe(const char *name, const char *queue_name, Jsonb *filter, bool on_body)
{
	const Topic *topic = topic_find(name, false);
	Queue *queue = queue_open(queue_name, QUEUE_READ_ONLY);
	TopicLink wanted = {.on_body = on_body};

	if (filter != NULL)
	{
		(void) topic_policy_compile(filter);
		wanted.filter = JsonbToCString(NULL, &filter->root, VARSIZE(filter));
	}

	if (!is_subscribed(topic, queue, &wanted) &&
		!is_subscribed(topic = lock_topic(name, false), queue, &wanted))
	{
		const TopicLink *old = topic_find_link(topic->subscriptions, queue->relid);

		if (old != NULL)
			drop_link(topic, old);
		add_link(topic, queue->relid, SUBSCRIPTION_FUNCTION,
				 topic_link_to_trigger(&wanted));
	}
	queue_close(queue);
}

/* Either owner may end it. */
static const TopicLink *
find_own_subscription(const Topic *topic, const Queue *queue)
{
	if (!queue_allows(queue, GetUserId(), QUEUE_OWN) && !topic_is_owned(topic))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of topic \"%s\" or of queue \"%s\"",
							   topic->name, queue->name)));
	return topic_find_link(topic->subscriptions, queue->relid);
}

bool
topic_unsubscribe(const char *name, const char *queue_name)
{
	const Topic *topic = topic_find(name, false);
	Queue *queue = queue_open(queue_name, QUEUE_READ_ONLY);
	const TopicLink *link = find_own_subscription(topic, queue);

	if (link != NULL)
	{
		topic = lock_topic(name, false);
		link = find_own_subscription(topic, queue);
	}
	if (link != NULL)
		drop_link(topic, link);
	queue_close(queue);
	return link != NULL;
}

void
topic_set_source(const char *name, Oid relid)
{
	const Topic *wanted = name == NULL ? NULL : lock_topic(name, false);
	List *topics = queue_list_by_trigger(SOURCE_FUNCTION, false);
	ListCell *cell;

	if (wanted != NULL)
		topic_backlog_create();
	foreach(cell, topics)
	{
		const Topic *topic = topic_find_relid(lfirst_oid(cell));
		const TopicLink *link = topic ? topic_find_link(topic->sources, relid) : NULL;

		if (link != NULL && (wanted == NULL || wanted->relid != topic->relid))
			drop_link(topic, link);
	}
	if (wanted != NULL && topic_find_link(wanted->sources, relid) == NULL)
		add_link(wanted, relid, SOURCE_FUNCTION, "");
}
