/*-------------------------------------------------------------------------
 *
 * lane.h
 *	  Index scans that do not revisit what is dead.
 *
 * A lane is an index together with a few key ranges in shared memory, outside
 * which it has no entry that is or may become live.  Writers widen the ranges
 * and scans narrow them.  README.md has the argument.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_LANE_H
#define SYNC_EXT_QUEUE_LANE_H

#include "queue/table/ranges.h"
#include "queue/table/scan.h"
#include "queue/table/stakes.h"

#define NO_HORIZON PG_INT64_MAX

typedef struct LaneScan
{
	RowScan scan; /* has the row, as with SCAN_DIRTY */

	/* The rest is private. */
	const IndexLayout *def;
	int64 horizon;
	int64 limit; /* how far we step over dead entries */
	uint64 generation;
	bool trusted;
	RangeSet ahead;
	int current; /* in ahead; its low end moves along with the scan */
	int64 bound; /* where the index scan now open ends */
	bool in_range;
	bool advanced;
	RangeSet kept;

	/* For LANE_FRESH */
	StakeSet stakes;        /* as last copied */
	TransactionId void_xid; /* of the last stake that proved void */
	Stake own_stake;        /* not yet fulfilled, if its xid is valid */
	int64 taken_through;
	int64 stride; /* how many ids the next index scan covers */
	bool row_untaken;
} LaneScan;

/*
 * Visit, in order, the rows whose first key column is at most the horizon.
 * Unlike a plain dirty scan, it errs only by leaving a row to the next scan.
 */
extern void qlane_begin(LaneScan *lane, Table *table, int index, int64 horizon);
extern bool qlane_next(LaneScan *lane);
extern void qlane_end(LaneScan *lane);

/*
 * For a scan of LANE_FRESH that means to take the current row and the next, count
 * in all.  If this returns false, leave the row and call qlane_next(), which may
 * return it again.  Otherwise call qlane_took_row() once it is updated or deleted.
 */
extern bool qlane_stake(LaneScan *lane, int count);
extern void qlane_took_row(LaneScan *lane);

/* Before the first row: pass over those whose first key is lower. */
extern void qlane_skip_below(LaneScan *lane, int64 key);

/* No row that the scan has yet to visit has a lower first key than this. */
extern int64 qlane_lower_bound(const LaneScan *lane);

/* Call after inserting the index entries of rows, and before committing. */
extern void qlane_note_rows(Table *table, const Row *rows, int nrows);

/* Make the next scans start from the beginning.  This is always safe. */
extern void qlane_forget(Table *table);

#endif /* SYNC_EXT_QUEUE_LANE_H */
