/*-------------------------------------------------------------------------
 *
 * store.c
 *	  Finding, adding, changing and removing messages, with all that must follow.
 *
 * A change must reach the lanes, the turn of the message's FIFO group, and the
 * waiters.  Our own writes see to that here; for writes by plain SQL,
 * triggers.c does the same.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/rest.h"
#include "common/visibility.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/floor.h"
#include "queue/engine/redrive.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"
#include "queue/table/spot.h"

#define NEARBY_IDS 3
#define IDS_PER_DESCENT 128

QueueHooks queue_hooks;

bool
queue_find_message(Queue *queue, int64 id, Snapshot snapshot, Row *row)
{
	return qscan_fetch(queue_table(queue, TABLE_MESSAGES), MSG_BY_ID, id, snapshot, row);
}

bool
queue_lock_message(Queue *queue, int64 id, Row *row)
{
	Table *table = queue_table(queue, TABLE_MESSAGES);

	for (;;)
	{
		bool found = queue_find_message(queue, id, visibility_push_snapshot(), row) &&
					 qtable_shows(table, row);
		bool locked = found && qtable_lock(table, row, LockWaitBlock);

		PopActiveSnapshot();
		if (!found || locked)
			return found;
		if (IsolationUsesXactSnapshot())
			ereport(ERROR,
					(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					 errmsg("could not serialize access due to concurrent update")));
	}
}

/* Step the scan on to the id.  It stops at the first row that is not before it. */
static bool
step_to(RowScan *scan, int64 id)
{
	while (qscan_next(scan))
	{
		if (row_int64(&scan->row, MSG_ID) >= id)
			return row_int64(&scan->row, MSG_ID) == id;
	}
	return false;
}

/* The ids of a batch mostly follow one another, and one descent then finds many. */
static bool
seek(Queue *queue, int64 id)
{
	RowScan *scan = queue->by_id;
	bool follows =
		id > queue->last_sought && (uint64) id - queue->last_sought <= NEARBY_IDS;

	queue->last_sought = id;
	if (follows && scan->positioned && step_to(scan, id))
		return true;

	qscan_restart(scan);
	qscan_where(scan, MSG_ID, BTGreaterEqualStrategyNumber, id);
	qscan_where(scan, MSG_ID, BTLessEqualStrategyNumber,
				follows && id < PG_INT64_MAX - IDS_PER_DESCENT ? id + IDS_PER_DESCENT
															   : id);
	if (step_to(scan, id))
		return true;

	/* A scan that has ended would start over. */
	qscan_restart(scan);
	return false;
}

static bool
find_at_spot(Queue *queue, int64 id)
{
	ItemPointerData tid;

	return qspot_guess(queue->relid, id, &tid) && qscan_try_tid(queue->by_id, &tid) &&
		   row_int64(&queue->by_id->row, MSG_ID) == id;
}

const Row *
queue_glance_at_message(Queue *queue, int64 id)
{
	Table *table = queue_table(queue, TABLE_MESSAGES);
	MemoryContext old_context;
	bool found;

	if (IsolationUsesXactSnapshot())
		return NULL;

	/* The scan serves a whole batch, so it lives as long as the handle. */
	old_context = MemoryContextSwitchTo(GetMemoryChunkContext(queue));
	if (queue->by_id == NULL)
	{
		queue->by_id = palloc(sizeof(RowScan));
		queue->last_sought = PG_INT64_MAX;
		qscan_begin(queue->by_id, table, MSG_BY_ID, SCAN_DIRTY);
	}
	found =
		(find_at_spot(queue, id) || seek(queue, id)) && !qscan_row_in_doubt(queue->by_id);
	MemoryContextSwitchTo(old_context);

	return found ? &queue->by_id->row : NULL;
}

void
queue_init_message(Row *row, TimestampTz enqueued_at, TimestampTz vt)
{
	row_clear(row);
	row_set(row, MSG_READ_CT, Int32GetDatum(0));
	row_set(row, MSG_ENQUEUED_AT, TimestampTzGetDatum(enqueued_at));
	row_set(row, MSG_VT, TimestampTzGetDatum(vt));
}

Oid
queue_sequence(const Queue *queue)
{
	if (!OidIsValid(queue->info.sequence))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg(NO_IDENTITY_MESSAGE, queue->name)));
	return queue->info.sequence;
}

int64
queue_next_id(Queue *queue)
{
	return nextval_internal(queue_sequence(queue), false);
}

/* pg_sequence_last_value() would keep its lock, and some callers visit every queue. */
int64
queue_last_id(Queue *queue)
{
	Relation rel = relation_open(queue_sequence(queue), AccessShareLock);
	TableScanDesc scan = table_beginscan(rel, SnapshotAny, 0, NULL);
	HeapTuple tuple = heap_getnext(scan, ForwardScanDirection);
	Form_pg_sequence_data state;
	int64 id;

	if (tuple == NULL)
		elog(ERROR, "could not read sequence \"%s\"", RelationGetRelationName(rel));
	state = (Form_pg_sequence_data) GETSTRUCT(tuple);
	id = state->is_called ? state->last_value : 0;

	table_endscan(scan);
	relation_close(rel, AccessShareLock);
	return id;
}

void
queue_after_write(Queue *queue, const Row *row)
{
	/* A spent message may have been put behind the worker's bookmark. */
	if (message_is_spent(queue, row) &&
		row_int64(row, MSG_VT) < GetCurrentTimestamp() - BOOKMARK_LAG)
		rest_forget(queue->relid);

	queue_announce_change(queue);
	if (queue->settings->fifo)
	{
		queue_floor_note(queue, row);
		queue_fifo_request_turn(queue, row, row_int64(row, MSG_VT));
	}
}

void
queue_after_removal(Queue *queue, const Row *row)
{
	queue_announce_change(queue);
	if (queue->settings->fifo)
		queue_fifo_request_turn(queue, row, GetCurrentTimestamp());
	if (!row->isnull[MSG_SOURCE_QUEUE])
		queue_release_source_group(queue, row);
}

bool
queue_add_messages(Queue *queue, Row *rows, int nrows)
{
	bool complete = qtable_insert(queue_table(queue, TABLE_MESSAGES), rows, nrows);

	for (int i = 0; i < nrows; i++)
		queue_after_write(queue, &rows[i]);
	queue_hooks.inserted(queue);
	return complete;
}

bool
queue_change_message(Queue *queue, Row *row, WriteWait wait)
{
	bool fifo = queue->settings->fifo;
	text *group = fifo ? row_text(row, MSG_GROUP) : NULL;
	bool changed;

	row_set(row, MSG_CHANGES, Int64GetDatum(row_int64(row, MSG_CHANGES) + 1));

	/* The dirty scan of a reader of the group could miss both versions. */
	if (fifo)
		queue_lock(queue, QUEUE_LOCK_GROUP, group, true);
	changed = qtable_update(queue_table(queue, TABLE_MESSAGES), row, wait);
	if (fifo)
		queue_unlock(queue, QUEUE_LOCK_GROUP, group);

	if (changed)
		queue_after_write(queue, row);
	return changed;
}

bool
queue_remove_message(Queue *queue, const Row *row, WriteWait wait)
{
	if (!qtable_delete(queue_table(queue, TABLE_MESSAGES), row, wait))
		return false;
	queue_after_removal(queue, row);
	return true;
}

static void
check_moved(bool stored, const Table *table)
{
	if (!stored)
		ereport(ERROR,
				(errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				 errmsg("table \"%s\" discarded a message that was being moved to it",
						RelationGetRelationName(table->rel))));
}

void
queue_move_in(Queue *queue, Row *row)
{
	check_moved(queue_add_messages(queue, row, 1), queue_table(queue, TABLE_MESSAGES));
}

void
queue_add_to_archive(Queue *queue, const Row *row)
{
	Table *archive = queue_table(queue, TABLE_ARCHIVE);
	Row copy;

	row_set_from(&copy, ARCHIVE_ID, row, MSG_ID);
	row_set_from(&copy, ARCHIVE_READ_CT, row, MSG_READ_CT);
	row_set_from(&copy, ARCHIVE_ENQUEUED_AT, row, MSG_ENQUEUED_AT);
	row_set_from(&copy, ARCHIVE_LAST_READ_AT, row, MSG_LAST_READ_AT);
	row_set(&copy, ARCHIVE_ARCHIVED_AT, TimestampTzGetDatum(GetCurrentTimestamp()));
	row_set_from(&copy, ARCHIVE_VT, row, MSG_VT);
	row_set_from(&copy, ARCHIVE_MESSAGE, row, MSG_MESSAGE);
	row_set_from(&copy, ARCHIVE_HEADERS, row, MSG_HEADERS);
	row_set_from(&copy, ARCHIVE_GROUP, row, MSG_GROUP);
	check_moved(qtable_insert(archive, &copy, 1), archive);
}

void
queue_forget_hints(Queue *queue)
{
	qlane_forget(queue_table(queue, TABLE_MESSAGES));
	if (queue->settings->fifo)
	{
		qlane_forget(queue_table(queue, TABLE_TURNS));
		queue_floor_forget(queue);
	}
}
