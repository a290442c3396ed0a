/*-------------------------------------------------------------------------
 *
 * appender.h
 *	  Adding rows to our own tables, in batches and below the executor.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_APPENDER_H
#define SYNC_EXT_SYNC_APPENDER_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#define APPENDER_BATCH_ROWS 256

typedef struct Appender
{
	Relation rel;
	Datum *values; /* the next row; all null to begin with */
	bool *isnull;
	int options; /* for table_tuple_insert() */

	int nindexes;
	Relation *indexes;
	MemoryContext context;
	int nrows; /* not yet flushed */
	Size nbytes;
	int nslots;
	TupleTableSlot *slots[APPENDER_BATCH_ROWS];
	bool in_partial_indexes[APPENDER_BATCH_ROWS];
} Appender;

extern Appender *sync_appender_open(Oid relid);
extern void sync_appender_close(Appender *appender); /* flushes; accepts NULL */

/* For a single row that is to stand whatever becomes of this transaction. */
extern Appender *sync_appender_open_frozen(Oid relid);

static inline void
sync_appender_set(Appender *appender, int offset, Datum value)
{
	appender->values[offset] = value;
	appender->isnull[offset] = false;
}

/* Queue the row that was set.  Returns true if it is time to flush. */
extern bool sync_appender_add(Appender *appender, bool in_partial_indexes);
extern void sync_appender_flush(Appender *appender);

#endif /* SYNC_EXT_SYNC_APPENDER_H */
