/*-------------------------------------------------------------------------
 *
 * probe.h
 *	  An index scan that is opened once and aimed many times.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_PROBE_H
#define SYNC_EXT_SYNC_PROBE_H

#include "access/genam.h"
#include "access/sdir.h"
#include "access/skey.h"
#include "storage/lockdefs.h"

#include "sync/table/table.h"

typedef struct Probe
{
	Relation heap;
	Relation index;
	TupleTableSlot *slot; /* the row last found */
	IndexScanDesc scan;
	BlockNumber nblocks; /* of the heap; 0 until sync_probe_fetch() needs it */
	MemoryContext context;
	int nkeys;
	ScanKeyData keys[FLEXIBLE_ARRAY_MEMBER];
} Probe;

/* The locks are kept to the end of the transaction. */
extern Probe *sync_probe_open(Oid heap, Oid index, LOCKMODE lockmode, int nkeys);
extern void sync_probe_close(Probe *probe); /* accepts NULL */

/* Set one scan key; or the first ones, to a row's key. */
extern void sync_probe_where(Probe *probe, int keyno, AttrNumber attnum,
							 StrategyNumber strategy, RegProcedure function, Datum value);
extern void sync_probe_where_equal(Probe *probe, int keyno, const SyncColumn *column,
								   Datum value);
extern void sync_probe_where_key(Probe *probe, const SyncTable *table,
								 const SyncKey *key);

/* Set one scan key to "after this key", whose columns start at keyno too. */
extern void sync_probe_where_after(Probe *probe, int keyno, const SyncTable *table,
								   const SyncKey *key);

extern void sync_probe_start(Probe *probe, Snapshot snapshot);
extern bool sync_probe_next(Probe *probe, ScanDirection direction);

/* Get the row at a place instead, which may be any at all. */
extern bool sync_probe_fetch(Probe *probe, ItemPointer tid, Snapshot snapshot);

/* One of the extension's own tables, by the index that is named after it. */
extern Probe *sync_probe_own_table(const char *name, LOCKMODE lockmode);

/* Delete the row last found, with no triggers.  False if another got there first. */
extern bool sync_probe_delete(Probe *probe, bool wait);

/* The same, waiting, from a trigger of a statement whose scan may yet reach the row. */
extern bool sync_probe_displace(Probe *probe);

/* The rows of a locked heap, counted no further than the limit. */
extern int64 sync_count_rows(Oid relid, Snapshot snapshot, int64 limit);

#endif /* SYNC_EXT_SYNC_PROBE_H */
