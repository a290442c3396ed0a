/*-------------------------------------------------------------------------
 *
 * turn.c
 *	  Scheduling the groups of a FIFO queue.
 *
 * A turn is a row that says when to look at a group.  It promises nothing about
 * what will be found, and a group may have several, so nobody ever waits for
 * one.  The one rule is that a group that could yield has a turn that is due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "queue/engine/fifo.h"
#include "queue/engine/floor.h"
#include "queue/engine/store.h"

/*
 * A turn that nobody is writing can be relied on: whoever removes it later will
 * first have to get past our change to the group, which is already in place.
 */
void
queue_fifo_ensure_turn(Queue *queue, Row *turn)
{
	Table *turns = queue_table(queue, TABLE_TURNS);
	text *group = row_text(turn, TURN_GROUP);
	int64 floor = queue_floor_get(queue, group);
	bool ensured = false;
	RowScan scan;

	/* Below the floor lie dead turns.  To miss a live one only makes it two. */
	if (floor != PG_INT64_MAX && floor > row_int64(turn, TURN_MSG_ID))
		row_set(turn, TURN_MSG_ID, Int64GetDatum(floor));

	qscan_begin(&scan, turns, TURN_BY_GROUP, SCAN_DIRTY);
	qscan_where_text(&scan, TURN_GROUP, group);
	qscan_where(&scan, TURN_MSG_ID, BTGreaterEqualStrategyNumber, floor);
	while (!ensured && qscan_next(&scan))
	{
		if (qscan_row_in_doubt(&scan))
			continue;

		turn->tid = scan.row.tid;
		turn->seen_at = scan.row.seen_at;
		ensured = row_int64(&scan.row, TURN_DUE_AT) <= row_int64(turn, TURN_DUE_AT) ||
				  qtable_update(turns, turn, WRITE_OR_SKIP);
	}
	qscan_end(&scan);

	if (!ensured)
		qtable_insert(turns, turn, 1);
}

void
queue_fifo_flush(Queue *queue)
{
	Row *turn = &queue->pending_turn;

	if (!queue->has_pending_turn)
		return;

	queue->has_pending_turn = false;
	queue_fifo_ensure_turn(queue, turn);
	if (!turn->isnull[TURN_GROUP])
		pfree(row_pointer(turn, TURN_GROUP));
}

void
queue_fifo_request_turn(Queue *queue, const Row *message, TimestampTz due_at)
{
	Row *turn = &queue->pending_turn;
	text *group = row_text(message, MSG_GROUP);

	if (queue->has_pending_turn && same_text(row_pointer(turn, TURN_GROUP), group))
	{
		due_at = Min(due_at, row_int64(turn, TURN_DUE_AT));
		row_set(turn, TURN_DUE_AT, TimestampTzGetDatum(due_at));
		return;
	}

	queue_fifo_flush(queue);
	if (group != NULL)
		group =
			memcpy(MemoryContextAlloc(GetMemoryChunkContext(queue), VARSIZE_ANY(group)),
				   group, VARSIZE_ANY(group));

	row_set(turn, TURN_DUE_AT, TimestampTzGetDatum(due_at));
	row_set(turn, TURN_MSG_ID, Int64GetDatum(row_int64(message, MSG_ID)));
	row_set_pointer(turn, TURN_GROUP, group);
	queue->has_pending_turn = true;
}

void
queue_fifo_request_all_turns(Queue *queue)
{
	TimestampTz now = GetCurrentTimestamp();
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_GROUP, SCAN_DIRTY);
	while (qscan_next(&scan))
		queue_fifo_request_turn(queue, &scan.row, now);
	qscan_end(&scan);
	queue_announce_change(queue);
}
