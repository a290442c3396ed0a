/*-------------------------------------------------------------------------
 *
 * writer.h
 *	  What the triggers keep open while a statement writes to a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_WRITER_H
#define SYNC_EXT_SYNC_WRITER_H

#include "utils/resowner.h"

#include "sync/access/appender.h"
#include "sync/access/finder.h"
#include "sync/log/activity.h"
#include "sync/log/log.h"
#include "sync/write/scoped.h"
#include "sync/write/silent.h"

typedef struct Writer
{
	Scope scope;
	SyncTable *table;
	TableActivity *activity;

	/* A tombstone that was taken out of the table, for a row that may never come. */
	Oid displaced_from;
	ItemPointerData displaced;

	/* See sync_writer_may_have_tombstone(). */
	int64 new_keys;
	uint64 ceiling_burials;
	SyncKey *ceiling; /* NULL if there are no tombstones */

	MemoryContext context;
	int users; /* triggers that are using it now */

	/* These are opened on first use. */
	Appender *delta;
	Appender *new_tombstones;
	Probe *tombstones;
	Probe *history;
	RowFinder *finder;
	SilentWriter *silent;
	Oid roleid;
	Datum role_name;
} Writer;

/* Use a writer only between these calls, which switch the resource owner. */
extern Writer *sync_writer_enter(SyncTable *table, ResourceOwner *saved);
extern void sync_writer_leave(Writer *writer, ResourceOwner saved);

/* Write out what this subtransaction has queued for the table, and close. */
extern void sync_writer_finish(Oid relid);

extern bool sync_writer_is_open(Oid relid);

extern RowFinder *sync_writer_finder(Writer *writer);
extern Probe *sync_writer_history(Writer *writer); /* without what is queued */
extern SilentWriter *sync_writer_silent(Writer *writer, Relation leaf);

/* A quick test for a new key, which errs only toward true. */
extern bool sync_writer_may_have_tombstone(Writer *writer, const SyncKey *key);

/* Start a scan of the key's tombstones, those that are queued included. */
extern Probe *sync_writer_tombstones(Writer *writer, const SyncKey *key,
									 Snapshot snapshot);

/*
 * Queue an entry for the delta; this sets its position and client.  The tenant is
 * taken from tenant_row.  An entry without an image still needs a row, for its key.
 */
extern void sync_writer_log(Writer *writer, LogEntry *entry, const SyncRow *tenant_row);

/* Queue a copy of a delete's entry for the tombstones. */
extern void sync_writer_bury(Writer *writer, const LogEntry *entry);
extern void sync_writer_flush_tombstones(Writer *writer);

/* Put the displaced tombstone back, unless a row has taken its place. */
extern void sync_writer_settle(Writer *writer);

#endif /* SYNC_EXT_SYNC_WRITER_H */
