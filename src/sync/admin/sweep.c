/*-------------------------------------------------------------------------
 *
 * sweep.c
 *	  Dealing with the rows of a table that have _deleted set.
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

/* Go over the rows of one leaf that have _deleted set. */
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

		CHECK_FOR_INTERRUPTS();
		if (!DatumGetBool(slot_getattr(slot, attnum, &isnull)) || isnull)
			continue;

		if (keeper != NULL)
		{
			MemoryContext old_context = MemoryContextSwitchTo(row_context);
			SyncRow row = sync_slot_row(slot, sync_table_map(keeper->table, leaf));

			sync_capture_tombstone(keeper, &row);
			MemoryContextSwitchTo(old_context);
			MemoryContextReset(row_context);
		}
		if (remove && referenced)
			ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
							errmsg("table \"%s\" has rows marked _deleted, which foreign "
								   "keys may refer to",
								   RelationGetRelationName(leaf)),
							errhint("Delete those rows first.")));
		if (remove)
			simple_table_tuple_delete(leaf, &slot->tts_tid, snapshot);
	}
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(row_context);
}

static void
sweep_tombstones(Oid relid, Writer *keeper, bool remove)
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
sync_adopt_tombstones(SyncTable *table, Oid relid)
{
	ResourceOwner saved;
	Writer *writer = sync_writer_enter(table, &saved);

	sweep_tombstones(relid, writer, table->settings.tombstones != TOMBSTONES_IN_TABLE);
	sync_writer_leave(writer, saved);
	sync_writer_finish(table->relid);
}

void
sync_remove_tombstones(Oid relid)
{
	sweep_tombstones(relid, NULL, true);
}
