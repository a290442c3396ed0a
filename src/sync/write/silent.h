/*-------------------------------------------------------------------------
 *
 * silent.h
 *	  Writing to a versioned table without firing its triggers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SILENT_H
#define SYNC_EXT_SYNC_SILENT_H

#include "sync/table/table.h"

typedef struct SilentWriter SilentWriter;

/* Of a plain table or a leaf partition that the caller has locked. */
extern SilentWriter *sync_silent_open(Oid relid);
extern void sync_silent_close(SilentWriter *writer); /* accepts NULL */
extern Relation sync_silent_relation(const SilentWriter *writer);

/* A copy of a row that is about to be written, with its generated columns. */
extern SyncRow sync_silent_generate(SilentWriter *writer, const SyncRow *row);

extern void sync_silent_insert(SilentWriter *writer, const Datum *values,
							   const bool *isnull);
extern void sync_silent_update(SilentWriter *writer, TupleTableSlot *old_row,
							   const Datum *values, const bool *isnull);

#endif /* SYNC_EXT_SYNC_SILENT_H */
