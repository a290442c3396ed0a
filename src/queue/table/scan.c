/*-------------------------------------------------------------------------
 *
 * scan.c
 *	  Reading the rows of a queue's tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/nbtree.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/visibility.h"
#include "queue/table/scan.h"

void
qscan_begin(RowScan *scan, Table *table, int index, Snapshot snapshot)
{
	scan->table = table;
	scan->index = index;
	InitDirtySnapshot(scan->dirty);
	scan->snapshot = snapshot == SCAN_DIRTY ? &scan->dirty : snapshot;
	scan->index_scan = NULL;
	scan->heap_scan = NULL;
	scan->fetch = NULL;
	scan->nblocks = 0;
	scan->slot = NULL;
	qscan_restart(scan);
}

void
qscan_restart(RowScan *scan)
{
	scan->nkeys = 0;
	scan->positioned = false;
}

void
qscan_init_key(const RowScan *scan, ScanKey key, int column, StrategyNumber strategy,
			   Datum value)
{
	Relation index = qtable_index(scan->table, scan->index);
	int number = scan->table->def->indexes[scan->index].columns[0] == column ? 0 : 1;
	Oid type = index->rd_opcintype[number];
	Oid operator= get_opfamily_member(index->rd_opfamily[number], type, type, strategy);

	ScanKeyEntryInitialize(key, 0, number + 1, strategy, type,
						   index->rd_indcollation[number], get_opcode(operator), value);
}

void
qscan_where(RowScan *scan, int column, StrategyNumber strategy, int64 value)
{
	Assert(scan->nkeys < MAX_SCAN_KEYS);
	qscan_init_key(scan, &scan->keys[scan->nkeys++], column, strategy,
				   Int64GetDatum(value));
}

void
qscan_where_from_pair(RowScan *scan, int64 first, int64 second)
{
	Relation index = qtable_index(scan->table, scan->index);
	ScanKey header = &scan->keys[scan->nkeys];
	int64 values[2] = {first, second};

	for (int i = 0; i < 2; i++)
		ScanKeyEntryInitializeWithInfo(
			&scan->pair[i], SK_ROW_MEMBER | (i == 1 ? SK_ROW_END : 0), i + 1,
			BTGreaterEqualStrategyNumber, index->rd_opcintype[i], InvalidOid,
			index_getprocinfo(index, i + 1, BTORDER_PROC), Int64GetDatum(values[i]));

	*header = (ScanKeyData){.sk_flags = SK_ROW_HEADER,
							.sk_attno = 1,
							.sk_strategy = BTGreaterEqualStrategyNumber,
							.sk_argument = PointerGetDatum(scan->pair)};
	scan->nkeys++;
}

void
qscan_where_text(RowScan *scan, int column, const text *value)
{
	ScanKey key = &scan->keys[scan->nkeys++];

	qscan_init_key(scan, key, column, BTEqualStrategyNumber, PointerGetDatum(value));
	if (value == NULL)
		key->sk_flags = SK_ISNULL | SK_SEARCHNULL;
}

static void
position(RowScan *scan)
{
	Relation rel = scan->table->rel;

	if (scan->slot == NULL)
		scan->slot = table_slot_create(rel, NULL);

	if (scan->index == SCAN_HEAP)
		scan->heap_scan = table_beginscan(rel, scan->snapshot, 0, NULL);
	else
	{
		if (scan->index_scan == NULL)
			scan->index_scan =
				index_beginscan(rel, qtable_index(scan->table, scan->index),
								scan->snapshot, NULL, scan->nkeys, 0);
		index_rescan(scan->index_scan, scan->keys, scan->nkeys, NULL, 0);
	}
	scan->positioned = true;
}

static void
take_row(RowScan *scan)
{
	bool dirty = scan->snapshot == &scan->dirty;

	qtable_read_slot(scan->table, scan->slot, &scan->row);
	if (IsMVCCSnapshot(scan->snapshot) && scan->row.seen_at != InvalidCommandId)
		scan->row.seen_at = scan->snapshot->curcid;
	scan->inserter = dirty ? scan->dirty.xmin : InvalidTransactionId;
	scan->deleter = dirty ? scan->dirty.xmax : InvalidTransactionId;
}

bool
qscan_next(RowScan *scan)
{
	bool found;

	CHECK_FOR_INTERRUPTS();
	if (!scan->positioned)
		position(scan);

	if (scan->heap_scan != NULL)
		found = table_scan_getnextslot(scan->heap_scan, ForwardScanDirection, scan->slot);
	else
		found = index_getnext_slot(scan->index_scan, ForwardScanDirection, scan->slot);

	if (found)
		take_row(scan);
	return found;
}

bool
qscan_try_tid(RowScan *scan, ItemPointer tid)
{
	Relation rel = scan->table->rel;
	bool more = false;

	CHECK_FOR_INTERRUPTS();

	/* It cannot shrink while we have it locked. */
	if (ItemPointerGetBlockNumber(tid) >= scan->nblocks)
		scan->nblocks = RelationGetNumberOfBlocks(rel);
	if (ItemPointerGetBlockNumber(tid) >= scan->nblocks)
		return false;

	if (scan->slot == NULL)
		scan->slot = table_slot_create(rel, NULL);
	if (scan->fetch == NULL)
		scan->fetch = table_index_fetch_begin(rel);
	if (!table_index_fetch_tuple(scan->fetch, tid, scan->snapshot, scan->slot, &more,
								 NULL))
		return false;
	take_row(scan);
	return true;
}

Row *
qscan_copy_row(const RowScan *scan)
{
	Row *copy = palloc(sizeof(Row));

	*copy = scan->row;
	qtable_detach_row(scan->table, copy);
	return copy;
}

/* Fetch a version of the current entry's row that this transaction has deleted. */
static bool
fetch_own_deletion(RowScan *scan)
{
	ItemPointerData tid = scan->index_scan->xs_heaptid;
	bool more = false;
	bool own = false;

	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		scan->index_scan->kill_prior_tuple)
		return false;

	while (!own && table_index_fetch_tuple(scan->index_scan->xs_heapfetch, &tid,
										   SnapshotAny, scan->slot, &more, NULL))
		own = visibility_deleted_by_us(scan->slot);
	return own;
}

bool
qscan_next_undecided(RowScan *scan)
{
	if (!scan->positioned)
		position(scan);

	while (index_getnext_tid(scan->index_scan, ForwardScanDirection) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		scan->own_deletion = !index_fetch_heap(scan->index_scan, scan->slot);
		if (!scan->own_deletion || fetch_own_deletion(scan))
		{
			take_row(scan);
			return true;
		}
	}
	return false;
}

bool
qscan_row_visible(RowScan *scan, Snapshot snapshot)
{
	return table_tuple_satisfies_snapshot(scan->table->rel, scan->slot, snapshot);
}

void
qscan_end(RowScan *scan)
{
	if (scan->index_scan != NULL)
		index_endscan(scan->index_scan);
	if (scan->heap_scan != NULL)
		table_endscan(scan->heap_scan);
	if (scan->fetch != NULL)
		table_index_fetch_end(scan->fetch);
	if (scan->slot != NULL)
		ExecDropSingleTupleTableSlot(scan->slot);
}

bool
qscan_fetch(Table *table, int index, int64 key, Snapshot snapshot, Row *row)
{
	RowScan scan;
	bool found;

	qscan_begin(&scan, table, index, snapshot);
	qscan_where(&scan, table->def->indexes[index].columns[0], BTEqualStrategyNumber, key);
	if ((found = qscan_next(&scan)))
	{
		*row = scan.row;
		qtable_detach_row(table, row);
	}
	qscan_end(&scan);
	return found;
}
