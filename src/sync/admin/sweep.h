/*-------------------------------------------------------------------------
 *
 * sweep.h
 *	  Dealing with rows that have _deleted set, or metadata that is null.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SWEEP_H
#define SYNC_EXT_SYNC_SWEEP_H

#include "sync/table/table.h"

/* In a table or new partition that came with metadata: make tombstones, fill nulls. */
extern void sync_adopt_rows(SyncTable *table, Oid relid);

/* For a table that is to keep its tombstones in the table no longer. */
extern void sync_remove_tombstones(Oid relid);

#endif /* SYNC_EXT_SYNC_SWEEP_H */
