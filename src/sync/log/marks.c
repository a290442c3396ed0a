/*-------------------------------------------------------------------------
 *
 * marks.c
 *	  Turning a time into a horizon, for clients that hold only a number.
 *
 * sync_ext.marks pairs times with horizons, and both only rise.  A time stands for
 * the last mark at or before it.  The promise to a client who is given a time is
 * that no mark at or before it, now or later, sees a change that the client missed.
 * Two rules keep it:
 *
 * - A mark is written frozen, and flushed before its time is given out.  As with a
 *   sequence, it stands whatever becomes of the transaction that wrote it, and
 *   the lock that orders marks need not be held until commit.
 * - A new mark is later than every time given out.  Shared memory remembers the
 *   latest; after a restart it is bounded, because no time is given out that is
 *   more than LEASE_MS past the newest mark.
 *
 * So a time between the last lease and the server's next start was not given out
 * here.  A client may have it from a future that was lost by starting an older copy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/shared.h"
#include "sync/access/appender.h"
#include "sync/clock.h"
#include "sync/log/log.h"
#include "sync/log/marks.h"
#include "sync/table/catalog.h"
#include "sync/wal.h"

#define LEASE_MS 1000
#define MIN_REFRESH_MS 60000 /* so that an idle database writes next to no WAL */
#define PURGE_BATCH 10000

/* A time that leads to a base scan.  Some clients would take 0 for no time at all. */
#define TOO_OLD_TO_USE 1

typedef enum MarkColumn
{
	MARK_AT,
	MARK_LINEAGE,
	MARK_UP_SINCE,
	MARK_HORIZON
} MarkColumn;

typedef struct Mark
{
	int64 at;
	bool usable; /* was it made in this database, on this timeline? */
	Horizon horizon;
} Mark;

typedef struct MarksShared
{
	slock_t mutex;   /* protects the next two */
	int64 issued;    /* no later time has been given out */
	int64 lease_end; /* of the newest mark that is known to be flushed */

	/* Under the object lock on sync_ext.marks, which is held to write a mark */
	bool started;
	XLogRecPtr lsn; /* of the newest mark */
} MarksShared;

static void
init_shared(void *area)
{
	SpinLockInit(&((MarksShared *) area)->mutex);
}

static MarksShared *
marks_shared(Oid marks)
{
	return shared_area(marks, sizeof(MarksShared), init_shared);
}

/*
 * Note that a time is given out, or one a step past it and all others.  Returns
 * the latest.
 */
static int64
note_issued(MarksShared *shared, int64 time, int step)
{
	SpinLockAcquire(&shared->mutex);
	time = shared->issued = Max(shared->issued, time) + step;
	SpinLockRelease(&shared->mutex);
	return time;
}

static int64
lineage(void)
{
	WalPlace end = sync_wal_end();

	return (int64) hash_combine64(sync_origin(),
								  hash_bytes_uint32_extended(end.timeline, end.fork));
}

static bool
previous_mark(Probe *marks, Mark *mark)
{
	const Datum *values = marks->slot->tts_values;

	if (!sync_probe_next(marks, BackwardScanDirection))
	{
		*mark = (Mark){0};
		return false;
	}
	slot_getallattrs(marks->slot);
	mark->at = DatumGetInt64(values[MARK_AT]);
	mark->usable = DatumGetInt64(values[MARK_LINEAGE]) == lineage();
	mark->horizon = sync_horizon_unpack(values[MARK_HORIZON]);
	return true;
}

/* The mark that a time stands for; all zero if there is none. */
static Mark
mark_for(Probe *marks, int64 time)
{
	Mark mark;

	sync_probe_where(marks, 0, 1, BTLessEqualStrategyNumber, F_INT8LE,
					 Int64GetDatum(time));
	sync_probe_start(marks, SnapshotSelf);
	(void) previous_mark(marks, &mark);
	return mark;
}

static bool
follows_reset(const Mark *mark, const LogState *state)
{
	return mark->usable && mark->at >= state->enabled_ms &&
		   sync_horizon_sees_xid(&mark->horizon, state->reset_xid);
}

/* Does the mark see every commit to the table that the snapshot does? */
static bool
covers(const Mark *mark, const SyncTable *table, Snapshot snapshot)
{
	LogState state = sync_state_read(table->delta.relid, snapshot);
	Horizon now = sync_horizon_of(snapshot);

	return follows_reset(mark, &state) &&
		   !sync_log_has_changes(table, &mark->horizon, &now, snapshot);
}

/*
 * A mark is later than all that it sees, even within a millisecond, so that a time
 * which a client took from the clock is safe too.
 */
static int64
write_mark(Oid marks, MarksShared *shared)
{
	Appender *appender = sync_appender_open_frozen(marks);
	Horizon horizon = sync_horizon_of(GetLatestSnapshot());
	int64 at = note_issued(shared, sync_now_ms(), 1);

	sync_appender_set(appender, MARK_AT, Int64GetDatum(at));
	sync_appender_set(appender, MARK_LINEAGE, Int64GetDatum(lineage()));
	sync_appender_set(appender, MARK_UP_SINCE, Int64GetDatum(sync_epoch_ms(PgStartTime)));
	sync_appender_set(appender, MARK_HORIZON, sync_horizon_pack(&horizon));
	(void) sync_appender_add(appender, true);
	sync_appender_close(appender);
	shared->lsn = XactLastRecEnd;
	return at;
}

/*
 * Returns false, and the time to wait for, if a mark is needed but the last one is
 * still ahead of the clock.
 */
static bool
choose_time(Probe *marks, const SyncTable *table, Snapshot snapshot, bool may_wait,
			int64 *time)
{
	Oid relid = RelationGetRelid(marks->heap);
	MarksShared *shared = marks_shared(relid);
	bool chosen = true;
	Mark newest;
	XLogRecPtr lsn;
	int64 now;

	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	newest = mark_for(marks, PG_INT64_MAX);
	if (!shared->started)
		(void) note_issued(shared, newest.at + LEASE_MS, 0);
	shared->started = true;

	now = sync_now_ms();
	*time = note_issued(shared, now, 0);
	if (table != NULL && now <= newest.at + LEASE_MS && covers(&newest, table, snapshot))
		*time = Max(now, newest.at);
	else if (may_wait && *time > now)
		chosen = false;
	else
		*time = newest.at = write_mark(relid, shared);
	lsn = shared->lsn;
	UnlockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);

	XLogFlush(lsn);
	SpinLockAcquire(&shared->mutex);
	shared->lease_end = Max(shared->lease_end, newest.at + LEASE_MS);
	SpinLockRelease(&shared->mutex);
	return chosen;
}

/* If the clock has been set far back, we run ahead of it instead. */
static void
wait_for_clock(int64 time)
{
	int64 gap;

	while ((gap = time - sync_now_ms()) > 0 && gap <= 2 * LEASE_MS)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(gap > 1 ? 1000 : 100);
	}
}

/* A millisecond has room for one mark.  Those who wait for the next one share it. */
int64
sync_marks_issue(const SyncTable *table)
{
	Probe *marks = sync_probe_own_table("marks", RowExclusiveLock);
	CommitPoint last;
	bool last_is_known = table != NULL && sync_commit_last(table->shared, &last);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	int64 time;

	for (bool first = true; !choose_time(marks, table, snapshot, first, &time);
		 first = false)
		wait_for_clock(time);
	UnregisterSnapshot(snapshot);
	sync_probe_close(marks);

	if (last_is_known)
		sync_quiet_begin(table->shared, last.lsn, time);
	wait_for_clock(time);
	return time;
}

static int64
oldest_usable_time(const SyncTable *table)
{
	return sync_epoch_ms(GetCurrentTimestamp() - table->settings.delta_ttl);
}

/* The time is noted first, so a mark at or before it sees no commit that we then miss. */
int64
sync_marks_renew(const SyncTable *table, int64 last_sync)
{
	MarksShared *shared = marks_shared(sync_own_relid("marks"));
	int64 now = sync_now_ms();
	bool leased;

	SpinLockAcquire(&shared->mutex);
	leased = now <= shared->lease_end;
	if (leased)
		shared->issued = Max(shared->issued, now);
	SpinLockRelease(&shared->mutex);

	if (leased && last_sync <= now && last_sync >= oldest_usable_time(table) &&
		sync_quiet_since(table->shared, last_sync))
		return now;
	return 0;
}

int64
sync_marks_started_at(const SyncTable *table, Snapshot snapshot, const LogState *state,
					  int64 issued)
{
	Probe *marks = sync_probe_own_table("marks", AccessShareLock);
	Horizon here = sync_horizon_of(snapshot);
	Mark mark = mark_for(marks, issued != 0 ? issued : PG_INT64_MAX);
	int64 time = issued != 0 ? issued : mark.at;

	/* Under a snapshot older than the newest marks, go back to one that it contains. */
	while (mark.usable && sync_log_is_behind(table, &here, &mark.horizon) &&
		   previous_mark(marks, &mark))
		time = mark.at;
	sync_probe_close(marks);

	if (!mark.usable ||
		sync_state_read(table->delta.relid, SnapshotSelf).epoch != state->epoch)
		return TOO_OLD_TO_USE;
	return time;
}

static bool
was_down_at(Probe *marks, const Mark *mark, int64 time)
{
	if (time <= mark->at + LEASE_MS)
		return false;

	sync_probe_where(marks, 0, 1, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(time));
	sync_probe_start(marks, SnapshotSelf);
	if (!sync_probe_next(marks, ForwardScanDirection))
		return false;
	slot_getallattrs(marks->slot);
	return time < DatumGetInt64(marks->slot->tts_values[MARK_UP_SINCE]);
}

MarkVerdict
sync_marks_find(const SyncTable *table, const LogState *state, int64 last_sync,
				Horizon *horizon)
{
	Probe *marks;
	Mark newest;
	Mark mark;
	bool usable;

	if (last_sync < oldest_usable_time(table))
		return MARK_NONE;

	marks = sync_probe_own_table("marks", AccessShareLock);
	newest = mark_for(marks, PG_INT64_MAX);
	mark = last_sync >= newest.at ? newest : mark_for(marks, last_sync);
	usable = follows_reset(&mark, state) && !was_down_at(marks, &mark, last_sync);
	sync_probe_close(marks);

	if (!usable || last_sync > Max(sync_now_ms(), newest.at + LEASE_MS))
		return MARK_NONE;
	*horizon = mark.horizon;
	return RecoveryInProgress() && last_sync > newest.at + LEASE_MS ? MARK_AHEAD
																	: MARK_FOUND;
}

void
sync_marks_refresh(const SyncTable *table)
{
	Probe *marks = sync_probe_own_table("marks", AccessShareLock);
	Mark newest = mark_for(marks, PG_INT64_MAX);
	int64 max_age = Max(table->settings.delta_ttl / 1000 / 4, MIN_REFRESH_MS);

	sync_probe_close(marks);
	if (sync_now_ms() - newest.at > max_age ||
		!covers(&newest, table, GetActiveSnapshot()))
		(void) sync_marks_issue(table);
}

bool
sync_marks_purge(int64 oldest_needed)
{
	Probe *marks = sync_probe_own_table("marks", RowExclusiveLock);
	int removed = 0;

	/* The first that we meet is the one that the time stands for, and stays. */
	if (mark_for(marks, oldest_needed).at != 0)
	{
		while (removed < PURGE_BATCH && sync_probe_next(marks, BackwardScanDirection))
			removed += sync_probe_delete(marks, false) ? 1 : 0;
	}
	sync_probe_close(marks);
	return removed == PURGE_BATCH;
}
