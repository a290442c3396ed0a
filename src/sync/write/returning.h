/*-------------------------------------------------------------------------
 *
 * returning.h
 *	  What the statement whose AFTER triggers are firing has already shown.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_RETURNING_H
#define SYNC_EXT_SYNC_RETURNING_H

#include "sync/table/table.h"

extern void sync_returning_install_hook(void);

/* Does its RETURNING list have the table's _version, alone or in a whole row? */
extern bool sync_returning_shows_version(const SyncTable *table);

#endif /* SYNC_EXT_SYNC_RETURNING_H */
