/*-------------------------------------------------------------------------
 *
 * install.h
 *	  Putting the metadata columns and the triggers on a table, and taking them off.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_INSTALL_H
#define SYNC_EXT_SYNC_INSTALL_H

#include "sync/table/settings.h"

/* The table must be locked, and not open, in all of these. */

extern bool sync_columns_any(Oid relid);
extern void sync_columns_add(Oid relid);
extern void sync_columns_drop(Oid relid);

/*
 * Give a table and its partitions the triggers that they lack, and store the
 * settings.  Returns true if any was missing or was not firing.
 */
extern bool sync_triggers_install(Oid relid, const SyncSettings *settings);

extern void sync_triggers_store(Oid relid, const SyncSettings *settings);

/* For a partition, and those under it.  It has its parent's row triggers already. */
extern void sync_triggers_add_to_partition(Oid relid);

/* Have the enabled ones fire for replication too, which ENABLE TRIGGER undoes. */
extern void sync_triggers_fire_always(Oid relid);

extern void sync_triggers_remove(Oid relid);

#endif /* SYNC_EXT_SYNC_INSTALL_H */
