/*-------------------------------------------------------------------------
 *
 * finishing.h
 *	  The query whose AFTER triggers are firing.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_FINISHING_H
#define SYNC_EXT_SYNC_FINISHING_H

#include "sync/table/table.h"

extern void sync_finishing_install_hooks(void);

/*
 * False if the triggers are those of COPY or logical replication, which run none, or
 * of a query that was already finishing when it loaded the library.
 */
extern bool sync_finishing_is_query(void);

/* Does its RETURNING list have the table's _version, alone or in a whole row? */
extern bool sync_finishing_returns_version(const SyncTable *table);

#endif /* SYNC_EXT_SYNC_FINISHING_H */
