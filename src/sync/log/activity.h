/*-------------------------------------------------------------------------
 *
 * activity.h
 *	  What the current transaction has done to a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_ACTIVITY_H
#define SYNC_EXT_SYNC_ACTIVITY_H

#include "sync/table/table.h"

typedef struct TableActivity
{
	Oid relid;
	SyncShared *shared;
	bool changed;    /* has it logged a change, or a reset? */
	uint64 nentries; /* that it has logged */
	bool committing; /* is it counted in shared->committing? */
	bool deleting;   /* likewise in shared->deleting */

	bool inserted;       /* has it begun to insert, or to change a key? */
	uint64 burials_seen; /* shared->burials, from before its first insert */
	bool followed;       /* could a later BEFORE trigger change a row that it stamped? */

	/* See sync_activity_propose(). */
	SyncMeta proposed;
	CommandId proposed_by;
	SyncKey *proposed_key; /* in key_context; NULL if it was not yet known */
	MemoryContext key_context;

	/* The rows that it wrote before this command were seen by a sync. */
	CommandId synced_at;
} TableActivity;

extern TableActivity *sync_activity(Oid relid);
extern TableActivity *sync_activity_if_any(Oid relid);

extern void sync_activity_delete(TableActivity *activity);

/*
 * The metadata that we give a new key comes back to us in the same statement: as
 * EXCLUDED in an upsert, and in a row that moves to another partition.  To know it
 * again, remember the last.  The second call returns version 0 for any other row.
 */
extern void sync_activity_propose(TableActivity *activity, const SyncTable *table,
								  const SyncKey *key, const SyncMeta *meta);
extern SyncMeta sync_activity_proposal(const TableActivity *activity,
									   const SyncTable *table, const SyncRow *row);

/* Have long polls and listeners told of a change, once it commits. */
extern void sync_activity_change(TableActivity *activity, const SyncSettings *settings);

extern char *sync_channel_name(const SyncSettings *settings);

#endif /* SYNC_EXT_SYNC_ACTIVITY_H */
