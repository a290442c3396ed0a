/*-------------------------------------------------------------------------
 *
 * finder.h
 *	  Finding a versioned table's row by its key, with no plan.
 *
 * A finder applies no privileges or policies; see view.h for those.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_FINDER_H
#define SYNC_EXT_SYNC_FINDER_H

#include "sync/access/probe.h"

typedef struct RowFinder
{
	SyncTable *table;
	Probe *probe; /* of the partition last searched; its slot holds the row */
	SyncRow row;  /* the row last found */

	LOCKMODE lockmode;
	Relation root;
	List *probes; /* one for each partition met */
	MemoryContext context;
} RowFinder;

extern RowFinder *sync_finder_open(SyncTable *table, LOCKMODE lockmode);
extern void sync_finder_close(RowFinder *finder); /* accepts NULL */

extern bool sync_finder_find(RowFinder *finder, const SyncKey *key, Snapshot snapshot);

/* Look only where the row was last seen, which may be NULL or wrong. */
extern bool sync_finder_fetch(RowFinder *finder, const SyncKey *key, ItemPointer place,
							  Snapshot snapshot);

/* Further versions of the row, for a snapshot that sees more than one. */
extern bool sync_finder_next(RowFinder *finder);

/* Like sync_finder_find(), but a tombstone in the table does not count. */
extern bool sync_finder_find_live(RowFinder *finder, const SyncKey *key,
								  Snapshot snapshot);

extern HeapTupleHeader sync_finder_header(RowFinder *finder);

#endif /* SYNC_EXT_SYNC_FINDER_H */
