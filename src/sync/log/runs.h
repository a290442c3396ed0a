/*-------------------------------------------------------------------------
 *
 * runs.h
 *	  Telling a server that was restarted from an older copy of it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_RUNS_H
#define SYNC_EXT_SYNC_RUNS_H

#include "access/xlogdefs.h"

#include "sync/table/table.h"

/*
 * The primary's current run; on a standby, the last that it has replayed.  Call
 * this before logging a change or giving out a cursor: the first call records it.
 */
extern TimestampTz sync_run_current(SyncTable *table);

/* Did that run get as far as that place, in this server's history? */
extern bool sync_run_reached(SyncTable *table, TimestampTz run, XLogRecPtr lsn);

#endif /* SYNC_EXT_SYNC_RUNS_H */
