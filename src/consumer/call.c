/*-------------------------------------------------------------------------
 *
 * call.c
 *	  One call of a handler, and what becomes of its messages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/time_limit.h"
#include "common/visibility.h"
#include "consumer/call.h"
#include "consumer/tally.h"
#include "queue/engine/settle.h"
#include "queue/engine/store.h"
#include "queue/sql/args.h"

#define REPORTED_FAILURE "the handler reported the message as failed"

static Seat *my_seat;

/*
 * User code can run until just before the commit.  No cancel may come later than
 * that, for it would end the wait for a synchronous standby.
 */
static void
stop_timers(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT)
		(void) time_limit_stop();
	else if (event == XACT_EVENT_PRE_COMMIT && time_limit_stop())
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
						errmsg("handler returned after its timeout")));
}

void
call_set_up(Seat *seat)
{
	my_seat = seat;
	RegisterXactCallback(stop_timers, NULL);
}

Delivery *
call_refresh(Queue *queue, Receipt receipt)
{
	Row row;
	bool held = queue_find_message(queue, receipt.id, visibility_push_snapshot(), &row) &&
				row_int64(&row, MSG_LEASE) == receipt.lease;

	PopActiveSnapshot();
	return held ? queue_row_to_delivery(&row) : NULL;
}

void
call_return_message(Queue *queue, Receipt receipt, const char *error)
{
	Nack nack = {.delay = QUEUE_DEFAULT,
				 .max_backoff = Max(queue->settings->visibility_timeout, 1),
				 .error = error != NULL ? cstring_to_text(error) : NULL,
				 .counts = error != NULL};

	(void) queue_nack(queue, receipt, &nack);
}

static Datum
build_argument(const Call *call)
{
	Oid type = consumer_argument_type(false);
	TupleDesc desc = lookup_rowtype_tupdesc(type, -1);
	Datum *messages = palloc(list_length(call->deliveries) * sizeof(Datum));
	ListCell *cell;

	if (desc->natts != DELIVERY_COLUMNS)
		elog(ERROR, "type mq.message has %d columns", desc->natts);
	foreach(cell, call->deliveries)
	{
		Datum values[DELIVERY_COLUMNS];
		bool isnull[DELIVERY_COLUMNS];

		queue_delivery_to_datums(lfirst(cell), values, isnull);
		messages[foreach_current_index(cell)] =
			HeapTupleGetDatum(heap_form_tuple(desc, values, isnull));
	}
	ReleaseTupleDesc(desc);

	if (!call->consumer->takes_batch)
		return messages[0];
	return PointerGetDatum(construct_array(messages, list_length(call->deliveries), type,
										   -1, false, TYPALIGN_DOUBLE));
}

/* Returns the ids that the handler says have failed, or NULL. */
static ArrayType *
invoke(const Call *call)
{
	LOCAL_FCINFO(fcinfo, 1);
	bool returns_ids = get_func_rettype(call->function) == INT8ARRAYOID;
	int guc_level = NewGUCNestLevel();
	PgStat_FunctionCallUsage usage;
	ArrayType *failed = NULL;
	FmgrInfo function;
	Datum result;

	(void) set_config_option("search_path", call->consumer->search_path, PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	InvokeFunctionExecuteHook(call->function);
	fmgr_info(call->function, &function);
	InitFunctionCallInfoData(*fcinfo, &function, 1, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){build_argument(call), false};

	pgstat_init_function_usage(fcinfo, &usage);
	result = FunctionCallInvoke(fcinfo);
	pgstat_end_function_usage(&usage, true);
	if (returns_ids && !fcinfo->isnull)
		failed = DatumGetArrayTypeP(result);

	/* Its deferred triggers see what the handler has SET, and nothing later does. */
	CommandCounterIncrement();
	AfterTriggerFireDeferred();
	AtEOXact_GUC(false, guc_level);
	return failed;
}

static int
compare_deliveries(const ListCell *a, const ListCell *b)
{
	int64 first = ((Delivery *) lfirst(a))->receipt.id;
	int64 second = ((Delivery *) lfirst(b))->receipt.id;

	return (first > second) - (first < second);
}

/* For each delivery, whether it is among the ids.  The deliveries must be sorted. */
static bool *
mark_failures(const List *deliveries, ArrayType *ids)
{
	int count = list_length(deliveries);
	bool *failed = palloc0(count * sizeof(bool));
	Datum *known;
	ArrayIterator iterator;
	Datum id;
	bool isnull;

	if (ids == NULL)
		return failed;

	known = palloc(count * sizeof(Datum));
	for (int i = 0; i < count; i++)
		known[i] = Int64GetDatum(((Delivery *) list_nth(deliveries, i))->receipt.id);

	iterator = array_create_iterator(ids, 0, NULL);
	while (array_iterate(iterator, &id, &isnull))
	{
		Datum *match =
			isnull ? NULL : bsearch(&id, known, count, sizeof(Datum), compare_id_datums);

		CHECK_FOR_INTERRUPTS();
		if (match == NULL)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("handler returned the id %s, which is not in its batch",
						isnull ? "NULL" : psprintf(INT64_FORMAT, DatumGetInt64(id)))));
		failed[match - known] = true;
	}
	return failed;
}

/* Did this transaction replace or remove the version that bore the receipt? */
static bool
settled_by_handler(Queue *queue, Receipt receipt)
{
	bool settled = false;
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_ID, SnapshotAny);
	qscan_where(&scan, MSG_ID, BTEqualStrategyNumber, receipt.id);
	while (!settled && qscan_next(&scan))
		settled = row_int64(&scan.row, MSG_LEASE) == receipt.lease &&
				  visibility_deleted_by_us(scan.slot);
	qscan_end(&scan);
	return settled;
}

/* Did the message go back, at no cost, along with an earlier one of its FIFO group? */
static bool
went_back_with_group(Call *call, const Delivery *delivery)
{
	ListCell *cell;
	Row row;
	bool found;

	if (!call->queue->settings->fifo)
		return false;
	found = queue_find_message(call->queue, delivery->receipt.id,
							   visibility_push_snapshot(), &row);
	PopActiveSnapshot();
	if (!found || row_int32(&row, MSG_READ_CT) >= delivery->read_ct)
		return false;

	foreach(cell, call->deliveries)
	{
		const Delivery *other = lfirst(cell);

		if (other->receipt.id < delivery->receipt.id &&
			same_text(other->group_id == NULL
						  ? NULL
						  : DatumGetTextPP(PointerGetDatum(other->group_id)),
					  row_text(&row, MSG_GROUP)))
			return true;
	}
	return false;
}

static void
ack(Call *call, const Delivery *delivery)
{
	Receipt receipt = delivery->receipt;

	if (queue_ack(call->queue, receipt, NULL, false))
		return;

	/* A trigger or a policy can keep a message from being removed. */
	if (call_refresh(call->queue, receipt) != NULL)
		queue_reject_receipt(call->queue, receipt);

	if (!settled_by_handler(call->queue, receipt))
	{
		/* A TRUNCATE leaves no trace of the row, and would come again for ever. */
		call->blameless = call->queue->rel->rd_rel->relfilenode == call->file;
		queue_reject_receipt(call->queue, receipt);
	}

	/* Its work would be done out of order, and then again. */
	if (went_back_with_group(call, delivery))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("handler failed an earlier message of a FIFO group, but not message "
					"%lld",
					(long long) receipt.id),
			 errhint("Leave the rest of the group undone, and return their ids too.")));
}

/* In order of id, as failing a FIFO message returns those after it in its group. */
static bool
settle(Call *call, ArrayType *failed_ids)
{
	List *deliveries = list_copy(call->deliveries);
	bool any_failed = false;
	bool *failed;
	ListCell *cell;

	list_sort(deliveries, compare_deliveries);
	failed = mark_failures(deliveries, failed_ids);

	foreach(cell, deliveries)
	{
		const Delivery *delivery = lfirst(cell);

		if (failed[foreach_current_index(cell)])
		{
			call_return_message(call->queue, delivery->receipt, REPORTED_FAILURE);
			any_failed = true;
		}
		else
			ack(call, delivery);
	}
	return any_failed;
}

void
call_handler(Call *call)
{
	Oid relid = call->queue->relid;
	Tally *tally = tally_lock(call->consumer);
	ArrayType *failed_ids;

	tally->calls++;
	tally_unlock(tally);

	call->file = call->queue->rel->rd_rel->relfilenode;

	/* The handler may do anything with the queue, so we must not have it open. */
	queue_close(call->queue);
	time_limit_start(call->consumer->timeout, &my_seat->timed_out);
	failed_ids = invoke(call);
	call->queue = queue_open_relid(relid, QUEUE_CONSUME);

	if (settle(call, failed_ids))
		tally_failure(call->consumer, REPORTED_FAILURE);
	else if (!my_seat->timed_out)
	{
		tally = tally_lock(call->consumer);
		tally->failing = false;
		tally_unlock(tally);
	}
}
