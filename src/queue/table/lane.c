/*-------------------------------------------------------------------------
 *
 * lane.c
 *	  Index scans that do not revisit what is dead.
 *
 * A scan copies the lane's ranges, walks the index through each, and collects in
 * "kept" the keys that it must not forget.  At its end it publishes those, and the
 * ranges that it did not reach.  In LANE_FRESH it also jumps over others' stakes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "datatype/timestamp.h"
#include "storage/lwlock.h"

#include "common/shared.h"
#include "queue/table/lane.h"

/* Stepping over so short a stretch is cheaper than descending the index again. */
#define ID_SLACK 16
#define TIME_SLACK 1000

/*
 * A B-tree scan tests all of a leaf's entries within its bounds at once, which for a
 * read of one is dearer than the descent.  So it covers this many ids, and then more.
 */
#define FIRST_STRIDE 24
#define STRIDE_GROWTH 4
#define LONGEST_STRIDE 1000

/* Clearing the way this far ahead spares the next scans even their descent. */
#define LOOKAHEAD (USECS_PER_SEC / 10)

typedef struct Lane
{
	RangeSet live;
	Range noted;       /* covers what was written since a scan last narrowed live */
	uint64 generation; /* counts the narrowings */
} Lane;

#define NOTHING_NOTED ((Range){HIGHEST_KEY, LOWEST_KEY})

typedef struct LaneArea
{
	LWLock lock;
	ShapeStamp stamp; /* the lanes mean nothing under another */
	Lane lanes[NUM_LANES];
	StakeSet stakes; /* in LANE_FRESH */
} LaneArea;

static void
init_area(void *area)
{
	LWLockInitialize(&((LaneArea *) area)->lock, shared_tranche_id());
}

static void
widen_to_everything(LaneArea *area)
{
	for (int i = 0; i < NUM_LANES; i++)
	{
		Lane *lane = &area->lanes[i];

		lane->live.count = 1;
		lane->live.ranges[0] = (Range){LOWEST_KEY, HIGHEST_KEY};
		lane->noted = NOTHING_NOTED;
		lane->generation++;
	}
	qstakes_remove(&area->stakes, PG_INT64_MIN, PG_INT64_MAX);
}

/* Lock the table's lanes, and return one of them. */
static Lane *
lock_lane(Table *table, LaneId id)
{
	LaneArea *area;

	if (table->lanes == NULL)
		table->lanes =
			shared_area(RelationGetRelid(table->rel), sizeof(LaneArea), init_area);
	area = table->lanes;

	LWLockAcquire(&area->lock, LW_EXCLUSIVE);
	if (unlikely(memcmp(&area->stamp, &table->shape.stamp, sizeof(ShapeStamp)) != 0))
	{
		area->stamp = table->shape.stamp;
		widen_to_everything(area);

		/*
		 * VACUUM FULL of pg_trigger changes the stamp with no invalidation.  So ours may
		 * be the stale one, and two backends would then reset each other's lanes for
		 * ever.
		 */
		qshape_forget(table->rel);
	}
	return &area->lanes[id - LANE_FRESH];
}

static void
unlock_lanes(Table *table)
{
	LWLockRelease(&table->lanes->lock);
}

void
qlane_forget(Table *table)
{
	lock_lane(table, LANE_FRESH);
	widen_to_everything(table->lanes);
	unlock_lanes(table);
}

static uint64
slack_of(const IndexLayout *def)
{
	return def->lane == LANE_FRESH ? ID_SLACK : TIME_SLACK;
}

static void
stretch(Range *range, RangeKey low, RangeKey high)
{
	if (key_precedes(low, range->low))
		range->low = low;
	if (key_precedes(range->high, high))
		range->high = high;
}

static bool
range_is_empty(Range range)
{
	return key_precedes(range.high, range.low);
}

static void
note_in_lane(Table *table, const IndexLayout *def, const Row *rows, int nrows)
{
	Range range = NOTHING_NOTED;
	Lane *lane;

	for (const Row *row = rows; row < rows + nrows; row++)
	{
		if (row_passes(row, &def->predicate) && row_passes(row, &def->lane_members))
		{
			RangeKey key = {row_int64(row, def->columns[0]),
							def->ncolumns > 1 ? row_int64(row, def->columns[1]) : 0};

			stretch(&range, key, key);
		}
	}
	if (range_is_empty(range))
		return;

	lane = lock_lane(table, def->lane);
	qranges_add(&lane->live, range, slack_of(def));
	stretch(&lane->noted, range.low, range.high);
	if (def->lane == LANE_FRESH)
		qstakes_remove(&table->lanes->stakes, range.low.major, range.high.major);
	unlock_lanes(table);
}

void
qlane_note_rows(Table *table, const Row *rows, int nrows)
{
	for (int i = 0; i < table->def->nindexes; i++)
	{
		LaneId id = table->def->indexes[i].lane;

		/* A FIFO queue has the primary key, but not the index that it is read with. */
		if (id != NO_LANE && qtable_has_index(table, id == LANE_FRESH ? MSG_BY_VT : i))
			note_in_lane(table, &table->def->indexes[i], rows, nrows);
	}
}

void
qlane_begin(LaneScan *lane, Table *table, int index, int64 horizon)
{
	Lane *shared;

	/* Without its index nobody notes a lane's rows; this raises the error. */
	if (!qtable_has_index(table, index))
		qtable_index(table, index);

	qscan_begin(&lane->scan, table, index, SCAN_DIRTY);
	lane->def = &table->def->indexes[index];
	lane->horizon = horizon;
	lane->limit = horizon == NO_HORIZON ? NO_HORIZON : horizon + LOOKAHEAD;
	lane->current = 0;
	lane->in_range = false;
	lane->advanced = false;
	lane->kept.count = 0;
	lane->void_xid = InvalidTransactionId;
	lane->own_stake.xid = InvalidTransactionId;
	lane->row_untaken = false;
	lane->stride = FIRST_STRIDE;
	lane->trusted = qshape_sees_all_writes(&table->shape);

	shared = lock_lane(table, lane->def->lane);
	lane->ahead = shared->live;
	lane->generation = shared->generation;
	if (lane->def->lane == LANE_FRESH)
		lane->stakes = table->lanes->stakes;
	unlock_lanes(table);
}

/* All of the current range up to the bound is behind us. */
static void
pass_bound(LaneScan *lane)
{
	Range *range = &lane->ahead.ranges[lane->current];

	if (range->high.major > lane->bound)
		range->low = (RangeKey){lane->bound + 1, PG_INT64_MIN};
	else
		lane->current++;
	lane->in_range = false;
}

void
qlane_skip_below(LaneScan *lane, int64 key)
{
	while (qlane_lower_bound(lane) < key)
	{
		Range skipped = lane->ahead.ranges[lane->current];

		lane->bound = key - 1;
		if (skipped.high.major > lane->bound)
			skipped.high = (RangeKey){lane->bound, PG_INT64_MAX};
		qranges_add(&lane->kept, skipped, slack_of(lane->def));
		pass_bound(lane);
	}
}

/* Jump over a stake that starts the current range; or else stop short of the next. */
static bool
jump_stake(LaneScan *lane)
{
	const Range *range = &lane->ahead.ranges[lane->current];
	Stake *stake;

	while ((stake = qstakes_next(&lane->stakes, range->low.major)) != NULL &&
		   stake->low <= range->low.major)
	{
		StakeFate fate = qstakes_fate(stake, lane->scan.table->rel->rd_rel->relfrozenxid);

		if (fate != STAKE_VOID)
		{
			lane->bound = Min(lane->bound, stake->high);
			if (fate == STAKE_OPEN)
				qranges_add(&lane->kept, (Range){range->low, {lane->bound}}, ID_SLACK);
			pass_bound(lane);
			return true;
		}
		lane->void_xid = stake->xid;
		stake->xid = InvalidTransactionId;
	}

	if (stake != NULL)
		lane->bound = Min(lane->bound, stake->low - 1);
	return false;
}

/* Shrink our stake to what we have taken, which is then all that it promises. */
static void
fulfil_stake(LaneScan *lane)
{
	Table *table = lane->scan.table;
	Stake own = lane->own_stake;
	StakeSet *stakes = &table->lanes->stakes;
	Stake *found;

	if (!TransactionIdIsValid(own.xid))
		return;
	lane->own_stake.xid = InvalidTransactionId;

	lock_lane(table, LANE_FRESH);
	found = qstakes_next(stakes, own.low);
	if (found != NULL && found->xid == own.xid && found->low == own.low)
	{
		found->xid = InvalidTransactionId;
		own.high = lane->taken_through;
		own.fulfilled = true;

		/*
		 * Take over an adjoining stake of this transaction, to save a place.  Its xid is
		 * of an enclosing or a finished subtransaction, so it commits if ours does.
		 */
		found = qstakes_next(stakes, own.low - 1);
		if (own.high >= own.low && found != NULL && found->high == own.low - 1 &&
			found->fulfilled && TransactionIdIsCurrentTransactionId(found->xid))
		{
			own.low = found->low;
			found->xid = InvalidTransactionId;
		}
		if (own.high >= own.low)
			qstakes_add(stakes, own);
	}
	unlock_lanes(table);
}

bool
qlane_stake(LaneScan *lane, int count)
{
	Table *table = lane->scan.table;
	Range *range = &lane->ahead.ranges[lane->current];
	int64 id = range->low.major;
	Stake own = {id, id, .frozen_xid = table->rel->rd_rel->relfrozenxid};
	Stake *next;

	if (TransactionIdIsValid(lane->own_stake.xid) && id <= lane->own_stake.high)
		return true;
	fulfil_stake(lane);
	if (!lane->trusted || id <= 0 || id > PG_INT64_MAX - count)
		return true;

	own.xid = GetCurrentTransactionId();
	lock_lane(table, LANE_FRESH);
	next = qstakes_next(&table->lanes->stakes, id);
	if (next != NULL && next->low <= id && next->xid == lane->void_xid)
	{
		next->xid = InvalidTransactionId;
		next = qstakes_next(&table->lanes->stakes, id);
	}

	lane->stakes = table->lanes->stakes;
	if (next == NULL || next->low > id)
	{
		own.high = next == NULL ? id + count - 1 : Min(id + count, next->low) - 1;
		qstakes_add(&table->lanes->stakes, own);
		lane->own_stake = own;
		lane->taken_through = id - 1;
		lane->stride = count;
		range->high.major = Max(range->high.major, own.high);
	}
	unlock_lanes(table);

	/* A row written from now on cancels the stake; any other, a new descent will find. */
	lane->in_range = false;
	lane->row_untaken = false;
	return false;
}

void
qlane_took_row(LaneScan *lane)
{
	lane->row_untaken = false;
	if (TransactionIdIsValid(lane->own_stake.xid))
		lane->taken_through = Min(qlane_lower_bound(lane), lane->own_stake.high);
}

static void
bound_by_stride(LaneScan *lane, int64 low)
{
	if (lane->stride > LONGEST_STRIDE)
		return;
	if (low <= PG_INT64_MAX - lane->stride)
		lane->bound = Min(lane->bound, low + lane->stride - 1);
	lane->stride *= STRIDE_GROWTH;
}

/* Descend to the low end of the current range, unless that moves instead. */
static void
enter_range(LaneScan *lane)
{
	RowScan *scan = &lane->scan;
	const int *columns = lane->def->columns;
	const Range *range = &lane->ahead.ranges[lane->current];

	lane->advanced = true;
	lane->bound = Min(range->high.major, lane->limit);
	if (lane->def->lane == LANE_FRESH)
	{
		if (jump_stake(lane))
			return;
		bound_by_stride(lane, range->low.major);
	}

	qscan_restart(scan);
	if (lane->def->ncolumns > 1)
		qscan_where_from_pair(scan, range->low.major, range->low.minor);
	else
		qscan_where(scan, columns[0], BTGreaterEqualStrategyNumber, range->low.major);
	qscan_where(scan, columns[0], BTLessEqualStrategyNumber, lane->bound);
	lane->in_range = true;
}

/* Keep the key of the row just fetched, if it belongs to the lane. */
static bool
keep_row(LaneScan *lane)
{
	const IndexLayout *def = lane->def;
	const Row *row = &lane->scan.row;
	Range *range = &lane->ahead.ranges[lane->current];
	RangeKey key;

	if (!row_passes(row, &def->lane_members))
		return false;

	key.major = row_int64(row, def->columns[0]);
	key.minor = def->ncolumns > 1 ? row_int64(row, def->columns[1]) : 0;
	qranges_add(&lane->kept, (Range){key, key}, slack_of(def));
	range->low = key;
	stretch(range, key, key);
	return true;
}

bool
qlane_next(LaneScan *lane)
{
	RowScan *scan = &lane->scan;

	if (lane->row_untaken)
		fulfil_stake(lane);

	while (lane->current < lane->ahead.count && qlane_lower_bound(lane) <= lane->horizon)
	{
		if (!lane->in_range)
			enter_range(lane);
		else if (!qscan_next_undecided(scan))
			pass_bound(lane);
		else if (keep_row(lane) && !scan->own_deletion)
		{
			lane->row_untaken = true;
			return qlane_lower_bound(lane) <= lane->horizon;
		}
	}
	return false;
}

int64
qlane_lower_bound(const LaneScan *lane)
{
	if (lane->current == lane->ahead.count)
		return PG_INT64_MAX;
	return lane->ahead.ranges[lane->current].low.major;
}

/*
 * Publish what we kept and what we did not reach.  A row written behind our
 * back is in "noted", unless another scan has published since we began and so
 * cleared that; then its result stands.
 */
void
qlane_end(LaneScan *lane)
{
	Table *table = lane->scan.table;
	uint64 slack = slack_of(lane->def);
	Lane *shared;

	fulfil_stake(lane);
	qscan_end(&lane->scan);
	if (!lane->advanced || !lane->trusted)
		return;

	for (int i = lane->current; i < lane->ahead.count; i++)
		qranges_add(&lane->kept, lane->ahead.ranges[i], slack);

	shared = lock_lane(table, lane->def->lane);
	if (shared->generation == lane->generation)
	{
		shared->live = lane->kept;
		if (!range_is_empty(shared->noted))
			qranges_add(&shared->live, shared->noted, slack);
		shared->noted = NOTHING_NOTED;
		shared->generation++;
		if (lane->def->lane == LANE_FRESH)
			qstakes_prune(&table->lanes->stakes, &shared->live);
	}
	unlock_lanes(table);
}
