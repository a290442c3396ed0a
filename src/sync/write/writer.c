/*-------------------------------------------------------------------------
 *
 * writer.c
 *	  What the triggers keep open while a statement writes to a versioned table.
 *
 * Entries are queued, and written in batches and at the end of the statement.  A
 * row must be written in the subtransaction that made the change, so each has its
 * own writer, which dies with it.  A nested statement in the same subtransaction
 * shares the writer and closes it; the outer one then opens another.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/xid8.h"

#include "common/guc.h"
#include "sync/log/runs.h"
#include "sync/table/layout.h"
#include "sync/table/row.h"
#include "sync/write/client.h"
#include "sync/write/writer.h"

/* A statement looks for the highest tombstone after this many new keys. */
#define KEYS_BEFORE_CEILING 16

static void close_writer(void *item);

static ScopedList writers = {close_writer};

static Writer *
find_writer(Oid relid)
{
	SubTransactionId subxid = GetCurrentSubTransactionId();
	ListCell *cell;

	foreach(cell, writers.items)
	{
		Writer *writer = lfirst(cell);

		if (writer->table->relid == relid && writer->scope.subxid == subxid)
			return writer;
	}
	return NULL;
}

void
sync_writer_flush_tombstones(Writer *writer)
{
	if (writer->new_tombstones == NULL || writer->new_tombstones->nrows == 0)
		return;
	sync_appender_flush(writer->new_tombstones);
	pg_atomic_fetch_add_u64(&writer->table->shared->burials, 1);
}

static void
close_writer(void *item)
{
	Writer *writer = item;
	ResourceOwner old_owner = CurrentResourceOwner;
	MemoryContext old_context = MemoryContextSwitchTo(writer->context);

	CurrentResourceOwner = writer->scope.owner;
	writer->users++;
	sync_writer_settle(writer);
	sync_writer_flush_tombstones(writer);

	sync_appender_close(writer->delta);
	sync_appender_close(writer->new_tombstones);
	sync_probe_close(writer->tombstones);
	sync_probe_close(writer->history);
	sync_finder_close(writer->finder);
	sync_silent_close(writer->silent);

	CurrentResourceOwner = old_owner;
	MemoryContextSwitchTo(old_context);
	sync_scoped_remove(&writers, &writer->scope);
	MemoryContextDelete(writer->context);
}

static Writer *
open_writer(Oid relid)
{
	SyncTable *table = sync_table_open(relid);
	TableActivity *activity = sync_activity(relid);
	MemoryContext context = AllocSetContextCreate(
		CurTransactionContext, "sync_ext writer", ALLOCSET_DEFAULT_SIZES);
	Writer *writer = MemoryContextAllocZero(context, sizeof(Writer));

	writer->table = table;
	writer->activity = activity;
	writer->context = context;

	/* The last callback runs first: ours must log before sync_activity()'s commits. */
	sync_scoped_add(&writers, &writer->scope);
	return writer;
}

/*
 * The writer's table may be another, older or newer, than the caller's.  They
 * agree on the columns, which cannot change while a statement uses the table.
 */
Writer *
sync_writer_enter(SyncTable *table, ResourceOwner *saved)
{
	Writer *writer = find_writer(table->relid);

	if (writer != NULL && writer->table != table && writer->users == 0)
	{
		close_writer(writer);
		writer = NULL;
	}
	if (writer == NULL)
		writer = open_writer(table->relid);

	writer->users++;
	*saved = CurrentResourceOwner;
	CurrentResourceOwner = writer->scope.owner;
	return writer;
}

void
sync_writer_leave(Writer *writer, ResourceOwner saved)
{
	CurrentResourceOwner = saved;
	writer->users--;
}

void
sync_writer_finish(Oid relid)
{
	Writer *writer = find_writer(relid);

	if (writer != NULL && writer->users == 0)
		close_writer(writer);
}

bool
sync_writer_is_open(Oid relid)
{
	ListCell *cell;

	foreach(cell, writers.items)
	{
		if (((Writer *) lfirst(cell))->table->relid == relid)
			return true;
	}
	return false;
}

RowFinder *
sync_writer_finder(Writer *writer)
{
	if (writer->finder == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(writer->context);

		writer->finder = sync_finder_open(writer->table, RowExclusiveLock);
		MemoryContextSwitchTo(old_context);
	}
	return writer->finder;
}

Probe *
sync_writer_history(Writer *writer)
{
	if (writer->history == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(writer->context);

		writer->history = sync_history_open(writer->table);
		MemoryContextSwitchTo(old_context);
	}
	return writer->history;
}

SilentWriter *
sync_writer_silent(Writer *writer, Relation leaf)
{
	if (writer->silent == NULL || sync_silent_relation(writer->silent) != leaf)
	{
		MemoryContext old_context = MemoryContextSwitchTo(writer->context);

		sync_silent_close(writer->silent);
		writer->silent = sync_silent_open(RelationGetRelid(leaf));
		MemoryContextSwitchTo(old_context);
	}
	return writer->silent;
}

static void
find_ceiling(Writer *writer)
{
	const SyncTable *table = writer->table;
	MemoryContext old_context = MemoryContextSwitchTo(writer->context);
	Probe *probe = sync_probe_open(table->tombstones.relid, table->tombstones.by_key,
								   AccessShareLock, 0);
	SnapshotData dirty;
	LogEntry highest;

	InitDirtySnapshot(dirty);
	sync_probe_start(probe, &dirty);
	if (sync_log_next(probe, &table->tombstones, BackwardScanDirection, &highest))
	{
		SyncKey key;

		sync_row_key(table, &highest.image, &key);
		writer->ceiling = sync_key_copy(table, &key);
	}
	sync_probe_close(probe);
	MemoryContextSwitchTo(old_context);
}

/*
 * Bulk inserts mostly bring keys above all that were ever deleted.  The highest
 * tombstone is good as a bound for as long as nobody writes another.
 */
bool
sync_writer_may_have_tombstone(Writer *writer, const SyncKey *key)
{
	uint64 burials;

	if (++writer->new_keys < KEYS_BEFORE_CEILING)
		return true;

	sync_writer_flush_tombstones(writer);
	burials = pg_atomic_read_u64(&writer->table->shared->burials);
	if (writer->new_keys == KEYS_BEFORE_CEILING)
	{
		writer->ceiling_burials = burials;
		find_ceiling(writer);
	}
	return burials != writer->ceiling_burials ||
		   (writer->ceiling != NULL &&
			sync_keys_compare(writer->table, key, writer->ceiling) <= 0);
}

Probe *
sync_writer_tombstones(Writer *writer, const SyncKey *key, Snapshot snapshot)
{
	sync_writer_flush_tombstones(writer);
	if (writer->tombstones == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(writer->context);

		writer->tombstones = sync_tombstones_open(writer->table, RowExclusiveLock);
		MemoryContextSwitchTo(old_context);
	}
	sync_probe_where_key(writer->tombstones, writer->table, key);
	sync_probe_start(writer->tombstones, snapshot);
	return writer->tombstones;
}

static Appender *
open_appender(Writer *writer, const SyncSide *side)
{
	MemoryContext old_context = MemoryContextSwitchTo(writer->context);
	Appender *appender = sync_appender_open(side->relid);

	MemoryContextSwitchTo(old_context);
	return appender;
}

static void
copy_field(Appender *appender, int offset, const SyncRow *row, int column)
{
	appender->values[offset] = SyncRowValue(row, column);
	appender->isnull[offset] = SyncRowIsNull(row, column);
}

static void
set_entry(Appender *appender, const SyncTable *table, const SyncSide *side,
		  const LogEntry *entry, const SyncRow *tenant_row)
{
	sync_appender_set(
		appender, LOG_XID,
		FullTransactionIdGetDatum(FullTransactionIdFromU64(entry->position.xid)));
	sync_appender_set(appender, LOG_AT, TimestampTzGetDatum(entry->position.at));
	sync_appender_set(appender, LOG_VERSION, Int64GetDatum(entry->version));
	sync_appender_set(appender, LOG_CHANGED, Int64GetDatum(entry->changed));
	sync_appender_set(appender, LOG_OP, CharGetDatum((char) entry->op));
	sync_appender_set(appender, LOG_DRAFT, BoolGetDatum(entry->draft));
	if (entry->op == OP_DELETE)
		sync_appender_set(appender, LOG_EXPIRES_AT,
						  TimestampTzGetDatum(entry->expires_at));
	if (entry->tid != NULL)
		sync_appender_set(appender, LOG_TID, PointerGetDatum(entry->tid));
	if (entry->side_effects != 0)
		sync_appender_set(appender, LOG_SIDE_EFFECTS, entry->side_effects);
	if (side->tenant >= 0)
		copy_field(appender, side->tenant, tenant_row, table->tenant);

	if (sync_entry_has_image(entry))
	{
		for (int i = 0; i < SyncAllColumns(table); i++)
			copy_field(appender, side->map[i], &entry->image, i);
	}
	else
	{
		for (int i = 0; i < table->nkeys; i++)
			copy_field(appender, side->map[table->keys[i]], &entry->image,
					   table->keys[i]);
	}
}

/* The author is the role of the session, not that of a function or a cascade. */
static void
set_author(Writer *writer, Appender *appender)
{
	if (writer->roleid != GetOuterUserId())
	{
		MemoryContext old_context = MemoryContextSwitchTo(writer->context);

		writer->role_name =
			CStringGetTextDatum(GetUserNameFromId(GetOuterUserId(), false));
		writer->roleid = GetOuterUserId();
		MemoryContextSwitchTo(old_context);
	}
	sync_appender_set(appender, LOG_ROLE, writer->role_name);
	if (sync_ext_actor[0] != '\0')
		sync_appender_set(appender, LOG_ACTOR, CStringGetTextDatum(sync_ext_actor));
	if (sync_current_client != 0)
		sync_appender_set(appender, LOG_CLIENT, Int64GetDatum(sync_current_client));
}

static LogPosition
next_position(void)
{
	static LogPosition last;
	uint64 xid = U64FromFullTransactionId(GetTopFullTransactionId());
	TimestampTz now = GetCurrentTimestamp();

	last = (LogPosition){xid, xid == last.xid ? Max(now, last.at + 1) : now};
	return last;
}

void
sync_writer_log(Writer *writer, LogEntry *entry, const SyncRow *tenant_row)
{
	SyncTable *table = writer->table;

	if (writer->delta == NULL)
	{
		(void) sync_run_current(table);
		writer->delta = open_appender(writer, &table->delta);
		sync_activity_change(writer->activity, &table->settings);
	}

	writer->activity->nentries++;
	entry->position = next_position();
	set_entry(writer->delta, table, &table->delta, entry, tenant_row);
	set_author(writer, writer->delta);
	if (sync_appender_add(writer->delta, entry->op != OP_INSERT))
		sync_appender_flush(writer->delta);
}

void
sync_writer_bury(Writer *writer, const LogEntry *entry)
{
	SyncTable *table = writer->table;

	if (writer->new_tombstones == NULL)
		writer->new_tombstones = open_appender(writer, &table->tombstones);

	set_entry(writer->new_tombstones, table, &table->tombstones, entry, &entry->image);
	if (sync_appender_add(writer->new_tombstones, true))
		sync_writer_flush_tombstones(writer);
}

void
sync_writer_settle(Writer *writer)
{
	SyncTable *table = writer->table;
	Relation leaf;
	TupleTableSlot *slot;
	SyncRow row;
	SyncKey key;

	if (!OidIsValid(writer->displaced_from))
		return;

	leaf = table_open(writer->displaced_from, NoLock);
	writer->displaced_from = InvalidOid;

	/* We deleted it, so it cannot have been vacuumed away. */
	slot = table_slot_create(leaf, NULL);
	if (!table_tuple_fetch_row_version(leaf, &writer->displaced, SnapshotAny, slot))
		elog(ERROR, "could not fetch displaced tombstone");
	row = sync_slot_row(slot, sync_table_map(table, leaf));
	sync_row_key(table, &row, &key);

	if (!sync_finder_find(sync_writer_finder(writer), &key, SnapshotSelf))
		sync_silent_insert(sync_writer_silent(writer, leaf), slot->tts_values,
						   slot->tts_isnull);

	ExecDropSingleTupleTableSlot(slot);
	table_close(leaf, NoLock);
}
