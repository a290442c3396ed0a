/*-------------------------------------------------------------------------
 *
 * capture.c
 *	  Recording a change, after it is written.
 *
 * AFTER triggers run late and, when statements nest, out of order.  So nothing here
 * assumes that the row is still as the trigger shows it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/clock.h"
#include "sync/table/row.h"
#include "sync/table/triggers.h"
#include "sync/write/capture.h"
#include "sync/write/client.h"
#include "sync/write/finishing.h"
#include "sync/write/outbox.h"
#include "sync/write/stamp.h"

/* Was this row version hidden from everyone, even from this transaction's syncs? */
static bool
is_draft(const Writer *writer, const WrittenRow *written)
{
	HeapTupleHeader header = ExecFetchSlotHeapTuple(written->slot, false, NULL)->t_data;

	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		   HeapTupleHeaderGetCmin(header) >= writer->activity->synced_at;
}

/*
 * Remove the key's tombstones below a version, and return the highest version
 * among them all.  One that we fail to remove is being purged.
 */
static int64
remove_tombstones(Writer *writer, const SyncKey *key, int64 below)
{
	Probe *probe = sync_writer_tombstones(writer, key, SnapshotSelf);
	LogEntry tombstone;
	int64 highest = 0;

	while (sync_log_next(probe, &writer->table->tombstones, ForwardScanDirection,
						 &tombstone))
	{
		highest = Max(highest, tombstone.version);
		if (tombstone.version < below)
			(void) sync_probe_delete(probe, false);
	}
	return highest;
}

static int
errhint_trigger_order(void)
{
	return errhint("Triggers fire in the order of their names. Give yours one that "
				   "starts with an ASCII letter.");
}

/* If the key came from a later trigger, a retry would fare no better. */
static void
report_wrong_version(const Writer *writer)
{
	if (writer->activity->followed)
		ereport(ERROR,
				(errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				 errmsg("cannot return the version of a re-created row of table \"%s\"",
						writer->table->name),
				 errdetail("A BEFORE trigger fires after the one that chooses it."),
				 errhint_trigger_order()));
	ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent delete")));
}

/*
 * The key is ours now.  Clear its tombstones, and if one came too late for the
 * BEFORE trigger, correct the row to go on from it.  RETURNING cannot be corrected.
 */
static void
succeed_tombstones(Writer *writer, const SyncKey *key, SyncMeta *meta)
{
	SyncTable *table = writer->table;
	RowFinder *finder;
	SyncMeta current;
	int64 highest;

	if (remove_tombstones(writer, key, 0) == 0)
		return;
	finder = sync_writer_finder(writer);
	if (!sync_finder_find_live(finder, key, SnapshotSelf))
		return;

	current = sync_row_meta(table, &finder->row);
	highest = remove_tombstones(writer, key, PG_INT64_MAX);
	if (current.version <= highest && !sync_is_replicating())
	{
		SyncRow corrected;

		if (sync_finishing_returns_version(table))
			report_wrong_version(writer);

		meta->version = current.version = highest + 1;
		corrected =
			sync_stamped_row(table, finder->probe->slot, finder->row.map, &current);
		sync_silent_update(sync_writer_silent(writer, finder->probe->heap),
						   finder->probe->slot, corrected.values, corrected.isnull);
	}
}

static LogEntry
deletion(const SyncTable *table, const SyncRow *image, const SyncMeta *meta)
{
	LogEntry entry = {.op = OP_DELETE,
					  .version = meta->version,
					  .changed = meta->changed,
					  .image = *image};

	entry.expires_at = meta->ttl != 0 ? sync_epoch_time(meta->ttl)
									  : GetCurrentTimestamp() + table->settings.base_ttl;
	return entry;
}

/* Log a row that another server sent with _deleted set. */
static void
capture_replicated_tombstone(Writer *writer, const WrittenRow *image, const SyncRow *row)
{
	SyncMeta meta = sync_row_meta(writer->table, row);
	LogEntry entry = deletion(writer->table, &image->row, &meta);

	entry.draft = is_draft(writer, image);
	sync_writer_log(writer, &entry, &image->row);
	sync_capture_tombstone(writer, row);
}

void
sync_capture_tombstone(Writer *writer, const SyncRow *row)
{
	SyncMeta meta = sync_row_meta(writer->table, row);
	LogEntry entry = deletion(writer->table, row, &meta);
	SyncKey key;

	sync_row_key(writer->table, row, &key);
	if (remove_tombstones(writer, &key, meta.version) < meta.version)
		sync_writer_bury(writer, &entry);
}

void
sync_capture_insert(Writer *writer, const WrittenRow *new_row)
{
	SyncTable *table = writer->table;
	SyncMeta meta = sync_row_meta(table, &new_row->row);
	LogEntry entry;
	SyncKey key;

	if (meta.deleted)
	{
		/* A publisher sends the delete first, and we have logged that. */
		sync_row_key(table, &new_row->row, &key);
		if (remove_tombstones(writer, &key, 0) < meta.version)
			capture_replicated_tombstone(writer, new_row, &new_row->row);
		return;
	}

	if (meta.version != 1 || sync_is_replicating() || writer->activity->followed ||
		pg_atomic_read_u64(&table->shared->burials) != writer->activity->burials_seen)
	{
		sync_row_key(table, &new_row->row, &key);
		succeed_tombstones(writer, &key, &meta);
	}

	entry = (LogEntry){
		.op = meta.version == 1 && sync_current_client == 0 ? OP_INSERT : OP_CREATE,
		.version = meta.version,
		.changed = meta.changed,
		.tid = &new_row->slot->tts_tid,
		.side_effects =
			PointerGetDatum(sync_client_side_effects(table, NULL, &new_row->row)),
		.image = new_row->row,
	};
	sync_writer_log(writer, &entry, &new_row->row);
	sync_outbox_publish(table, NULL, &new_row->row, &meta);
}

/*
 * Who may see a tombstone goes by its image, and a draft is hidden from all who
 * have a filter or policy.  So keep the row as this transaction found it.
 */
static void
bury_draft(Writer *writer, const LogEntry *draft, const SyncKey *key)
{
	LogEntry tombstone = *draft;
	Probe *history = sync_writer_history(writer);
	LogEntry earlier;

	sync_history_start(history, writer->table, key, draft->position.xid,
					   draft->position.xid, SnapshotSelf);
	while (tombstone.draft && sync_history_next(history, writer->table, key, &earlier))
	{
		if (sync_entry_has_image(&earlier) && !earlier.draft)
		{
			tombstone.image = earlier.image;
			tombstone.draft = false;
		}
	}
	sync_writer_bury(writer, &tombstone);
}

void
sync_capture_delete(Writer *writer, const WrittenRow *old_row)
{
	SyncTable *table = writer->table;
	SyncMeta stored = sync_row_meta(table, &old_row->row);
	TimestampTz now = GetCurrentTimestamp();
	LogEntry entry = {
		.op = OP_DELETE,
		.version = stored.version + 1,
		.changed = Max(sync_epoch_ms(now), stored.changed),
		.expires_at = now + table->settings.base_ttl,
		.draft = is_draft(writer, old_row),
		.image = old_row->row,
	};
	SyncKey key;

	sync_writer_log(writer, &entry, &old_row->row);
	sync_outbox_publish(table, &old_row->row, NULL, NULL);
	if (table->settings.base_ttl == 0)
		return;

	/* This statement, or one within it, may have used the key again already. */
	sync_row_key(table, &old_row->row, &key);
	if (writer->activity->inserted &&
		(sync_finder_find(sync_writer_finder(writer), &key, SnapshotSelf) ||
		 remove_tombstones(writer, &key, entry.version) > entry.version))
		return;

	if (entry.draft && stored.version > 1)
		bury_draft(writer, &entry, &key);
	else
		sync_writer_bury(writer, &entry);

	/*
	 * Another trigger may use the key in a subtransaction, which sees no queue of
	 * ours.
	 */
	if (old_row->leaf->trigdesc->numtriggers > NUM_SYNC_TRIGGERS)
		sync_writer_flush_tombstones(writer);

	if (table->settings.tombstones == TOMBSTONES_IN_TABLE)
	{
		SyncMeta meta = sync_entry_tombstone_meta(table, &entry);
		SyncRow row = sync_stamped_row(table, old_row->slot, old_row->row.map, &meta);

		sync_silent_insert(sync_writer_silent(writer, old_row->leaf), row.values,
						   row.isnull);
	}
}

void
sync_capture_update(Writer *writer, const WrittenRow *old_row, const WrittenRow *new_row)
{
	SyncTable *table = writer->table;
	SyncMeta meta = sync_row_meta(table, &new_row->row);
	LogEntry entry = {.op = OP_UPDATE,
					  .version = meta.version,
					  .changed = meta.changed,
					  .image = old_row->row};
	SyncKey key;

	sync_row_key(table, &old_row->row, &key);
	if (!sync_row_has_this_key(table, &new_row->row, &key))
	{
		sync_capture_delete(writer, old_row);
		sync_capture_insert(writer, new_row);
		return;
	}
	if (meta.deleted)
	{
		capture_replicated_tombstone(writer, old_row, &new_row->row);
		sync_outbox_publish(table, &old_row->row, NULL, NULL);
		return;
	}

	if (meta.version <= sync_row_number(table, &old_row->row, META_VERSION, 0) &&
		!sync_is_replicating())
		ereport(ERROR, (errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
						errmsg("update of table \"%s\" did not raise the row's version",
							   table->name),
						errdetail("The versioning trigger is off, or a later BEFORE "
								  "trigger undid its work."),
						errhint_trigger_order()));

	entry.draft = is_draft(writer, old_row);
	entry.tid = &new_row->slot->tts_tid;
	entry.side_effects =
		PointerGetDatum(sync_client_side_effects(table, &old_row->row, &new_row->row));
	sync_writer_log(writer, &entry, &new_row->row);
	sync_outbox_publish(table, &old_row->row, &new_row->row, &meta);

	if (table->tenant >= 0 &&
		!sync_fields_identical(table, table->tenant, &old_row->row, &new_row->row))
	{
		entry.op = OP_LEAVE;
		sync_writer_log(writer, &entry, &old_row->row);
	}
}
