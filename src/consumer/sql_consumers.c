/*-------------------------------------------------------------------------
 *
 * sql_consumers.c
 *	  The SQL functions of consumers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/args.h"
#include "common/compat.h"
#include "consumer/attach.h"
#include "consumer/seat.h"
#include "consumer/tally.h"
#include "queue/admin/metrics.h"
#include "queue/sql/args.h"

PG_FUNCTION_INFO_V1(mq_attach);
PG_FUNCTION_INFO_V1(mq_detach);
PG_FUNCTION_INFO_V1(mq_list_consumers);
PG_FUNCTION_INFO_V1(mq_notice_consumer);

static int
positive_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	int32 value = DatumGetInt32(arg_required(fcinfo, n, name));

	if (value < 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be at least 1", name)));
	return value;
}

static int64
interval_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	return duration_from_interval(arg_required(fcinfo, n, name), name, MAX_SECONDS);
}

Datum
mq_attach(PG_FUNCTION_ARGS)
{
	Consumer consumer = {0};

	consumer.batch_size = positive_arg(fcinfo, 2, "batch_size");
	consumer.batch_window = interval_arg(fcinfo, 3, "batch_window");
	consumer.max_concurrency = positive_arg(fcinfo, 4, "max_concurrency");
	consumer.timeout = interval_arg(fcinfo, 5, "timeout");

	qarg_check_batch_size(consumer.batch_size, "batch_size");
	(void) duration_from_seconds((double) consumer.batch_window / USECS_PER_SEC,
								 "batch_window", MAX_WINDOW_SECONDS);
	if (consumer.timeout == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("timeout must be more than 0")));

	consumer_attach(arg_string(fcinfo, 0, "queue"), arg_string(fcinfo, 1, "handler"),
					&consumer);
	PG_RETURN_VOID();
}

Datum
mq_detach(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(consumer_detach(arg_string(fcinfo, 0, "queue")));
}

/* A queue that is locked or damaged has its own row in the health view. */
static bool
has_messages(Oid relid)
{
	Survey impatient = {.waited_ms = SURVEY_PATIENCE_MS};
	bool locked;
	Queue *queue = queue_survey_open(&impatient, relid, &locked);
	bool found;

	if (queue == NULL)
		return locked;
	found =
		queue_damage(queue) == NULL && queue_is_readable(queue) && !queue_is_empty(queue);
	queue_close(queue);
	return found;
}

/* Returns false if the consumer is being changed, or has just gone. */
static bool
try_read_tally(const Consumer *consumer, Tally *tally)
{
	bool exists;

	if (!ConditionalLockRelationOid(consumer->relid, AccessShareLock))
		return false;
	if ((exists = get_rel_name(consumer->relid) != NULL))
		*tally = tally_read(consumer);
	UnlockRelationOid(consumer->relid, AccessShareLock);
	return exists;
}

static NullableDatum
text_or_null(const char *string)
{
	return (NullableDatum){string ? CStringGetTextDatum(string) : 0, string == NULL};
}

static void
report_consumer(FunctionCallInfo fcinfo, const char *queue_name, const Consumer *consumer,
				bool may_read)
{
	Oid function;
	char *obstacle = consumer_obstacle(consumer, &function);
	Census census = seat_census(consumer->queue);
	Tally tally = {0};
	bool is_counted = try_read_tally(consumer, &tally);
	bool has_failed = tally.failures > 0;
	const char *state = obstacle != NULL                                 ? "paused"
						: tally.failing && has_messages(consumer->queue) ? "failing"
						: census.runners > census.idle                   ? "running"
																		 : "idle";

	/* A handler's error may quote a message. */
	const char *error = obstacle != NULL         ? obstacle
						: has_failed && may_read ? tally.last_error
												 : NULL;
	NullableDatum columns[] = {
		text_or_null(queue_name),
		text_or_null(consumer_handler_name(consumer)),
		{ObjectIdGetDatum(consumer->roleid)},
		{Int32GetDatum(consumer->batch_size)},
		{duration_to_interval(consumer->batch_window)},
		{Int32GetDatum(consumer->max_concurrency)},
		{duration_to_interval(consumer->timeout)},
		text_or_null(state),
		{Int32GetDatum(census.runners)},
		{Int64GetDatum(tally.calls), !is_counted},
		{Int64GetDatum(tally.failures), !is_counted},
		text_or_null(error),
		{TimestampTzGetDatum(tally.last_error_at), !has_failed || obstacle != NULL},
	};
	Datum values[lengthof(columns)];
	bool isnull[lengthof(columns)];

	for (int i = 0; i < lengthof(columns); i++)
	{
		values[i] = columns[i].value;
		isnull[i] = columns[i].isnull;
	}
	qresult_row(fcinfo, values, isnull, lengthof(values));
}

static void
report_if_allowed(FunctionCallInfo fcinfo, Oid relid)
{
	const QueueListing *queue = queue_listing(relid);
	const Consumer *consumer = queue != NULL ? consumer_peek(queue) : NULL;
	bool may_read;

	if (consumer == NULL)
		return;

	may_read = has_privs_of_role(GetUserId(), consumer->roleid) ||
			   has_privs_of_role(GetUserId(), queue->owner);
	if (may_read || queue_table_allows(relid, queue->owner, GetUserId(), QUEUE_MONITOR))
		report_consumer(fcinfo, NameStr(queue->info.name), consumer, may_read);
}

Datum
mq_list_consumers(PG_FUNCTION_ARGS)
{
	List *queues = consumer_list_queues();
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, queues)
	{
		CHECK_FOR_INTERRUPTS();
		report_if_allowed(fcinfo, lfirst_oid(cell));
	}
	PG_RETURN_VOID();
}

Datum
mq_notice_consumer(PG_FUNCTION_ARGS)
{
	Node *statement;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function \"%s\" must be fired by an event trigger",
							   "notice_consumer")));

	statement = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (IsA(statement, CreateTrigStmt))
		consumer_notice_trigger((CreateTrigStmt *) statement);
	else if (IsA(statement, AlterTableStmt))
		consumer_notice_alter((AlterTableStmt *) statement);
	PG_RETURN_VOID();
}
