/*-------------------------------------------------------------------------
 *
 * stamp.c
 *	  Giving a row its metadata, before it is written.
 *
 * The metadata is ours, but ORMs write every column, so we accept what they can
 * innocently send: nothing, the row's own values, or what we gave EXCLUDED.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "common/visibility.h"
#include "sync/clock.h"
#include "sync/errors.h"
#include "sync/table/row.h"
#include "sync/view/view.h"
#include "sync/write/stamp.h"

/* How the key's last life ended: version 0 if it had none that we remember. */
typedef struct PastLife
{
	int64 version;
	int64 changed;
} PastLife;

bool
sync_is_replicating(void)
{
	return SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
}

SyncRow
sync_stamped_row(const SyncTable *table, TupleTableSlot *slot, const int *map,
				 const SyncMeta *meta)
{
	int natts = slot->tts_tupleDescriptor->natts;
	Datum *values = palloc(natts * (sizeof(Datum) + sizeof(bool)));
	SyncRow row = {values, (bool *) (values + natts), map};
	const Datum stamps[NUM_META_COLUMNS] = {
		[META_VERSION] = Int64GetDatum(meta->version),
		[META_CHANGED] = Int64GetDatum(meta->changed),
		[META_DELETED] = BoolGetDatum(meta->deleted),
		[META_TTL] = Int64GetDatum(meta->ttl),
	};

	slot_getallattrs(slot);
	memcpy(row.values, slot->tts_values, natts * sizeof(Datum));
	memcpy(row.isnull, slot->tts_isnull, natts * sizeof(bool));
	for (SyncMetaColumn i = 0; i < NUM_META_COLUMNS; i++)
	{
		SyncRowValue(&row, SyncMetaIndex(table, i)) = stamps[i];
		SyncRowIsNull(&row, SyncMetaIndex(table, i)) = i == META_TTL && meta->ttl == 0;
	}
	return row;
}

static void
refuse_edit(const SyncTable *table, SyncMetaColumn meta)
{
	ereport(ERROR,
			(errbadrequest("column \"%s\" of table \"%s\" cannot be set",
						   sync_meta_names[meta], table->name),
			 meta == META_DELETED
				 ? errhint("Use DELETE.")
				 : errhint("Versioning maintains it. Leave it out, or set it to NULL.")));
}

static void
remember(PastLife *past, int64 version, int64 changed)
{
	if (version > past->version)
		*past = (PastLife){version, changed};
}

/* Wait for whoever a dirty snapshot found to be writing the row; false if nobody is. */
static bool
wait_for_writer(const SnapshotData *dirty, const Probe *probe)
{
	TransactionId xid = TransactionIdIsValid(dirty->xmin) ? dirty->xmin : dirty->xmax;

	if (!TransactionIdIsValid(xid))
		return false;
	if (dirty->speculativeToken != 0)
		SpeculativeInsertionWait(xid, dirty->speculativeToken);
	else
		XactLockTableWait(xid, probe->heap, &probe->slot->tts_tid,
						  XLTW_InsertIndexUnique);
	return true;
}

/*
 * Do now the waiting that the primary key would make us do later, when it would
 * be too late to choose the version.  Take a tombstone out of the way.  Returns
 * true if a live row has the key.
 */
static bool
make_way(Writer *writer, const SyncKey *key)
{
	RowFinder *finder = sync_writer_finder(writer);
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	while (sync_finder_find(finder, key, &dirty))
	{
		if (wait_for_writer(&dirty, finder->probe))
			continue;
		if (!sync_row_meta(writer->table, &finder->row).deleted)
			return true;
		if (sync_probe_displace(finder->probe))
		{
			writer->displaced_from = RelationGetRelid(finder->probe->heap);
			writer->displaced = finder->probe->slot->tts_tid;
			break;
		}
	}
	return false;
}

/* Our own statement's deletes have no tombstones until its AFTER triggers fire. */
static void
recall_own_deletes(Writer *writer, const SyncKey *key, PastLife *past)
{
	RowFinder *finder = sync_writer_finder(writer);

	for (bool found = sync_finder_find(finder, key, SnapshotAny); found;
		 found = sync_finder_next(finder))
	{
		SyncMeta meta = sync_row_meta(writer->table, &finder->row);

		if (visibility_deleted_by_us(finder->probe->slot))
			remember(past, meta.deleted ? meta.version : meta.version + 1, meta.changed);
	}
}

static void
recall_tombstones(Writer *writer, const SyncKey *key, PastLife *past)
{
	SnapshotData dirty;
	Probe *probe;
	LogEntry tombstone;

	if (!sync_writer_may_have_tombstone(writer, key))
		return;

	InitDirtySnapshot(dirty);
	probe = sync_writer_tombstones(writer, key, &dirty);
	while (sync_log_next(probe, &writer->table->tombstones, ForwardScanDirection,
						 &tombstone))
	{
		/* One that is being purged still counts, and is not worth a wait. */
		if (TransactionIdIsValid(dirty.xmin) && wait_for_writer(&dirty, probe))
			sync_probe_start(probe, &dirty);
		else
			remember(past, tombstone.version, tombstone.changed);
	}
}

static void
recall(Writer *writer, const SyncKey *key, PastLife *past)
{
	SyncTable *table = writer->table;

	if (table->settings.tombstones == TOMBSTONES_IN_TABLE ||
		pg_atomic_read_u32(&table->shared->deleting) != 0)
	{
		if (make_way(writer, key))
			return;

		/* Even with no tombstones, a statement's messages are ordered by version. */
		if (writer->activity->deleting &&
			(table->settings.base_ttl > 0 || table->settings.topic != NULL))
			recall_own_deletes(writer, key, past);
	}
	recall_tombstones(writer, key, past);
}

/*
 * The metadata of a row under a key that it did not have before.  A delete can
 * still slip in before the key is ours; the AFTER trigger looks again.
 */
static SyncMeta
stamp_new_key(Writer *writer, const SyncRow *row, PastLife past)
{
	SyncTable *table = writer->table;
	TableActivity *activity = writer->activity;
	SyncKey key;
	bool has_key = sync_row_has_key(table, row, &key);
	SyncMeta meta;
	int64 now;

	sync_writer_settle(writer);
	if (!activity->inserted)
		activity->burials_seen = pg_atomic_read_u64(&table->shared->burials);
	activity->inserted = true;

	if (has_key)
		recall(writer, &key, &past);

	now = sync_now_ms();
	meta = (SyncMeta){.version = past.version + 1, .changed = Max(now, past.changed)};
	sync_activity_propose(activity, table, has_key ? &key : NULL, &meta);
	return meta;
}

static bool
key_is_live(Writer *writer, const SyncRow *row)
{
	SyncKey key;

	return sync_row_has_key(writer->table, row, &key) &&
		   sync_finder_find_live(sync_writer_finder(writer), &key, SnapshotSelf);
}

static SyncMeta
supplied_or(const SyncTable *table, const SyncRow *row, const SyncMeta *ours)
{
	SyncMeta meta = sync_row_meta(table, row);

	meta.version = sync_row_number(table, row, META_VERSION, ours->version);
	meta.changed = sync_row_number(table, row, META_CHANGED, ours->changed);
	return meta;
}

static bool
is_blank(int64 value)
{
	return value == 0 || value == 1;
}

SyncMeta
sync_stamp_insert(Writer *writer, const SyncRow *new_row)
{
	SyncTable *table = writer->table;
	SyncMeta supplied = sync_row_meta(table, new_row);
	SyncMeta moved = is_blank(supplied.changed)
						 ? (SyncMeta){0}
						 : sync_activity_proposal(writer->activity, table, new_row);
	SyncMeta meta = stamp_new_key(writer, new_row, (PastLife){0});

	if (sync_is_replicating())
		return supplied_or(table, new_row, &meta);

	if (supplied.deleted)
		refuse_edit(table, META_DELETED);
	if (!is_blank(supplied.ttl))
		refuse_edit(table, META_TTL);
	if (is_blank(supplied.version) && is_blank(supplied.changed))
		return meta;

	/* The row comes from another partition. */
	if (supplied.version == moved.version && supplied.changed == moved.changed)
		return meta;

	/* It comes from DELETE ... RETURNING: a row at 5 is deleted as 6, and is now 7. */
	if (supplied.version > 0 && supplied.version == meta.version - 2)
		return meta;

	/* Bound to conflict.  If this is an upsert, its update will judge the values. */
	if (key_is_live(writer, new_row))
	{
		writer->activity->proposed.version = 0;
		return supplied_or(table, new_row, &meta);
	}

	refuse_edit(table, is_blank(supplied.version) ? META_CHANGED : META_VERSION);
	pg_unreachable();
}

static void
check_update(Writer *writer, const SyncRow *old_row, const SyncRow *new_row)
{
	SyncTable *table = writer->table;
	SyncMeta stored = sync_row_meta(table, old_row);
	SyncMeta supplied = supplied_or(table, new_row, &stored);
	SyncMeta excluded = sync_activity_proposal(writer->activity, table, old_row);
	bool upsert = excluded.version != 0;

	if (supplied.version != stored.version && supplied.version != stored.version + 1 &&
		!(upsert && supplied.version == excluded.version))
	{
		if (supplied.version > stored.version)
			refuse_edit(table, META_VERSION);

		sync_count_conflict(table->shared, true);
		ereport(ERROR, (errcode(ERRCODE_SYNC_CONFLICT_UNHANDLED),
						errmsg("ConflictUnhandled: update of table \"%s\" is based on an "
							   "old version of the row",
							   table->name),
						errdetail_internal("%s", sync_view_describe(table, old_row))));
	}
	if (supplied.changed != stored.changed &&
		!(upsert && supplied.changed == excluded.changed))
		refuse_edit(table, META_CHANGED);
	if (supplied.deleted)
		refuse_edit(table, META_DELETED);
	if (supplied.ttl != 0 && supplied.ttl != stored.ttl)
		refuse_edit(table, META_TTL);
}

static bool
key_changes(const SyncTable *table, const SyncRow *old_row, const SyncRow *new_row)
{
	for (int i = 0; i < table->nkeys; i++)
	{
		if (!sync_fields_identical(table, table->keys[i], old_row, new_row))
			return true;
	}
	return false;
}

/*
 * Clients take 1.0 and 1.00 for two keys, but the index finds the row by either.  So
 * its version must not start again, or a stale edit could match it.
 */
static bool
is_same_key(const SyncTable *table, const SyncRow *old_row, const SyncRow *new_row)
{
	SyncKey old_key;
	SyncKey new_key;

	return sync_row_has_key(table, old_row, &old_key) &&
		   sync_row_has_key(table, new_row, &new_key) &&
		   sync_keys_compare(table, &old_key, &new_key) == 0;
}

SyncMeta
sync_stamp_update(Writer *writer, const SyncRow *old_row, const SyncRow *new_row)
{
	SyncTable *table = writer->table;
	SyncMeta stored = sync_row_meta(table, old_row);
	SyncMeta supplied = supplied_or(table, new_row, &stored);
	SyncMeta meta;

	if (!sync_is_replicating())
		check_update(writer, old_row, new_row);

	if (key_changes(table, old_row, new_row))
	{
		sync_activity_delete(writer->activity);
		meta = stamp_new_key(writer, new_row,
							 is_same_key(table, old_row, new_row)
								 ? (PastLife){stored.version + 1, stored.changed}
								 : (PastLife){0});
	}
	else
	{
		int64 now = sync_now_ms();

		meta = (SyncMeta){.version = stored.version + 1,
						  .changed = Max(now, stored.changed)};
	}

	if (sync_is_replicating() &&
		(supplied.version != stored.version || supplied.changed != stored.changed))
		return supplied;
	return meta;
}
