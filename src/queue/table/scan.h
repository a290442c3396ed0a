/*-------------------------------------------------------------------------
 *
 * scan.h
 *	  Reading the rows of a queue's tables.
 *
 * 	qscan_begin(&scan, table, MSG_BY_ID, snapshot);
 * 	qscan_where(&scan, MSG_ID, BTEqualStrategyNumber, id);
 * 	while (qscan_next(&scan))
 * 		... scan.row ...
 * 	qscan_end(&scan);
 *
 * Scans run no code of the owner's, and apply no policies: see qtable_shows().
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SCAN_H
#define SYNC_EXT_QUEUE_SCAN_H

#include "access/genam.h"
#include "access/relscan.h"
#include "access/stratnum.h"
#include "utils/snapshot.h"

#include "queue/table/table.h"

/* In place of an index: every row, in no order. */
#define SCAN_HEAP (-1)

/*
 * In place of a snapshot: the rows that are committed by now, and those that
 * other transactions are inserting or deleting.  Such a scan can miss a row
 * that is updated while it runs; each user must have an answer to that.
 */
#define SCAN_DIRTY ((Snapshot) NULL)

#define MAX_SCAN_KEYS 3

typedef struct RowScan
{
	Row row; /* its values are good until the next call */

	/* With SCAN_DIRTY, who is inserting or deleting the row, if anyone. */
	TransactionId inserter;
	TransactionId deleter;

	bool own_deletion; /* see qscan_next_undecided() */

	TupleTableSlot *slot; /* holds the row */

	/* The rest is private. */
	Table *table;
	int index;
	Snapshot snapshot;
	SnapshotData dirty;
	int nkeys;
	ScanKeyData keys[MAX_SCAN_KEYS];
	ScanKeyData pair[2];
	bool positioned;
	IndexScanDesc index_scan;
	TableScanDesc heap_scan;
	IndexFetchTableData *fetch;
	BlockNumber nblocks; /* the table has at least so many */
} RowScan;

extern void qscan_begin(RowScan *scan, Table *table, int index, Snapshot snapshot);
extern bool qscan_next(RowScan *scan);
extern void qscan_end(RowScan *scan);

/* Conditions, in the order of the index's columns.  NULL text means IS NULL. */
extern void qscan_where(RowScan *scan, int column, StrategyNumber strategy, int64 value);
extern void qscan_where_text(RowScan *scan, int column, const text *value);

/* Make, or remake, any condition on a column of the index. */
extern void qscan_init_key(const RowScan *scan, ScanKey key, int column,
						   StrategyNumber strategy, Datum value);

/* The first two columns, as a row, are at least these. */
extern void qscan_where_from_pair(RowScan *scan, int64 first, int64 second);

/*
 * Step a dirty index scan to the next row that is or may become live.  That
 * includes one that this transaction has deleted, for it may yet roll back.
 */
extern bool qscan_next_undecided(RowScan *scan);

/*
 * Fetch the row that an index entry with that TID would lead to, if any: the TID
 * may be stale.  An index scan can go on afterwards from where it was.
 */
extern bool qscan_try_tid(RowScan *scan, ItemPointer tid);

/* Start over, with as many new conditions as before. */
extern void qscan_restart(RowScan *scan);

static inline bool
qscan_row_in_doubt(const RowScan *scan)
{
	return TransactionIdIsValid(scan->inserter) || TransactionIdIsValid(scan->deleter);
}

/* The current row, made to outlast the scan. */
extern Row *qscan_copy_row(const RowScan *scan);

/* Find the row with that bigint key, and copy it out. */
extern bool qscan_fetch(Table *table, int index, int64 key, Snapshot snapshot, Row *row);

/* Would the snapshot show the row that a dirty scan has found? */
extern bool qscan_row_visible(RowScan *scan, Snapshot snapshot);

#endif /* SYNC_EXT_QUEUE_SCAN_H */
