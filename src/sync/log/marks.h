/*-------------------------------------------------------------------------
 *
 * marks.h
 *	  Turning a time into a horizon, for clients that hold only a number.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_MARKS_H
#define SYNC_EXT_SYNC_MARKS_H

#include "sync/log/state.h"
#include "sync/table/table.h"

typedef enum MarkVerdict
{
	MARK_FOUND,
	MARK_AHEAD, /* a standby has not yet replayed that far */
	MARK_NONE   /* the client must start over */
} MarkVerdict;

/*
 * On a primary, a time as near to now as can be, whose mark sees all that has
 * been committed to the table.  Given no table, the time of a new mark.
 */
extern int64 sync_marks_issue(const SyncTable *table);

/* The same, if shared memory alone shows that the client has missed nothing; else 0. */
extern int64 sync_marks_renew(const SyncTable *table, int64 last_sync);

/*
 * The latest time that is safe for a client who is served under this snapshot.
 * "issued" came from sync_marks_issue() before the snapshot; 0 on a standby.
 */
extern int64 sync_marks_started_at(const SyncTable *table, Snapshot snapshot,
								   const LogState *state, int64 issued);

extern MarkVerdict sync_marks_find(const SyncTable *table, const LogState *state,
								   int64 last_sync, Horizon *horizon);

/* Keep the newest mark fit for standbys, which can make none. */
extern void sync_marks_refresh(const SyncTable *table);

/* Remove some of the marks that no time from then on needs.  True if more remain. */
extern bool sync_marks_purge(int64 oldest_needed);

#endif /* SYNC_EXT_SYNC_MARKS_H */
