/*-------------------------------------------------------------------------
 *
 * restore.h
 *	  Taking up a versioned table whose triggers a dump has created.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_RESTORE_H
#define SYNC_EXT_SYNC_RESTORE_H

/* Our triggers are created by others when a table is restored, or copied by a dump. */
extern void sync_restore_trigger(Oid relid, const char *name);

#endif /* SYNC_EXT_SYNC_RESTORE_H */
