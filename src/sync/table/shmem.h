/*-------------------------------------------------------------------------
 *
 * shmem.h
 *	  What backends share about a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SHMEM_H
#define SYNC_EXT_SYNC_SHMEM_H

#include "access/xlogdefs.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "sync/horizon.h"

typedef enum SyncCounter
{
	COUNT_BASE_SYNCS,
	COUNT_DELTA_SYNCS,
	COUNT_SYNC_USECS,
	COUNT_SYNC_ERRORS,
	COUNT_CONFLICTS,
	COUNT_CONFLICTS_REJECTED
} SyncCounter;

#define NUM_SYNC_COUNTERS (COUNT_CONFLICTS_REJECTED + 1)

/* Every committed change to the table has an xid below xmax, and a commit up to lsn. */
typedef struct CommitPoint
{
	uint64 xmax;
	XLogRecPtr lsn;
} CommitPoint;

typedef struct SyncShared
{
	slock_t mutex;      /* protects the next five fields */
	CommitPoint point;  /* the latest that we have been told of */
	int committing;     /* writers between pre-commit and the update of point */
	bool surveyed;      /* have commits from before this area existed been counted? */
	uint64 doubt_below; /* xids below this may commit without telling us */
	int64 quiet_since; /* a time that sync.query() gave out since the last commit; or 0 */

	LogPosition purge_from; /* where this pass goes on; under sync_state_lock() */

	pg_atomic_uint32 deleting;  /* transactions that have begun a delete */
	pg_atomic_uint64 burials;   /* rises whenever tombstones have been written */
	pg_atomic_uint64 purged_at; /* a TimestampTz, or 0 */
	pg_atomic_uint64 counters[NUM_SYNC_COUNTERS];
} SyncShared;

extern SyncShared *sync_shared(Oid relid);

static inline void
sync_count(SyncShared *shared, SyncCounter counter, int64 amount)
{
	pg_atomic_fetch_add_u64(&shared->counters[counter], amount);
}

static inline void
sync_count_conflict(SyncShared *shared, bool rejected)
{
	sync_count(shared, COUNT_CONFLICTS, 1);
	if (rejected)
		sync_count(shared, COUNT_CONFLICTS_REJECTED, 1);
}

/* A writer calls these around its commit.  The point is NULL if that failed. */
extern void sync_commit_begin(SyncShared *shared);
extern void sync_commit_end(SyncShared *shared, const CommitPoint *point);
extern void sync_commit_prepare(SyncShared *shared, uint64 xid);

/*
 * On a primary, a point that covers the table's changes in a snapshot that was
 * taken earlier, and that had these bounds.
 */
extern CommitPoint sync_commit_point(SyncShared *shared, uint64 xmin, uint64 xmax);

/* The last commit's point.  Returns false if that is not certain. */
extern bool sync_commit_last(SyncShared *shared, CommitPoint *point);

/* Note a time that covers that commit, if it is still the last. */
extern void sync_quiet_begin(SyncShared *shared, XLogRecPtr last_commit, int64 time);

/* Is that time, or any later one, known to cover every commit? */
extern bool sync_quiet_since(SyncShared *shared, int64 time);

#endif /* SYNC_EXT_SYNC_SHMEM_H */
