/*-------------------------------------------------------------------------
 *
 * args.h
 *	  The arguments and results that are particular to queues.
 *
 * A bad argument raises 22023, and one over a limit 54000.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_ARGS_H
#define SYNC_EXT_QUEUE_ARGS_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"

#include "common/args.h"
#include "queue/engine/bounds.h"
#include "queue/engine/send.h"

/* An array's elements.  That of a null argument has a count of -1. */
typedef struct ArgArray
{
	int count;
	Datum *values;
	bool *isnull;
} ArgArray;

/* In microseconds; QUEUE_DEFAULT for null. */
extern int64 qarg_duration_or_default(FunctionCallInfo fcinfo, int n, const char *name);

extern void qarg_check_batch_size(int size, const char *name);
extern int qarg_quantity(FunctionCallInfo fcinfo, int n);

/* An array that may be null, or hold nulls. */
extern ArgArray qarg_array(FunctionCallInfo fcinfo, int n, const char *name);

/* An array's elements are never toasted, nor packed. */
static inline void *
qarg_element(ArgArray array, int i)
{
	return array.count < 0 || array.isnull[i] ? NULL : DatumGetPointer(array.values[i]);
}

/* An array that is not null and holds no nulls. */
extern ArgArray qarg_full_array(FunctionCallInfo fcinfo, int n, const char *name);

/* A batch: bodies and headers in arguments 1 and 2, groups and keys in n and n + 1. */
extern NewMessage *qarg_messages(FunctionCallInfo fcinfo, int n, int *count);

/* Bigints, sorted so that two batches lock their rows in the same order. */
extern ArgArray qarg_sorted_ids(FunctionCallInfo fcinfo, int n, const char *name);

/* Results of functions that return sets: begin, then a call for each row. */
extern void qresult_begin(FunctionCallInfo fcinfo);
extern void qresult_row(FunctionCallInfo fcinfo, Datum *values, bool *isnull,
						int ncolumns);
extern void qresult_id(FunctionCallInfo fcinfo, int64 id);

#endif /* SYNC_EXT_QUEUE_ARGS_H */
