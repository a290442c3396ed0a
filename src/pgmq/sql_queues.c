/*-------------------------------------------------------------------------
 *
 * sql_queues.c
 *	  pgmq's functions that manage and monitor queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/fold.h"
#include "pgmq/catalog.h"
#include "pgmq/tables.h"
#include "queue/admin/metrics.h"
#include "queue/engine/store.h"
#include "queue/sql/args.h"

PG_FUNCTION_INFO_V1(pgmq_create);
PG_FUNCTION_INFO_V1(pgmq_create_unlogged);
PG_FUNCTION_INFO_V1(pgmq_create_fifo_index);
PG_FUNCTION_INFO_V1(pgmq_format_table_name);
PG_FUNCTION_INFO_V1(pgmq_validate_queue_name);
PG_FUNCTION_INFO_V1(pgmq_metrics);
PG_FUNCTION_INFO_V1(pgmq_metrics_all);

static char *
name_arg(FunctionCallInfo fcinfo)
{
	return arg_string(fcinfo, 0, "queue_name");
}

Datum
pgmq_create(PG_FUNCTION_ARGS)
{
	pgmq_create_queue(name_arg(fcinfo), false);
	PG_RETURN_VOID();
}

Datum
pgmq_create_unlogged(PG_FUNCTION_ARGS)
{
	pgmq_create_queue(name_arg(fcinfo), true);
	PG_RETURN_VOID();
}

Datum
pgmq_create_fifo_index(PG_FUNCTION_ARGS)
{
	pgmq_index_groups(name_arg(fcinfo));
	PG_RETURN_VOID();
}

Datum
pgmq_format_table_name(PG_FUNCTION_ARGS)
{
	char *name = name_arg(fcinfo);
	char *prefix = arg_string(fcinfo, 1, "prefix");

	pgmq_check_name_characters(name);
	PG_RETURN_TEXT_P(cstring_to_text(fold_case(psprintf("%s_%s", prefix, name))));
}

Datum
pgmq_validate_queue_name(PG_FUNCTION_ARGS)
{
	pgmq_check_name_length(name_arg(fcinfo));
	PG_RETURN_VOID();
}

/* A row of type pgmq.metrics_result.  Closes the queue. */
static HeapTuple
measure_and_close(Queue *queue, Datum name, TupleDesc desc)
{
	QueueMetrics metrics;
	Datum values[7];
	bool isnull[7] = {false};
	int64 length;

	if (desc == NULL || desc->natts != lengthof(values))
		elog(ERROR, "result type must have %zu columns", lengthof(values));

	queue_measure(queue, &metrics);
	length = metrics.ready + metrics.delayed + metrics.in_flight;
	values[0] = name;
	values[1] = Int64GetDatum(length);
	values[2] = Int32GetDatum(queue_age_in_seconds(&metrics, metrics.newest));
	values[3] = Int32GetDatum(queue_age_in_seconds(&metrics, metrics.oldest));
	isnull[2] = isnull[3] = length == 0;
	values[4] = Int64GetDatum(queue_last_id(queue));
	values[5] = TimestampTzGetDatum(metrics.taken_at);
	values[6] = Int64GetDatum(metrics.ready);
	queue_close(queue);
	return heap_form_tuple(desc, values, isnull);
}

Datum
pgmq_metrics(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(name_arg(fcinfo), QUEUE_MONITOR | QUEUE_READ_ONLY);
	TupleDesc desc;

	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(measure_and_close(queue, PG_GETARG_DATUM(0), desc)));
}

Datum
pgmq_metrics_all(PG_FUNCTION_ARGS)
{
	static CatalogQuery listed = {"SELECT queue_name FROM pgmq.meta"};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Survey survey = {0};
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, pgmq_query(&listed, (Datum) 0, (Datum) 0))
	{
		const char *name = lfirst(cell);
		Oid relid = queue_find_table(fold_case(name));
		Queue *queue = queue_table_allows(relid, InvalidOid, GetUserId(), QUEUE_MONITOR)
						   ? queue_survey_open_countable(&survey, relid, name)
						   : NULL;

		if (queue != NULL)
			tuplestore_puttuple(
				result->setResult,
				measure_and_close(queue, CStringGetTextDatum(name), result->setDesc));
	}
	PG_RETURN_VOID();
}
