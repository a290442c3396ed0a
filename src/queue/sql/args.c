/*-------------------------------------------------------------------------
 *
 * args.c
 *	  The arguments and results that are particular to queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "queue/sql/args.h"

int64
qarg_duration_or_default(FunctionCallInfo fcinfo, int n, const char *name)
{
	return PG_ARGISNULL(n) ? QUEUE_DEFAULT : arg_duration(fcinfo, n, name, MAX_SECONDS);
}

void
qarg_check_batch_size(int size, const char *name)
{
	if (size > MAX_BATCH)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("%s is over the limit of %d messages a call", name, MAX_BATCH)));
}

int
qarg_quantity(FunctionCallInfo fcinfo, int n)
{
	int32 qty = DatumGetInt32(arg_required(fcinfo, n, "qty"));

	if (qty < 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("qty must be at least 1")));
	qarg_check_batch_size(qty, "qty");
	return qty;
}

ArgArray
qarg_array(FunctionCallInfo fcinfo, int n, const char *name)
{
	ArgArray result = {.count = -1};
	ArrayType *array;
	int16 length;
	bool by_value;
	char alignment;

	if (PG_ARGISNULL(n))
		return result;

	array = PG_GETARG_ARRAYTYPE_P(n);
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be a one-dimensional array", name)));
	qarg_check_batch_size(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)), name);

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &result.values, &result.isnull, &result.count);
	return result;
}

ArgArray
qarg_full_array(FunctionCallInfo fcinfo, int n, const char *name)
{
	ArgArray array;

	arg_required(fcinfo, n, name);
	array = qarg_array(fcinfo, n, name);
	for (int i = 0; i < array.count; i++)
	{
		if (array.isnull[i])
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("%s must not contain nulls", name)));
	}
	return array;
}

/* An array that is null, or has an element for each of count messages. */
static ArgArray
parallel_array(FunctionCallInfo fcinfo, int n, const char *name, int count)
{
	ArgArray array = qarg_array(fcinfo, n, name);

	if (array.count >= 0 && array.count != count)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must have one element for each message", name),
				 errdetail("It has %d, and the batch has %d.", array.count, count)));
	return array;
}

NewMessage *
qarg_messages(FunctionCallInfo fcinfo, int n, int *count)
{
	ArgArray bodies = qarg_full_array(fcinfo, 1, "messages");
	ArgArray headers = parallel_array(fcinfo, 2, "headers", bodies.count);
	ArgArray groups = parallel_array(fcinfo, n, "group_ids", bodies.count);
	ArgArray keys = parallel_array(fcinfo, n + 1, "dedup_ids", bodies.count);
	NewMessage *messages = palloc(bodies.count * sizeof(NewMessage));

	for (int i = 0; i < bodies.count; i++)
		messages[i] = (NewMessage){qarg_element(bodies, i), qarg_element(headers, i),
								   qarg_element(groups, i), qarg_element(keys, i)};
	*count = bodies.count;
	return messages;
}

ArgArray
qarg_sorted_ids(FunctionCallInfo fcinfo, int n, const char *name)
{
	ArgArray array = qarg_full_array(fcinfo, n, name);

	qsort(array.values, array.count, sizeof(Datum), compare_id_datums);
	return array;
}

void
qresult_begin(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
}

void
qresult_row(FunctionCallInfo fcinfo, Datum *values, bool *isnull, int ncolumns)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result->setDesc->natts != ncolumns)
		elog(ERROR, "result type has %d columns, not %d", result->setDesc->natts,
			 ncolumns);
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

void
qresult_id(FunctionCallInfo fcinfo, int64 id)
{
	Datum value = Int64GetDatum(id);
	bool isnull = false;

	qresult_row(fcinfo, &value, &isnull, 1);
}
