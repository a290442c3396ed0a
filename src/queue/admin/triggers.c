/*-------------------------------------------------------------------------
 *
 * triggers.c
 *	  What follows when plain SQL writes a queue's tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/snapmgr.h"

#include "queue/engine/fifo.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"

PG_FUNCTION_INFO_V1(queue_changed);
PG_FUNCTION_INFO_V1(queue_turns_changed);
PG_FUNCTION_INFO_V1(queue_truncated);

static TriggerData *
trigger_data(FunctionCallInfo fcinfo)
{
	TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("a queue's trigger must be fired after each row")));
	return data;
}

/* Tell the lanes of the row that was inserted or updated, if any, and return it. */
static bool
note_new_row(Table *table, const TriggerData *data, Row *row)
{
	if (TRIGGER_FIRED_BY_DELETE(data->tg_event))
		return false;

	qtable_read_slot(table,
					 TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newslot
															 : data->tg_trigslot,
					 row);
	qlane_note_rows(table, row, 1);
	return true;
}

/* The trigger on q_<name>.  Its arguments are the queue's settings. */
Datum
queue_changed(PG_FUNCTION_ARGS)
{
	TriggerData *data = trigger_data(fcinfo);
	Queue *queue =
		queue_open_relid(RelationGetRelid(data->tg_relation), QUEUE_MISSING_OK);
	Table *table;
	Row old;
	Row row;

	/* A table that has been moved out of the schema is just a table. */
	if (queue == NULL)
		return PointerGetDatum(NULL);

	table = queue_table(queue, TABLE_MESSAGES);
	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		queue_hooks.inserted(queue);
	else
	{
		qtable_read_slot(table, data->tg_trigslot, &old);
		queue_after_removal(queue, &old);
	}
	if (note_new_row(table, data, &row))
	{
		queue_after_write(queue, &row);
		queue_hooks.written_by_sql(
			queue, TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? &old : NULL, &row);
	}

	queue_close(queue);
	return PointerGetDatum(NULL);
}

/* The trigger on turns_<name>, for rows that a restore or replication brings. */
Datum
queue_turns_changed(PG_FUNCTION_ARGS)
{
	TriggerData *data = trigger_data(fcinfo);
	Relation rel = table_open(RelationGetRelid(data->tg_relation), RowExclusiveLock);
	Table *table = qtable_open(rel, &qlayout_tables[TABLE_TURNS], RowExclusiveLock);
	Row row;

	note_new_row(table, data, &row);
	qtable_close(table);
	return PointerGetDatum(NULL);
}

static void
delete_all(Table *table)
{
	RowScan scan;

	qscan_begin(&scan, table, SCAN_HEAP, SnapshotSelf);
	while (qscan_next(&scan))
		qtable_delete(table, &scan.row, WRITE_OR_SKIP);
	qscan_end(&scan);
}

/* The queue that has this table for its messages or its turns, or NULL. */
static Queue *
open_queue_of(Relation rel)
{
	const char *prefix = qlayout_tables[TABLE_TURNS].prefix;
	const char *name = RelationGetRelationName(rel);

	if (strncmp(name, prefix, strlen(prefix)) == 0)
		return queue_open(name + strlen(prefix), QUEUE_MISSING_OK);
	return queue_open_relid(RelationGetRelid(rel), QUEUE_MISSING_OK);
}

static void
mend_books(Queue *queue, Relation truncated)
{
	/* Without its turns, a group would wait until it is next written. */
	if (RelationGetRelid(truncated) != queue->relid)
	{
		if (queue->settings->fifo)
			queue_fifo_request_all_turns(queue);
	}

	/*
	 * After RESTART IDENTITY, the ids in the books would come to name other messages.
	 * Nobody else has their rows, because we have the queue's table.
	 */
	else if (OidIsValid(queue->info.sequence) && queue_last_id(queue) == 0)
	{
		delete_all(queue_table(queue, TABLE_JOBS));
		delete_all(queue_table(queue, TABLE_DEDUP));
	}
}

/* The trigger for TRUNCATE, on both of those tables. */
Datum
queue_truncated(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	Queue *queue;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BY_TRUNCATE(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function must be fired by TRUNCATE")));

	CommandCounterIncrement();
	if ((queue = open_queue_of(data->tg_relation)) == NULL)
		return PointerGetDatum(NULL);

	if (!queue_is_replicated(queue->relid))
		mend_books(queue, data->tg_relation);
	queue_announce_change(queue);
	queue_close(queue);
	return PointerGetDatum(NULL);
}
