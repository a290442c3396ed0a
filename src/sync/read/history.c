/*-------------------------------------------------------------------------
 *
 * history.c
 *	  A table's past, for its owner: sync.tombstones(), and what sync.delta() needs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/args.h"
#include "common/compat.h"
#include "common/visibility.h"
#include "sync/access/finder.h"
#include "sync/table/call.h"
#include "sync/table/row.h"
#include "sync/view/view.h"

PG_FUNCTION_INFO_V1(sync_tombstones);
PG_FUNCTION_INFO_V1(sync_describe_history);

static SyncTable *
own_table_argument(FunctionCallInfo fcinfo)
{
	return sync_table_open(
		sync_lock_as_owner(sync_table_argument(fcinfo, 0), AccessShareLock));
}

static void
list_tombstones(SyncView *view, ReturnSetInfo *result)
{
	SyncTable *table = view->table;
	Snapshot snapshot = visibility_push_snapshot();
	Probe *probe = sync_probe_open(table->tombstones.relid, table->tombstones.by_key,
								   AccessShareLock, 0);
	RowFinder *finder = sync_finder_open(table, AccessShareLock);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(row_context);
	LogEntry entry;

	sync_probe_start(probe, snapshot);
	while (sync_log_next(probe, &table->tombstones, ForwardScanDirection, &entry))
	{
		StringInfoData out;
		SyncKey key;

		sync_row_key(table, &entry.image, &key);
		if (!sync_finder_find_live(finder, &key, snapshot) &&
			sync_view_held(view, &entry))
		{
			sync_json_begin(&out);
			sync_view_append_tombstone(view, &out, &entry);
			tuplestore_putvalues(result->setResult, result->setDesc,
								 (Datum[]){sync_json_end(&out)}, (bool[]){false});
		}
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(old_context);

	sync_view_close(view);
	sync_finder_close(finder);
	sync_probe_close(probe);
	PopActiveSnapshot();
}

Datum
sync_tombstones(PG_FUNCTION_ARGS)
{
	SyncTable *table = own_table_argument(fcinfo);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	list_tombstones(sync_view_open(table, NULL), (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}

Datum
sync_describe_history(PG_FUNCTION_ARGS)
{
	const SyncTable *table = own_table_argument(fcinfo);
	ArrayBuildState *keys = NULL;
	ArrayBuildState *operators = NULL;
	ArrayBuildState *columns = NULL;
	MemoryContext context = CurrentMemoryContext;
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");

	for (int i = 0; i < table->nkeys; i++)
	{
		const SyncColumn *column = &table->columns[table->keys[i]];

		keys = accumArrayResult(keys, CStringGetTextDatum(column->name), false, TEXTOID,
								context);
		operators =
			accumArrayResult(operators, ObjectIdGetDatum(column->operators->eq_opr),
							 false, OIDOID, context);
	}
	for (int i = 0; i < SyncAllColumns(table); i++)
		columns = accumArrayResult(columns, CStringGetTextDatum(table->columns[i].name),
								   false, TEXTOID, context);

	{
		Datum values[] = {
			CStringGetTextDatum(sync_side_name(table->settings.log_name, SIDE_DELTA)),
			makeArrayResult(keys, context),
			makeArrayResult(operators, context),
			makeArrayResult(columns, context),
			BoolGetDatum(table->tenant >= 0),
			duration_to_interval(table->settings.delta_ttl),
			BoolGetDatum(table->settings.base_ttl > 0),
		};
		bool isnull[lengthof(values)] = {false};

		PG_RETURN_DATUM(
			HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, isnull)));
	}
}
