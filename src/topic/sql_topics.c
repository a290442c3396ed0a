/*-------------------------------------------------------------------------
 *
 * sql_topics.c
 *	  The SQL functions of topics.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/catalog.h"
#include "queue/sql/args.h"
#include "topic/admin.h"
#include "topic/backlog.h"
#include "topic/policy.h"
#include "topic/publish.h"

PG_FUNCTION_INFO_V1(mq_create_topic);
PG_FUNCTION_INFO_V1(mq_drop_topic);
PG_FUNCTION_INFO_V1(mq_grant_topic);
PG_FUNCTION_INFO_V1(mq_revoke_topic);
PG_FUNCTION_INFO_V1(mq_subscribe);
PG_FUNCTION_INFO_V1(mq_unsubscribe);
PG_FUNCTION_INFO_V1(mq_publish);
PG_FUNCTION_INFO_V1(mq_publish_batch);
PG_FUNCTION_INFO_V1(mq_filter_matches);
PG_FUNCTION_INFO_V1(mq_list_subscriptions);
PG_FUNCTION_INFO_V1(mq_list_backlogs);

static char *
topic_arg(FunctionCallInfo fcinfo)
{
	return arg_string(fcinfo, 0, "topic");
}

/* Returns whether the argument is the first of the two words that it may be. */
static bool
choice_arg(FunctionCallInfo fcinfo, int n, const char *name, const char *first,
		   const char *second)
{
	char *word = arg_string(fcinfo, n, name);

	if (pg_strcasecmp(word, first) != 0 && pg_strcasecmp(word, second) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be '%s' or '%s'", name, first, second)));
	return pg_strcasecmp(word, first) == 0;
}

Datum
mq_create_topic(PG_FUNCTION_ARGS)
{
	topic_create(topic_arg(fcinfo));
	PG_RETURN_VOID();
}

Datum
mq_drop_topic(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(topic_drop(topic_arg(fcinfo)));
}

static Datum
set_access(FunctionCallInfo fcinfo, bool granted)
{
	Name role = DatumGetName(arg_required(fcinfo, 1, "role"));
	bool publish = choice_arg(fcinfo, 2, "access", "publish", "subscribe");

	topic_set_right(topic_arg(fcinfo), get_role_oid_or_public(NameStr(*role)),
					publish ? TOPIC_PUBLISH : TOPIC_SUBSCRIBE, granted);
	PG_RETURN_VOID();
}

Datum
mq_grant_topic(PG_FUNCTION_ARGS)
{
	return set_access(fcinfo, true);
}

Datum
mq_revoke_topic(PG_FUNCTION_ARGS)
{
	return set_access(fcinfo, false);
}

Datum
mq_subscribe(PG_FUNCTION_ARGS)
{
	topic_subscribe(topic_arg(fcinfo), arg_string(fcinfo, 1, "queue"),
					arg_jsonb(fcinfo, 2),
					!choice_arg(fcinfo, 3, "scope", "headers", "body"));
	PG_RETURN_VOID();
}

Datum
mq_unsubscribe(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(topic_unsubscribe(topic_arg(fcinfo), arg_string(fcinfo, 1, "queue")));
}

static void
report_copy(const char *queue, int64 msg_id, void *fcinfo)
{
	Datum values[2] = {CStringGetTextDatum(queue), Int64GetDatum(msg_id)};
	bool isnull[2] = {false};

	qresult_row(fcinfo, values, isnull, lengthof(values));
}

Datum
mq_publish(PG_FUNCTION_ARGS)
{
	NewMessage message = {DatumGetJsonbP(arg_required(fcinfo, 1, "message")),
						  arg_jsonb(fcinfo, 2), arg_text(fcinfo, 3), arg_text(fcinfo, 4)};

	qresult_begin(fcinfo);
	topic_publish(topic_arg(fcinfo), &message, 1, report_copy, fcinfo);
	PG_RETURN_VOID();
}

Datum
mq_publish_batch(PG_FUNCTION_ARGS)
{
	int count;
	NewMessage *messages = qarg_messages(fcinfo, 3, &count);

	qresult_begin(fcinfo);
	topic_publish(topic_arg(fcinfo), messages, count, report_copy, fcinfo);
	PG_RETURN_VOID();
}

Datum
mq_filter_matches(PG_FUNCTION_ARGS)
{
	Jsonb *filter = arg_jsonb(fcinfo, 0);

	PG_RETURN_BOOL(filter == NULL || topic_policy_matches(topic_policy_compile(filter),
														  arg_jsonb(fcinfo, 1)));
}

static void
report_subscription(FunctionCallInfo fcinfo, const Topic *topic, const TopicLink *link)
{
	const QueueListing *queue = queue_listing(link->relid);
	Datum values[5];
	bool isnull[5] = {false};

	CHECK_FOR_INTERRUPTS();
	if (queue == NULL)
		return;
	if (topic_is_owned(topic) ||
		queue_table_allows(queue->relid, queue->owner, GetUserId(),
						   QUEUE_OWN | QUEUE_MONITOR))
	{
		values[0] = CStringGetTextDatum(topic->name);
		values[1] = CStringGetTextDatum(NameStr(queue->info.name));
		values[2] = PointerGetDatum(topic_link_filter(link));
		isnull[2] = link->filter == NULL;
		values[3] = CStringGetTextDatum(link->on_body ? "body" : "headers");
		values[4] = BoolGetDatum(topic_subscription_is_active(topic, link));
		qresult_row(fcinfo, values, isnull, lengthof(values));
	}
}

Datum
mq_list_subscriptions(PG_FUNCTION_ARGS)
{
	List *topics = queue_list_by_trigger(SUBSCRIPTION_FUNCTION, false);
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, topics)
	{
		const Topic *topic = topic_find_relid(lfirst_oid(cell));

		for (int i = 0; topic != NULL && i < list_length(topic->subscriptions); i++)
			report_subscription(fcinfo, topic, list_nth(topic->subscriptions, i));
	}
	PG_RETURN_VOID();
}

/* An error's message may quote a row, so it is for the queue's owner alone. */
static void
report_backlog(FunctionCallInfo fcinfo, const Backlog *backlog)
{
	FormData_pg_class queue;
	Datum values[4];
	bool isnull[4] = {false};
	bool is_owner;

	if (!catalog_relation(backlog->queue, &queue))
		return;
	is_owner = has_privs_of_role(GetUserId(), queue.relowner);
	if (!is_owner && !has_privs_of_role(GetUserId(), ROLE_PG_MONITOR))
		return;

	values[0] = ObjectIdGetDatum(backlog->queue);
	values[1] = TimestampTzGetDatum(backlog->since);
	values[2] = BoolGetDatum(backlog->error != NULL);
	isnull[3] = backlog->error == NULL || !is_owner;
	values[3] = isnull[3] ? 0 : CStringGetTextDatum(backlog->error);
	qresult_row(fcinfo, values, isnull, lengthof(values));
}

Datum
mq_list_backlogs(PG_FUNCTION_ARGS)
{
	List *backlogs = topic_backlog_list();
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, backlogs)
		report_backlog(fcinfo, lfirst(cell));
	PG_RETURN_VOID();
}
