/*-------------------------------------------------------------------------
 *
 * apply.h
 *	  Writing an edit, with an ordinary statement under the caller's rights.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_APPLY_H
#define SYNC_EXT_SYNC_APPLY_H

#include "sync/mutate/edit.h"

extern bool sync_apply_sets_defaults(const SyncView *view, const Edit *edit);

typedef struct Written
{
	char *item;            /* NULL if no row was written */
	Bitmapset *overridden; /* the edit's fields that a trigger gave another value */
} Written;

/* These run as the caller.  An insert does nothing if its key is taken. */
extern Written sync_apply_insert(const SyncView *view, const Edit *edit, bool by_client);
extern Written sync_apply_update(const SyncView *view, const Edit *edit,
								 const SyncRow *stored, bool by_client);
extern Written sync_apply_delete(const SyncView *view, const SyncRow *stored);

#endif /* SYNC_EXT_SYNC_APPLY_H */
