/*-------------------------------------------------------------------------
 *
 * shmem.c
 *	  What backends share about a versioned table.
 *
 * A cursor is good only where the commits that it has seen survive.  Tying it to
 * the table's own last commit, rather than to the end of WAL, lets it outlive a
 * failover that lost only other work, and spares most calls a flush.  Whenever
 * that commit is not known for certain, the end of WAL stands in for it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"

#include "common/shared.h"
#include "sync/table/shmem.h"
#include "sync/wal.h"

static void
init_shared(void *area)
{
	SyncShared *shared = area;

	SpinLockInit(&shared->mutex);
	pg_atomic_init_u32(&shared->deleting, 0);
	pg_atomic_init_u64(&shared->burials, 0);
	pg_atomic_init_u64(&shared->purged_at, 0);
	for (int i = 0; i < NUM_SYNC_COUNTERS; i++)
		pg_atomic_init_u64(&shared->counters[i], 0);
}

SyncShared *
sync_shared(Oid relid)
{
	return shared_area(relid, sizeof(SyncShared), init_shared);
}

static void
advance(CommitPoint *point, const CommitPoint *to)
{
	point->xmax = Max(point->xmax, to->xmax);
	point->lsn = Max(point->lsn, to->lsn);
}

void
sync_commit_begin(SyncShared *shared)
{
	SpinLockAcquire(&shared->mutex);
	shared->committing++;
	shared->quiet_since = 0;
	SpinLockRelease(&shared->mutex);
}

void
sync_commit_end(SyncShared *shared, const CommitPoint *point)
{
	SpinLockAcquire(&shared->mutex);
	shared->committing--;
	if (point != NULL)
		advance(&shared->point, point);
	SpinLockRelease(&shared->mutex);
}

/* COMMIT PREPARED runs no callback of ours. */
void
sync_commit_prepare(SyncShared *shared, uint64 xid)
{
	SpinLockAcquire(&shared->mutex);
	shared->doubt_below = Max(shared->doubt_below, xid + 1);
	shared->quiet_since = 0;
	SpinLockRelease(&shared->mutex);
}

static bool
is_certain(const SyncShared *shared)
{
	return shared->surveyed && shared->committing == 0 && shared->doubt_below == 0;
}

/*
 * The shared point misses three kinds of commit: those under way, those from before
 * the area existed, and those of prepared transactions.  While there may be any, we
 * use the snapshot's xmax and the end of WAL, and move the shared point up to them.
 * That covers the second kind for good, but for transactions that were still open.
 * They and the prepared ones lie below doubt_below, which lapses once we have done
 * this for a snapshot in which they have all ended.
 */
CommitPoint
sync_commit_point(SyncShared *shared, uint64 xmin, uint64 xmax)
{
	CommitPoint point;
	uint64 next_xid;

	if (sync_commit_last(shared, &point))
		return point;

	point = (CommitPoint){xmax, sync_wal_end().lsn};
	next_xid = U64FromFullTransactionId(ReadNextFullTransactionId());

	SpinLockAcquire(&shared->mutex);
	if (!shared->surveyed)
		shared->doubt_below = Max(shared->doubt_below, next_xid);
	shared->surveyed = true;
	advance(&shared->point, &point);
	if (shared->doubt_below <= xmin)
		shared->doubt_below = 0;
	SpinLockRelease(&shared->mutex);
	return point;
}

bool
sync_commit_last(SyncShared *shared, CommitPoint *point)
{
	bool certain;

	SpinLockAcquire(&shared->mutex);
	*point = shared->point;
	certain = is_certain(shared);
	SpinLockRelease(&shared->mutex);
	return certain;
}

void
sync_quiet_begin(SyncShared *shared, XLogRecPtr last_commit, int64 time)
{
	SpinLockAcquire(&shared->mutex);
	if (shared->quiet_since == 0 && is_certain(shared) &&
		shared->point.lsn == last_commit)
		shared->quiet_since = time;
	SpinLockRelease(&shared->mutex);
}

bool
sync_quiet_since(SyncShared *shared, int64 time)
{
	bool quiet;

	SpinLockAcquire(&shared->mutex);
	quiet = shared->quiet_since != 0 && shared->quiet_since <= time;
	SpinLockRelease(&shared->mutex);
	return quiet;
}
