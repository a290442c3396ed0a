/*-------------------------------------------------------------------------
 *
 * trigger.c
 *	  The trigger functions of a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_subscription_rel.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/log/state.h"
#include "sync/table/layout.h"
#include "sync/table/row.h"
#include "sync/table/triggers.h"
#include "sync/write/capture.h"
#include "sync/write/finishing.h"
#include "sync/write/sequencer.h"
#include "sync/write/stamp.h"

PG_FUNCTION_INFO_V1(sync_before_delete);
PG_FUNCTION_INFO_V1(sync_before_row);
PG_FUNCTION_INFO_V1(sync_after_row);
PG_FUNCTION_INFO_V1(sync_after_statement);
PG_FUNCTION_INFO_V1(sync_history_edited);

static TriggerData *
trigger_data(FunctionCallInfo fcinfo, TriggerEvent timing, TriggerEvent level)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		(trigger->tg_event & (TRIGGER_EVENT_TIMINGMASK | TRIGGER_EVENT_ROW)) !=
			(timing | level))
		ereport(
			ERROR,
			(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			 errmsg("versioning function was not called by the trigger that it is for"),
			 errhint("Let sync.enable() create the triggers.")));
	return trigger;
}

static WrittenRow
written_row(const TriggerData *trigger, TupleTableSlot *slot, const int *map)
{
	return (WrittenRow){trigger->tg_relation, slot, sync_slot_row(slot, map)};
}

/*
 * Tombstones in the table are passed over, but an upsert must not be dropped
 * that way.  It meets one only if the row was deleted since we made way for it.
 */
static void
check_passing_over(const Writer *writer, const TriggerData *trigger,
				   const SyncRow *old_row)
{
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) &&
		sync_activity_proposal(writer->activity, writer->table, old_row).version != 0 &&
		!TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetXmin(trigger->tg_trigtuple->t_data)))
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent delete")));
}

/* PostgreSQL computes generated columns after this trigger, but we need the key. */
static SyncRow
incoming_row(Writer *writer, const TriggerData *trigger, TupleTableSlot *slot,
			 const int *map)
{
	SyncRow row = sync_slot_row(slot, map);

	if (writer->table->key_is_generated)
		return sync_silent_generate(sync_writer_silent(writer, trigger->tg_relation),
									&row);
	return row;
}

/* Few names but those that are not ASCII sort after ours. */
static bool
is_followed(const TriggerData *trigger)
{
	const TriggerDesc *all = trigger->tg_relation->trigdesc;
	int event = TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ? TRIGGER_TYPE_INSERT
														   : TRIGGER_TYPE_UPDATE;

	for (int i = all->numtriggers - 1;
		 i >= 0 && all->triggers[i].tgoid != trigger->tg_trigger->tgoid; i--)
	{
		if (all->triggers[i].tgenabled != TRIGGER_DISABLED &&
			TRIGGER_TYPE_MATCHES(all->triggers[i].tgtype, TRIGGER_TYPE_ROW,
								 TRIGGER_TYPE_BEFORE, event))
			return true;
	}
	return false;
}

static HeapTuple
stamp(Writer *writer, const TriggerData *trigger, const int *map)
{
	SyncTable *table = writer->table;
	TupleTableSlot *slot = trigger->tg_trigslot;
	SyncRow row;
	SyncMeta meta;

	writer->activity->followed |= is_followed(trigger);
	sync_sequencer_expect(table);
	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
	{
		row = incoming_row(writer, trigger, slot, map);
		meta = sync_stamp_insert(writer, &row);
	}
	else
	{
		SyncRow old_row = sync_slot_row(slot, map);

		if (sync_row_meta(table, &old_row).deleted)
		{
			check_passing_over(writer, trigger, &old_row);
			return NULL;
		}
		if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
			return trigger->tg_trigtuple;

		slot = trigger->tg_newslot;
		row = incoming_row(writer, trigger, slot, map);
		meta = sync_stamp_update(writer, &old_row, &row);
	}

	row = sync_stamped_row(table, slot, map, &meta);
	return heap_form_tuple(slot->tts_tupleDescriptor, row.values, row.isnull);
}

static HeapTuple
capture(Writer *writer, const TriggerData *trigger, const int *map)
{
	WrittenRow row = written_row(trigger, trigger->tg_trigslot, map);

	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		sync_capture_insert(writer, &row);
	else if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		sync_capture_delete(writer, &row);
	else
	{
		WrittenRow new_row = written_row(trigger, trigger->tg_newslot, map);

		sync_capture_update(writer, &row, &new_row);
	}
	return NULL;
}

/* COPY and logical replication end here.  A query, and so any cascade, ends in a hook. */
static void
end_statement(Oid relid)
{
	CommandId command = GetActiveSnapshot()->curcid;

	sync_writer_finish(relid);
	if (!sync_finishing_is_query() && sync_sequencer_is_outermost(command))
		sync_sequencer_end_statement(command);
}

/* Do a row trigger's work, unless its table is not versioned after all. */
static inline Datum
fire_for_row(const TriggerData *trigger,
			 HeapTuple (*work)(Writer *writer, const TriggerData *trigger,
							   const int *map))
{
	const int *map;
	SyncTable *table = sync_table_containing(trigger->tg_relation, &map);
	ResourceOwner saved;
	Writer *writer;
	HeapTuple result;

	if (table == NULL)
		return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(trigger->tg_event)
								   ? trigger->tg_newtuple
								   : trigger->tg_trigtuple);

	writer = sync_writer_enter(table, &saved);
	result = work(writer, trigger, map);
	sync_writer_leave(writer, saved);

	/* The apply worker fires no statement triggers, but for the first COPY. */
	if (unlikely(sync_is_replicating()) && IsLogicalWorker() &&
		MyLogicalRepWorker->relstate != SUBREL_STATE_DATASYNC &&
		TRIGGER_FIRED_AFTER(trigger->tg_event))
		end_statement(table->relid);
	return PointerGetDatum(result);
}

/* Warns inserters that a key may be on its way out, with no tombstone as yet. */
Datum
sync_before_delete(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo, TRIGGER_EVENT_BEFORE, 0);
	const int *map;
	SyncTable *table = sync_table_containing(trigger->tg_relation, &map);

	if (table != NULL)
	{
		sync_activity_delete(sync_activity(table->relid));
		sync_sequencer_expect(table);
	}
	return PointerGetDatum(NULL);
}

Datum
sync_before_row(PG_FUNCTION_ARGS)
{
	return fire_for_row(trigger_data(fcinfo, TRIGGER_EVENT_BEFORE, TRIGGER_EVENT_ROW),
						stamp);
}

Datum
sync_after_row(PG_FUNCTION_ARGS)
{
	return fire_for_row(trigger_data(fcinfo, TRIGGER_EVENT_AFTER, TRIGGER_EVENT_ROW),
						capture);
}

Datum
sync_after_statement(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo, TRIGGER_EVENT_AFTER, 0);
	const int *map;
	SyncTable *table = sync_table_containing(trigger->tg_relation, &map);

	if (table != NULL && TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		sync_reset_clients(table->relid, &table->settings, "truncate");
	else if (table != NULL)
		end_statement(table->relid);
	return PointerGetDatum(NULL);
}

/* Fires on the delta, from which only purging may take entries unnoticed. */
Datum
sync_history_edited(PG_FUNCTION_ARGS)
{
	Oid delta =
		RelationGetRelid(trigger_data(fcinfo, TRIGGER_EVENT_AFTER, 0)->tg_relation);
	ListCell *cell;

	foreach(cell, sync_list_tables())
	{
		const SyncSettings *settings = sync_settings_of(lfirst_oid(cell));

		if (settings != NULL && sync_side_relid(settings->log_name, SIDE_DELTA) == delta)
			sync_reset_clients(lfirst_oid(cell), settings, "history edited");
	}
	return PointerGetDatum(NULL);
}
