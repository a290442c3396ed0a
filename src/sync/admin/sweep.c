/*-------------------------------------------------------------------------
 *
 * sweep.c
 *	  Dealing with rows that have _deleted set, or metadata that is null.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "sync/admin/eligible.h"
#include "sync/admin/sweep.h"
#include "sync/table/row.h"
#include "sync/write/capture.h"
#include "sync/write/stamp.h"

/* Store what syncs would take null metadata for, so that queries agree with them. */
static void
fill_blanks(Writer *writer, Relation leaf, TupleTableSlot *slot, const SyncRow *row)
{
	const SyncTable *table = writer->table;
	SyncMeta meta = sync_row_meta(table, row);
	SyncRow filled;

	if (!SyncRowIsNull(row, SyncMetaIndex(table, META_VERSION)) &&
		!SyncRowIsNull(row, SyncMetaIndex(table, META_CHANGED)) &&
		!SyncRowIsNull(row, SyncMetaIndex(table, META_DELETED)))
		return;
	filled = sync_stamped_row(table, slot, row->map, &meta);
	sync_silent_update(sync_writer_silent(writer, leaf), slot, filled.values,
					   filled.isnull);
}

/* Go over the rows of one leaf. */
static void
sweep_leaf(Relation leaf, Writer *keeper, bool remove, bool referenced)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(leaf), sync_meta_names[META_DELETED]);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(leaf, snapshot, 0, NULL);
	TupleTableSlot *slot = table_slot_create(leaf, NULL);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext row", ALLOCSET_DEFAULT_SIZES);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		bool isnull;
		bool deleted = DatumGetBool(slot_getattr(slot, attnum, &isnull)) && !isnull;
		bool stays = !deleted || !remove;

		CHECK_FOR_INTERRUPTS();
		if (keeper != NULL)
		{
			MemoryContext old_context = MemoryContextSwitchTo(row_context);
			SyncRow row = sync_slot_row(slot, sync_table_map(keeper->table, leaf));

			if (deleted)
				sync_capture_tombstone(keeper, &row);
			if (stays)
				fill_blanks(keeper, leaf, slot, &row);
			MemoryContextSwitchTo(old_context);
			MemoryContextReset(row_context);
		}
		if (stays)
			continue;

		if (referenced)
			ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
							errmsg("table \"%s\" has rows marked _deleted, which foreign "
								   "keys may refer to",
								   RelationGetRelationName(leaf)),
							errhint("Delete those rows first.")));
		simple_table_tuple_delete(leaf, &slot->tts_tid, snapshot);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(row_context);
}

static void
sweep_family(Oid relid, Writer *keeper, bool remove)
{
	bool referenced = sync_is_referenced(relid);
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, find_all_inheritors(relid, AccessExclusiveLock, NULL))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		if (rel->rd_rel->relkind == RELKIND_RELATION)
			sweep_leaf(rel, keeper, remove, referenced);
		relation_close(rel, NoLock);
	}
}

void
sync_adopt_rows(SyncTable *table, Oid relid)
{
	ResourceOwner saved;
	Writer *writer = sync_writer_enter(table, &saved);

	sweep_family(relid, writer, table->settings.tombstones != TOMBSTONES_IN_TABLE);
	sync_writer_leave(writer, saved);
	sync_writer_finish(table->relid);
}

void
sync_remove_tombstones(Oid relid)
{
	sweep_family(relid, NULL, true);
}
