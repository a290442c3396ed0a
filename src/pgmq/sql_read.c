/*-------------------------------------------------------------------------
 *
 * sql_read.c
 *	  pgmq's functions that read and settle messages.
 *
 * pgmq hands its arguments to SQL unchecked, and its clients have come to lean on
 * that.  So a time in the past means now, a null qty means no limit, and a null id
 * names no message.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "pgmq/order.h"
#include "pgmq/read_grouped.h"
#include "queue/engine/poll.h"
#include "queue/engine/settle.h"
#include "queue/sql/args.h"
#include "queue/sql/sql_messages.h"

PG_FUNCTION_INFO_V1(pgmq_read);
PG_FUNCTION_INFO_V1(pgmq_read_grouped);
PG_FUNCTION_INFO_V1(pgmq_read_grouped_rr);
PG_FUNCTION_INFO_V1(pgmq_read_grouped_head);
PG_FUNCTION_INFO_V1(pgmq_pop);
PG_FUNCTION_INFO_V1(pgmq_set_vt);
PG_FUNCTION_INFO_V1(pgmq_delete);
PG_FUNCTION_INFO_V1(pgmq_delete_batch);
PG_FUNCTION_INFO_V1(pgmq_archive);
PG_FUNCTION_INFO_V1(pgmq_archive_batch);

/* The polling forms add max_poll_seconds and poll_interval_ms to the first three. */
#define POLL_ARG 3
#define IS_POLLING(fcinfo) (PG_NARGS() > POLL_ARG + 1)

static char *
name_arg(FunctionCallInfo fcinfo)
{
	return arg_string(fcinfo, 0, "queue_name");
}

static int64
seconds_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	int32 seconds = DatumGetInt32(arg_required(fcinfo, n, name));

	return Max(seconds, 0) * USECS_PER_SEC;
}

static int
quantity_arg(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n))
		return MAX_BATCH;
	if (PG_GETARG_INT32(n) < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
						errmsg("qty must not be negative")));
	return Min(PG_GETARG_INT32(n), MAX_BATCH);
}

/* The second argument, one id or an array, sorted so that batches cannot deadlock. */
static ArgArray
ids_arg(FunctionCallInfo fcinfo)
{
	ArgArray ids;
	int count = 0;

	if (get_fn_expr_argtype(fcinfo->flinfo, 1) != INT8ARRAYOID)
		return (ArgArray){!PG_ARGISNULL(1), &fcinfo->args[1].value};

	ids = qarg_array(fcinfo, 1, "msg_ids");
	for (int i = 0; i < ids.count; i++)
	{
		if (!ids.isnull[i])
			ids.values[count++] = ids.values[i];
	}
	if (count > 1)
	{
		qsort(ids.values, count, sizeof(Datum), compare_id_datums);
		count = (int) qunique(ids.values, count, sizeof(Datum), compare_id_datums);
	}
	return (ArgArray){count, ids.values};
}

/* Add a row of type pgmq.message_record to the result. */
static void
result_message(FunctionCallInfo fcinfo, const Delivery *delivery)
{
	Datum values[] = {Int64GetDatum(delivery->receipt.id),
					  Int32GetDatum(delivery->read_ct),
					  TimestampTzGetDatum(delivery->enqueued_at),
					  TimestampTzGetDatum(delivery->last_read_at),
					  TimestampTzGetDatum(delivery->vt),
					  PointerGetDatum(delivery->message),
					  PointerGetDatum(delivery->headers)};
	bool isnull[lengthof(values)] = {[MSG_LAST_READ_AT] = delivery->last_read_at == 0,
									 [MSG_MESSAGE] = delivery->message == NULL,
									 [MSG_HEADERS] = delivery->headers == NULL};

	qresult_row(fcinfo, values, isnull, lengthof(values));
}

static Datum
return_messages(FunctionCallInfo fcinfo, const ReadRequest *request, QueueClaimer claimer,
				int64 wait)
{
	List *deliveries =
		queue_read(name_arg(fcinfo), QUEUE_CONSUME, request, claimer, wait, 0);
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, deliveries)
		result_message(fcinfo, lfirst(cell));
	PG_RETURN_VOID();
}

static bool
message_contains(const Row *row, void *condition)
{
	Jsonb *message;
	bool contains;

	if (row->isnull[MSG_MESSAGE])
		return false;

	/* A search may pass over the whole queue. */
	message = DatumGetJsonbP(row->values[MSG_MESSAGE]);
	contains = DatumGetBool(DirectFunctionCall2(jsonb_contains, JsonbPGetDatum(message),
												PointerGetDatum(condition)));
	if (message != row_pointer(row, MSG_MESSAGE))
		pfree(message);
	return contains;
}

/* Waiters are woken, so poll_interval_ms has nothing to say. */
static Datum
read_with(FunctionCallInfo fcinfo, QueueClaimer claimer, Jsonb *condition)
{
	ReadRequest request = {.vt = seconds_arg(fcinfo, 1, "vt"),
						   .qty = quantity_arg(fcinfo, 2),
						   .wait_at_any_isolation = true};
	int64 wait =
		IS_POLLING(fcinfo) ? seconds_arg(fcinfo, POLL_ARG, "max_poll_seconds") : 0;

	if (condition != NULL &&
		!(JB_ROOT_IS_OBJECT(condition) && JB_ROOT_COUNT(condition) == 0))
	{
		request.filter = message_contains;
		request.filter_arg = condition;
	}
	return return_messages(fcinfo, &request, claimer, wait);
}

Datum
pgmq_read(PG_FUNCTION_ARGS)
{
	return read_with(fcinfo, pgmq_claim, arg_jsonb(fcinfo, PG_NARGS() - 1));
}

Datum
pgmq_read_grouped(PG_FUNCTION_ARGS)
{
	return read_with(fcinfo, pgmq_claim_by_group, NULL);
}

Datum
pgmq_read_grouped_rr(PG_FUNCTION_ARGS)
{
	return read_with(fcinfo, pgmq_claim_round_robin, NULL);
}

Datum
pgmq_read_grouped_head(PG_FUNCTION_ARGS)
{
	return read_with(fcinfo, pgmq_claim_heads, NULL);
}

Datum
pgmq_pop(PG_FUNCTION_ARGS)
{
	ReadRequest request = {.qty = quantity_arg(fcinfo, 1), .pop = true};

	return return_messages(fcinfo, &request, pgmq_claim, 0);
}

Datum
pgmq_set_vt(PG_FUNCTION_ARGS)
{
	ArgArray ids = ids_arg(fcinfo);
	Datum given = arg_required(fcinfo, 2, "vt");
	TimestampTz vt = get_fn_expr_argtype(fcinfo->flinfo, 2) == INT4OID
						 ? GetCurrentTimestamp() + DatumGetInt32(given) * USECS_PER_SEC
						 : DatumGetTimestampTz(given);
	Queue *queue = queue_open(name_arg(fcinfo), QUEUE_CONSUME);

	qresult_begin(fcinfo);
	for (int i = 0; i < ids.count; i++)
	{
		Row row;

		if (queue_set_vt(queue, DatumGetInt64(ids.values[i]), vt, &row))
			result_message(fcinfo, queue_row_to_delivery(&row));
	}
	queue_close(queue);
	PG_RETURN_VOID();
}

static Datum
remove_one(FunctionCallInfo fcinfo, bool archive)
{
	Queue *queue = queue_open(name_arg(fcinfo), QUEUE_CONSUME);
	bool found = !PG_ARGISNULL(1) && queue_delete(queue, PG_GETARG_INT64(1), archive);

	queue_close(queue);
	PG_RETURN_BOOL(found);
}

Datum
pgmq_delete(PG_FUNCTION_ARGS)
{
	return remove_one(fcinfo, false);
}

Datum
pgmq_delete_batch(PG_FUNCTION_ARGS)
{
	return queue_return_deleted(fcinfo, name_arg(fcinfo), ids_arg(fcinfo), false);
}

Datum
pgmq_archive(PG_FUNCTION_ARGS)
{
	return remove_one(fcinfo, true);
}

Datum
pgmq_archive_batch(PG_FUNCTION_ARGS)
{
	return queue_return_deleted(fcinfo, name_arg(fcinfo), ids_arg(fcinfo), true);
}
