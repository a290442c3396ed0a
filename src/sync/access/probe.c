/*-------------------------------------------------------------------------
 *
 * probe.c
 *	  An index scan that is opened once and aimed many times.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "sync/access/probe.h"
#include "sync/table/catalog.h"

Probe *
sync_probe_open(Oid heap, Oid index, LOCKMODE lockmode, int nkeys)
{
	Probe *probe = palloc0(offsetof(Probe, keys) + nkeys * sizeof(ScanKeyData));

	probe->heap = table_open(heap, lockmode);
	probe->index = index_open(index, AccessShareLock);
	probe->slot = table_slot_create(probe->heap, NULL);
	probe->context = CurrentMemoryContext;
	probe->nkeys = nkeys;
	return probe;
}

Probe *
sync_probe_own_table(const char *name, LOCKMODE lockmode)
{
	return sync_probe_open(sync_own_relid(name),
						   sync_own_relid(psprintf("%s_index", name)), lockmode, 1);
}

void
sync_probe_close(Probe *probe)
{
	if (probe == NULL)
		return;
	if (probe->scan != NULL)
		index_endscan(probe->scan);
	ExecDropSingleTupleTableSlot(probe->slot);
	index_close(probe->index, NoLock);
	table_close(probe->heap, NoLock);
	pfree(probe);
}

void
sync_probe_where(Probe *probe, int keyno, AttrNumber attnum, StrategyNumber strategy,
				 RegProcedure function, Datum value)
{
	ScanKey key = &probe->keys[keyno];

	/* A function may cache things in the context of its lookup, so do that once. */
	if (key->sk_func.fn_oid != function)
		fmgr_info_cxt(function, &key->sk_func, probe->context);
	key->sk_attno = attnum;
	key->sk_strategy = strategy;
	key->sk_collation = probe->index->rd_indcollation[attnum - 1];
	key->sk_argument = value;
}

void
sync_probe_where_equal(Probe *probe, int keyno, const SyncColumn *column, Datum value)
{
	sync_probe_where(probe, keyno, (AttrNumber) (keyno + 1), BTEqualStrategyNumber,
					 column->operators->eq_opr_finfo.fn_oid, value);
}

void
sync_probe_where_key(Probe *probe, const SyncTable *table, const SyncKey *key)
{
	for (int i = 0; i < table->nkeys; i++)
		sync_probe_where_equal(probe, i, &table->columns[table->keys[i]], key->values[i]);
}

void
sync_probe_where_after(Probe *probe, int keyno, const SyncTable *table,
					   const SyncKey *key)
{
	ScanKey members;

	if (table->nkeys == 1)
	{
		Oid greater =
			lookup_type_cache(table->columns[table->keys[0]].base_type, TYPECACHE_GT_OPR)
				->gt_opr;

		sync_probe_where(probe, keyno, (AttrNumber) (keyno + 1), BTGreaterStrategyNumber,
						 get_opcode(greater), key->values[0]);
		return;
	}

	members = MemoryContextAlloc(probe->context, table->nkeys * sizeof(ScanKeyData));
	for (int i = 0; i < table->nkeys; i++)
	{
		const SyncColumn *column = &table->columns[table->keys[i]];

		ScanKeyEntryInitializeWithInfo(
			&members[i], SK_ROW_MEMBER | (i == table->nkeys - 1 ? SK_ROW_END : 0),
			(AttrNumber) (keyno + i + 1), BTGreaterStrategyNumber, InvalidOid,
			column->collation, &column->operators->cmp_proc_finfo, key->values[i]);
	}
	probe->keys[keyno] = (ScanKeyData){
		.sk_flags = SK_ROW_HEADER,
		.sk_attno = (AttrNumber) (keyno + 1),
		.sk_strategy = BTGreaterStrategyNumber,
		.sk_argument = PointerGetDatum(members),
	};
}

/* The scan allocates as it goes, and callers are often in a per-row context. */
void
sync_probe_start(Probe *probe, Snapshot snapshot)
{
	MemoryContext old_context = MemoryContextSwitchTo(probe->context);

	if (probe->scan == NULL)
		probe->scan =
			index_beginscan(probe->heap, probe->index, snapshot, NULL, probe->nkeys, 0);
	probe->scan->xs_snapshot = snapshot;
	index_rescan(probe->scan, probe->keys, probe->nkeys, NULL, 0);
	MemoryContextSwitchTo(old_context);
}

bool
sync_probe_next(Probe *probe, ScanDirection direction)
{
	MemoryContext old_context;
	bool found;

	CHECK_FOR_INTERRUPTS();
	old_context = MemoryContextSwitchTo(probe->context);
	found = index_getnext_slot(probe->scan, direction, probe->slot);
	MemoryContextSwitchTo(old_context);
	return found;
}

bool
sync_probe_fetch(Probe *probe, ItemPointer tid, Snapshot snapshot)
{
	/* Our lock keeps the heap from shrinking. */
	if (probe->nblocks == 0)
		probe->nblocks = RelationGetNumberOfBlocks(probe->heap);
	return ItemPointerIsValid(tid) && ItemPointerGetBlockNumber(tid) < probe->nblocks &&
		   table_tuple_fetch_row_version(probe->heap, tid, snapshot, probe->slot);
}

static bool
delete_as(Probe *probe, CommandId command, bool wait)
{
	TM_FailureData failure;

	return table_tuple_delete(probe->heap, &probe->slot->tts_tid, command, SnapshotAny,
							  InvalidSnapshot, wait, &failure, false) == TM_Ok;
}

bool
sync_probe_delete(Probe *probe, bool wait)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(probe->slot, false, NULL)->t_data;

	/* A command cannot delete what it inserted. */
	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)))
		CommandCounterIncrement();

	return delete_as(probe, GetCurrentCommandId(true), wait);
}

/* A statement passes over what it has deleted, but fails on what a later command has. */
bool
sync_probe_displace(Probe *probe)
{
	Snapshot statement = GetActiveSnapshot();

	if (table_tuple_satisfies_snapshot(probe->heap, probe->slot, statement))
		return delete_as(probe, statement->curcid, true);
	return sync_probe_delete(probe, true);
}

int64
sync_count_rows(Oid relid, Snapshot snapshot, int64 limit)
{
	Relation heap = table_open(relid, NoLock);
	TableScanDesc scan = table_beginscan(heap, snapshot, 0, NULL);
	TupleTableSlot *slot = table_slot_create(heap, NULL);
	int64 count = 0;

	while (count < limit && table_scan_getnextslot(scan, ForwardScanDirection, slot))
		count++;
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	table_close(heap, NoLock);
	return count;
}
