/*-------------------------------------------------------------------------
 *
 * log.h
 *	  Reading the delta and the tombstones.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_LOG_H
#define SYNC_EXT_SYNC_LOG_H

#include "sync/access/probe.h"
#include "sync/horizon.h"

typedef struct LogEntry
{
	LogPosition position;
	LogOp op;
	int64 version;          /* that the change made */
	int64 changed;          /* likewise its _lastChangedAt */
	TimestampTz expires_at; /* of a delete's tombstone */
	int64 client;           /* which pushed it, or 0 */
	Datum side_effects;     /* see sync_client_side_effects(); or 0 */
	ItemPointer tid;        /* where the new row was put: only a hint; or NULL */
	bool draft;             /* the image never left its own transaction */
	SyncRow image;          /* the row before an update or delete; else just the key */
} LogEntry;

static inline bool
sync_entry_has_image(const LogEntry *entry)
{
	return entry->op == OP_UPDATE || entry->op == OP_DELETE;
}

/* The metadata of the tombstone that tells of a delete, or of a row's leaving a view. */
extern SyncMeta sync_entry_tombstone_meta(const SyncTable *table, const LogEntry *entry);

/* The entry points into the probe's slot. */
extern bool sync_log_next(Probe *probe, const SyncSide *side, ScanDirection direction,
						  LogEntry *entry);

/* A key's entries but for OP_INSERT, newest first, in a range of xids. */
#define LAST_XID PG_UINT64_MAX
extern Probe *sync_history_open(const SyncTable *table);
extern void sync_history_start(Probe *probe, const SyncTable *table, const SyncKey *key,
							   uint64 first_xid, uint64 last_xid, Snapshot snapshot);
extern bool sync_history_next(Probe *probe, const SyncTable *table, const SyncKey *key,
							  LogEntry *entry);

extern Probe *sync_tombstones_open(const SyncTable *table, LOCKMODE lockmode);

/* The changes that one horizon sees and another does not, in the delta's order. */
typedef struct LogWindow
{
	const SyncTable *table;
	const Horizon *from;
	const Horizon *to;
	const Datum *tenant; /* only this one's; or NULL */
	Snapshot snapshot;

	bool with_leaves; /* OP_LEAVE too, though no tenant is given? */
	LogPosition next; /* go on from this xid, after this time */

	/* Private */
	Probe *probe;
	bool in_run;
} LogWindow;

extern bool sync_window_next(LogWindow *window, LogEntry *entry);
extern void sync_window_skip(LogWindow *window,
							 uint64 xid); /* go on after that transaction */
extern void sync_window_close(LogWindow *window);

/* Would walking the window, from its start, meet this entry? */
extern bool sync_window_holds(const LogWindow *window, const LogEntry *entry);

extern bool sync_log_has_changes(const SyncTable *table, const Horizon *from,
								 const Horizon *to, Snapshot snapshot);

/* Does "there" see changes that have yet to commit "here", as a later horizon may? */
extern bool sync_log_is_behind(const SyncTable *table, const Horizon *here,
							   const Horizon *there);

/* The last change of a transaction, up to a time; xid 0 if it has none. */
extern LogPosition sync_log_last_of(const SyncTable *table, uint64 xid, TimestampTz up_to,
									Snapshot snapshot);

#endif /* SYNC_EXT_SYNC_LOG_H */
