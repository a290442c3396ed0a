/*-------------------------------------------------------------------------
 *
 * silent.c
 *	  Writing to a versioned table without firing its triggers.
 *
 * This serves writes that are ours and not the user's: a tombstone that is kept in
 * the table, and a correction of a new row's version.  The triggers that enforce
 * constraints still fire, since they skip a row version that has been replaced.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/table/row.h"
#include "sync/write/silent.h"

struct SilentWriter
{
	EState *estate;
	ResultRelInfo *target;
	TupleTableSlot *slot;
};

static void
keep_only_constraint_triggers(TriggerDesc *triggers)
{
	triggers->trig_insert_before_row = false;
	triggers->trig_update_before_row = false;
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_NONE &&
			trigger->tgfoid != F_UNIQUE_KEY_RECHECK)
			trigger->tgenabled = TRIGGER_DISABLED;
	}
}

SilentWriter *
sync_silent_open(Oid relid)
{
	EState *estate = CreateExecutorState();
	MemoryContext old_context = MemoryContextSwitchTo(estate->es_query_cxt);
	SilentWriter *writer = palloc(sizeof(SilentWriter));
	Relation rel = table_open(relid, NoLock);

	writer->estate = estate;
	writer->target = makeNode(ResultRelInfo);
	writer->slot = table_slot_create(rel, &estate->es_tupleTable);
	estate->es_snapshot = SnapshotSelf;

	InitResultRelInfo(writer->target, rel, 0, NULL, 0);
	keep_only_constraint_triggers(writer->target->ri_TrigDesc);
	ExecOpenIndices(writer->target, false);
	MemoryContextSwitchTo(old_context);
	return writer;
}

Relation
sync_silent_relation(const SilentWriter *writer)
{
	return writer->target->ri_RelationDesc;
}

void
sync_silent_close(SilentWriter *writer)
{
	if (writer == NULL)
		return;
	ExecCloseIndices(writer->target);
	ExecCloseResultRelations(writer->estate);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	table_close(sync_silent_relation(writer), NoLock);
	FreeExecutorState(writer->estate);
}

static TupleTableSlot *
store_row(SilentWriter *writer, const Datum *values, const bool *isnull)
{
	TupleTableSlot *slot = writer->slot;
	int natts = slot->tts_tupleDescriptor->natts;

	ExecClearTuple(slot);
	memcpy(slot->tts_values, values, natts * sizeof(Datum));
	memcpy(slot->tts_isnull, isnull, natts * sizeof(bool));
	return ExecStoreVirtualTuple(slot);
}

SyncRow
sync_silent_generate(SilentWriter *writer, const SyncRow *row)
{
	TupleTableSlot *slot = store_row(writer, row->values, row->isnull);

	ExecComputeStoredGenerated(writer->target, writer->estate, slot, CMD_INSERT);
	ResetPerTupleExprContext(writer->estate);
	return sync_slot_copy_row(slot, row->map);
}

static void
write_row(SilentWriter *writer, TupleTableSlot *old_row, const Datum *values,
		  const bool *isnull)
{
	TupleTableSlot *slot = store_row(writer, values, isnull);
	MemoryContext old_context = MemoryContextSwitchTo(writer->estate->es_query_cxt);

	AfterTriggerBeginQuery();
	if (old_row == NULL)
		ExecSimpleRelationInsert(writer->target, writer->estate, slot);
	else
		ExecSimpleRelationUpdate(writer->target, writer->estate, NULL, old_row, slot);
	AfterTriggerEndQuery(writer->estate);

	ResetPerTupleExprContext(writer->estate);
	MemoryContextSwitchTo(old_context);
}

void
sync_silent_insert(SilentWriter *writer, const Datum *values, const bool *isnull)
{
	write_row(writer, NULL, values, isnull);
}

void
sync_silent_update(SilentWriter *writer, TupleTableSlot *old_row, const Datum *values,
				   const bool *isnull)
{
	/* The row may come from this very command. */
	CommandCounterIncrement();
	write_row(writer, old_row, values, isnull);
}
