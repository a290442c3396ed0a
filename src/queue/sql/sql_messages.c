/*-------------------------------------------------------------------------
 *
 * sql_messages.c
 *	  The SQL functions that send, read and settle messages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "queue/engine/dead_letter.h"
#include "queue/engine/job.h"
#include "queue/engine/poll.h"
#include "queue/engine/redrive.h"
#include "queue/engine/send.h"
#include "queue/engine/settle.h"
#include "queue/sql/args.h"
#include "queue/sql/sql_messages.h"

PG_FUNCTION_INFO_V1(mq_send);
PG_FUNCTION_INFO_V1(mq_send_batch);
PG_FUNCTION_INFO_V1(mq_read);
PG_FUNCTION_INFO_V1(mq_pop);
PG_FUNCTION_INFO_V1(mq_ack);
PG_FUNCTION_INFO_V1(mq_ack_batch);
PG_FUNCTION_INFO_V1(mq_nack);
PG_FUNCTION_INFO_V1(mq_fail);
PG_FUNCTION_INFO_V1(mq_extend);
PG_FUNCTION_INFO_V1(mq_delete);
PG_FUNCTION_INFO_V1(mq_delete_batch);
PG_FUNCTION_INFO_V1(mq_archive);
PG_FUNCTION_INFO_V1(mq_archive_batch);
PG_FUNCTION_INFO_V1(mq_set_vt);
PG_FUNCTION_INFO_V1(mq_redrive);
PG_FUNCTION_INFO_V1(mq_status);
PG_FUNCTION_INFO_V1(mq_progress);
PG_FUNCTION_INFO_V1(mq_cancel);
PG_FUNCTION_INFO_V1(mq_channel);

/* Every function's first argument is the queue, and its second names a message. */
static Queue *
open_queue(FunctionCallInfo fcinfo, int flags)
{
	return queue_open(arg_string(fcinfo, 0, "queue"), flags);
}

static Receipt
receipt_arg(FunctionCallInfo fcinfo)
{
	return queue_parse_receipt(DatumGetTextPP(arg_required(fcinfo, 1, "receipt")));
}

static int64
id_arg(FunctionCallInfo fcinfo)
{
	return DatumGetInt64(arg_required(fcinfo, 1, "msg_id"));
}

static Datum
close_with_bool(Queue *queue, bool result)
{
	queue_close(queue);
	PG_RETURN_BOOL(result);
}

static Datum
close_if_settled(Queue *queue, Receipt receipt, bool settled)
{
	if (!settled)
		queue_reject_receipt(queue, receipt);
	queue_close(queue);
	PG_RETURN_VOID();
}

Datum
mq_send(PG_FUNCTION_ARGS)
{
	NewMessage message = {.message = DatumGetJsonbP(arg_required(fcinfo, 1, "message")),
						  .headers = arg_jsonb(fcinfo, 2),
						  .group_id = arg_text(fcinfo, 4),
						  .dedup_id = arg_text(fcinfo, 5)};
	int64 delay = qarg_duration_or_default(fcinfo, 3, "delay");
	Queue *queue = open_queue(fcinfo, QUEUE_SEND);

	queue_check_message(queue, &message);
	queue_send(queue, &message, 1, delay);
	queue_close(queue);
	PG_RETURN_INT64(message.id);
}

Datum
mq_send_batch(PG_FUNCTION_ARGS)
{
	int count;
	NewMessage *messages = qarg_messages(fcinfo, 4, &count);
	int64 delay = qarg_duration_or_default(fcinfo, 3, "delay");
	Queue *queue = open_queue(fcinfo, QUEUE_SEND);

	for (int i = 0; i < count; i++)
		queue_check_message(queue, &messages[i]);
	queue_send(queue, messages, count, delay);
	queue_close(queue);

	qresult_begin(fcinfo);
	for (int i = 0; i < count; i++)
		qresult_id(fcinfo, messages[i].id);
	PG_RETURN_VOID();
}

static Datum
read_messages(FunctionCallInfo fcinfo, const ReadRequest *request, int64 wait,
			  int64 window)
{
	List *deliveries = queue_read(arg_string(fcinfo, 0, "queue"), QUEUE_CONSUME, request,
								  queue_claim, wait, window);
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, deliveries)
	{
		Datum values[DELIVERY_COLUMNS];
		bool isnull[DELIVERY_COLUMNS];

		queue_delivery_to_datums(lfirst(cell), values, isnull);
		qresult_row(fcinfo, values, isnull, DELIVERY_COLUMNS);
	}
	PG_RETURN_VOID();
}

Datum
mq_read(PG_FUNCTION_ARGS)
{
	ReadRequest request = {.vt = qarg_duration_or_default(fcinfo, 1, "vt"),
						   .qty = qarg_quantity(fcinfo, 2)};
	int64 wait = arg_duration(fcinfo, 3, "wait", MAX_WAIT_SECONDS);
	int64 window = arg_duration(fcinfo, 4, "batch_window", MAX_WINDOW_SECONDS);

	return read_messages(fcinfo, &request, wait, window);
}

Datum
mq_pop(PG_FUNCTION_ARGS)
{
	ReadRequest request = {.qty = qarg_quantity(fcinfo, 1), .pop = true};

	return read_messages(fcinfo, &request, 0, 0);
}

Datum
mq_ack(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_arg(fcinfo);
	Jsonb *result = arg_jsonb(fcinfo, 2);
	bool archive = DatumGetBool(arg_required(fcinfo, 3, "archive"));
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	queue_check_size(queue, result, NULL);
	return close_if_settled(queue, receipt, queue_ack(queue, receipt, result, archive));
}

static int
compare_receipts(const void *a, const void *b)
{
	return compare_int64(((const Receipt *) a)->id, ((const Receipt *) b)->id);
}

Datum
mq_ack_batch(PG_FUNCTION_ARGS)
{
	ArgArray texts = qarg_full_array(fcinfo, 1, "receipts");
	bool archive = DatumGetBool(arg_required(fcinfo, 2, "archive"));
	Receipt *receipts = palloc(texts.count * sizeof(Receipt));
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	for (int i = 0; i < texts.count; i++)
		receipts[i] = queue_parse_receipt(DatumGetTextPP(texts.values[i]));

	/* In order of id, so that two batches cannot deadlock. */
	qsort(receipts, texts.count, sizeof(Receipt), compare_receipts);

	qresult_begin(fcinfo);
	for (int i = 0; i < texts.count; i++)
	{
		if (queue_ack(queue, receipts[i], NULL, archive))
			qresult_id(fcinfo, receipts[i].id);
	}
	queue_close(queue);
	PG_RETURN_VOID();
}

Datum
mq_nack(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_arg(fcinfo);
	Nack nack = {.delay = qarg_duration_or_default(fcinfo, 2, "delay"),
				 .error = arg_text(fcinfo, 3),
				 .counts = DatumGetBool(arg_required(fcinfo, 4, "counts"))};
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	return close_if_settled(queue, receipt, queue_nack(queue, receipt, &nack));
}

Datum
mq_fail(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_arg(fcinfo);
	text *error = DatumGetTextPP(arg_required(fcinfo, 2, "error"));
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	return close_if_settled(queue, receipt, queue_fail(queue, receipt, error));
}

Datum
mq_extend(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_arg(fcinfo);
	int64 vt = arg_duration(fcinfo, 2, "vt", MAX_SECONDS);
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	return close_if_settled(queue, receipt, queue_extend(queue, receipt, vt));
}

static Datum
delete_one(FunctionCallInfo fcinfo, bool archive)
{
	int64 id = id_arg(fcinfo);
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	return close_with_bool(queue, queue_delete(queue, id, archive));
}

Datum
queue_return_deleted(FunctionCallInfo fcinfo, const char *name, ArgArray ids,
					 bool archive)
{
	Queue *queue = queue_open(name, QUEUE_CONSUME);

	qresult_begin(fcinfo);
	for (int i = 0; i < ids.count; i++)
	{
		if (queue_delete(queue, DatumGetInt64(ids.values[i]), archive))
			qresult_id(fcinfo, DatumGetInt64(ids.values[i]));
	}
	queue_close(queue);
	PG_RETURN_VOID();
}

static Datum
delete_many(FunctionCallInfo fcinfo, bool archive)
{
	ArgArray ids = qarg_sorted_ids(fcinfo, 1, "msg_ids");

	return queue_return_deleted(fcinfo, arg_string(fcinfo, 0, "queue"), ids, archive);
}

Datum
mq_delete(PG_FUNCTION_ARGS)
{
	return delete_one(fcinfo, false);
}

Datum
mq_delete_batch(PG_FUNCTION_ARGS)
{
	return delete_many(fcinfo, false);
}

Datum
mq_archive(PG_FUNCTION_ARGS)
{
	return delete_one(fcinfo, true);
}

Datum
mq_archive_batch(PG_FUNCTION_ARGS)
{
	return delete_many(fcinfo, true);
}

Datum
mq_set_vt(PG_FUNCTION_ARGS)
{
	int64 id = id_arg(fcinfo);
	int64 vt = arg_duration(fcinfo, 2, "vt", MAX_SECONDS);
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);
	Row row;

	return close_with_bool(queue,
						   queue_set_vt(queue, id, GetCurrentTimestamp() + vt, &row));
}

Datum
mq_redrive(PG_FUNCTION_ARGS)
{
	char *name = arg_string(fcinfo, 0, "dead_letter_queue");
	ArgArray ids =
		PG_ARGISNULL(1) ? (ArgArray){-1} : qarg_sorted_ids(fcinfo, 1, "msg_ids");
	int64 max_messages = PG_ARGISNULL(2) ? PG_INT64_MAX : PG_GETARG_INT64(2);
	Queue *queue;
	int64 count;

	if (max_messages < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("max_messages must not be negative")));

	queue = queue_open(name, QUEUE_CONSUME);
	count = queue_redrive(queue, ids.values, ids.count, max_messages);
	queue_close(queue);
	PG_RETURN_INT64(count);
}

Datum
mq_status(PG_FUNCTION_ARGS)
{
	char *name = arg_string(fcinfo, 0, "queue");
	int64 id = id_arg(fcinfo);
	int64 after_revision = PG_ARGISNULL(2) ? 0 : PG_GETARG_INT64(2);
	int64 wait = arg_duration(fcinfo, 3, "wait", MAX_WAIT_SECONDS);
	Row status;

	qresult_begin(fcinfo);
	if (queue_job_status(name, QUEUE_SEND | QUEUE_CONSUME | QUEUE_READ_ONLY, id,
						 after_revision, wait, &status))
		qresult_row(fcinfo, status.values, status.isnull, REPORT_COLUMNS);
	PG_RETURN_VOID();
}

Datum
mq_progress(PG_FUNCTION_ARGS)
{
	Receipt receipt = receipt_arg(fcinfo);
	Jsonb *progress = DatumGetJsonbP(arg_required(fcinfo, 2, "progress"));
	Queue *queue = open_queue(fcinfo, QUEUE_CONSUME);

	queue_check_size(queue, progress, NULL);
	return close_if_settled(queue, receipt, queue_progress(queue, receipt, progress));
}

Datum
mq_cancel(PG_FUNCTION_ARGS)
{
	int64 id = id_arg(fcinfo);
	Queue *queue = open_queue(fcinfo, QUEUE_SEND | QUEUE_CONSUME);

	return close_with_bool(queue, queue_cancel(queue, id));
}

Datum
mq_channel(PG_FUNCTION_ARGS)
{
	Queue *queue = open_queue(fcinfo, QUEUE_ANY_RIGHT | QUEUE_READ_ONLY);
	char *channel = queue_channel(queue);

	queue_close(queue);
	PG_RETURN_TEXT_P(cstring_to_text(channel));
}
