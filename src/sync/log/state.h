/*-------------------------------------------------------------------------
 *
 * state.h
 *	  What voids a table's cursors: resets, and how far purging has gone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_STATE_H
#define SYNC_EXT_SYNC_STATE_H

#include "sync/log/losses.h"
#include "sync/table/settings.h"

typedef struct LogState
{
	int64 serial; /* rises with each write; 0 if there has been none */
	int64 epoch;  /* random, and new at each reset */

	/* A mark is good if it sees this transaction, and is not from before this time. */
	uint64 reset_xid;
	int64 enabled_ms;

	TimestampTz reset_at;
	char *reset_reason; /* or NULL */

	Losses losses;
	int64 purged_rows;
} LogState;

/* The state is kept under the OID of the delta. */
extern LogState sync_state_read(Oid delta, Snapshot snapshot);

/* To write, lock (until the transaction ends) and read with SnapshotSelf. */
extern void sync_state_lock(Oid delta);
extern void sync_state_write(Oid delta, const LogState *state);
extern void sync_state_remove(Oid delta);

/* Make every client's next sync start over. */
extern void sync_reset_clients(Oid relid, const SyncSettings *settings,
							   const char *reason);

/* The same for a table being enabled, whose first mark has that time. */
extern void sync_state_begin(Oid relid, const SyncSettings *settings, int64 mark_ms);

#endif /* SYNC_EXT_SYNC_STATE_H */
