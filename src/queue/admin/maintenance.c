/*-------------------------------------------------------------------------
 *
 * maintenance.c
 *	  The background worker's part in a queue.
 *
 * Readers never deliver a doomed message, and nothing heeds an outdated key or
 * job, so none of this is needed for a right answer.  It moves the dead letters
 * of a queue that nobody reads, and gives the space back.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/rest.h"
#include "common/visibility.h"
#include "queue/admin/maintenance.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"

/* One transaction removes so many rows, or as many as it can in this long. */
#define STEP_ROWS 2000
#define STEP_TIME USECS_PER_SEC

typedef struct Step
{
	Queue *queue;
	TimestampTz now;
	int rows_left;
	bool may_rest;
	TimestampTz next_due; /* no work that is left falls due earlier */
	TimestampTz bookmark; /* no message with an earlier vt has timed out */
} Step;

static void
note_due(Step *step, TimestampTz time)
{
	step->next_due = Min(step->next_due, time);
}

/* Account for a row that was due to go. */
static bool
count_row(Step *step, bool removed)
{
	if (!removed)
		note_due(step, step->now);
	else if (GetCurrentTimestamp() < step->now + STEP_TIME)
		step->rows_left--;
	else
		step->rows_left = 0;
	return removed;
}

/* An unused table should cost neither an index scan nor shared memory. */
static Table *
table_if_used(Step *step, TableId id)
{
	Table *table = queue_table(step->queue, id);

	return RelationGetNumberOfBlocks(table->rel) > 0 ? table : NULL;
}

/* Unlike a reader, we let a refusal be an error, which the health view then shows. */
static bool
bury(Step *step, const RowScan *scan)
{
	Doom doom = queue_doom_of(step->queue, &scan->row, step->now);

	return doom != DOOM_NONE && queue_can_bury(step->queue) &&
		   queue_bury(step->queue, &scan->row, doom, WRITE_OR_SKIP);
}

/* Returns false if the message is doomed, or may be, and is still there. */
static bool
bury_if_doomed(Step *step, const RowScan *scan)
{
	if (qscan_row_in_doubt(scan))
		return count_row(step, false);
	return queue_doom_of(step->queue, &scan->row, step->now) == DOOM_NONE ||
		   count_row(step, bury(step, scan));
}

/* Note when the first row that is later than the cutoff will reach it. */
static void
look_ahead(Step *step, Table *table, int index, TimestampTz cutoff)
{
	int column = table->def->indexes[index].columns[0];
	RowScan scan;

	if (!step->may_rest)
		return;

	qscan_begin(&scan, table, index, GetActiveSnapshot());
	qscan_where(&scan, column, BTGreaterStrategyNumber, cutoff);
	qscan_where(&scan, column, BTLessEqualStrategyNumber, cutoff + LONGEST_REST);
	if (qscan_next(&scan))
		note_due(step, step->now + (row_int64(&scan.row, column) - cutoff));
	qscan_end(&scan);
}

static void
bury_timed_out_in_groups(Step *step, Table *messages)
{
	RowScan scan;

	qscan_begin(&scan, messages, MSG_LEASED_BY_GROUP, SCAN_DIRTY);
	while (step->rows_left > 0 && qscan_next(&scan))
	{
		if (row_int64(&scan.row, MSG_VT) > step->now)
			note_due(step, row_int64(&scan.row, MSG_VT));
		else
			(void) bury_if_doomed(step, &scan);
	}
	qscan_end(&scan);
}

/* A message times out as its vt passes, so a backlog need not be read again. */
static void
bury_timed_out(Step *step, Table *messages)
{
	LaneScan lane;

	qlane_begin(&lane, messages, MSG_BY_VT, step->now);

	/* A bookmark is of no use once the clock has been set back. */
	if (step->bookmark <= step->now - BOOKMARK_LAG)
		qlane_skip_below(&lane, step->bookmark);
	step->bookmark = step->now - BOOKMARK_LAG;
	while (step->rows_left > 0 && qlane_next(&lane))
	{
		TimestampTz vt = row_int64(&lane.scan.row, MSG_VT);

		if (!bury_if_doomed(step, &lane.scan) || step->rows_left < STEP_ROWS)
			step->bookmark = Min(step->bookmark, vt);
	}
	qlane_end(&lane);
	look_ahead(step, messages, MSG_BY_VT, step->now);
}

static bool
delete_row(Step *step, const RowScan *scan)
{
	return qtable_delete(scan->table, &scan->row, WRITE_OR_SKIP);
}

/* Remove the rows whose time, by which the index goes, is at most the cutoff. */
static void
expire(Step *step, Table *table, int index, TimestampTz cutoff,
	   bool (*remove)(Step *step, const RowScan *scan))
{
	RowScan scan;

	if (table == NULL)
		return;

	qscan_begin(&scan, table, index, GetActiveSnapshot());
	qscan_where(&scan, table->def->indexes[index].columns[0], BTLessEqualStrategyNumber,
				cutoff);
	while (step->rows_left > 0 && qscan_next(&scan))
		(void) count_row(step, remove(step, &scan));
	qscan_end(&scan);
	look_ahead(step, table, index, cutoff);
}

static void
tend_messages(Step *step, Table *messages)
{
	const QueueSettings *settings = step->queue->settings;

	/* After ENABLE TRIGGER ALL, a replica session's rows pass the lanes unseen. */
	if (messages->shape.trigger_firing == TRIGGER_FIRES_ON_ORIGIN)
		queue_forget_hints(step->queue);

	/* And while the trigger was off, a group could get messages and no turn. */
	if (settings->fifo && messages->shape.trigger_firing != TRIGGER_FIRES_ALWAYS)
		queue_fifo_request_all_turns(step->queue);

	if (settings->max_receives > 0 && settings->fifo)
		bury_timed_out_in_groups(step, messages);
	else if (settings->max_receives > 0)
		bury_timed_out(step, messages);
	if (settings->retention > 0)
		expire(step, messages, MSG_BY_AGE, step->now - settings->retention, bury);
}

/* Does every change to its messages reach us, as a wake-up? */
static bool
announces_all_changes(const Queue *queue)
{
	const Trigger *trigger =
		qshape_find_trigger(queue->rel, &qlayout_tables[TABLE_MESSAGES]);

	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

static void
tend_queue(Step *step)
{
	Table *messages;

	if (!announces_all_changes(step->queue))
	{
		step->may_rest = false;
		step->bookmark = DT_NOBEGIN;
	}

	/* Nothing tells us when it is ours again. */
	if (queue_is_replicated(step->queue->relid))
		step->may_rest = false;
	else if ((messages = table_if_used(step, TABLE_MESSAGES)) != NULL)
		tend_messages(step, messages);

	expire(step, table_if_used(step, TABLE_JOBS), JOB_BY_EXPIRY, step->now, delete_row);
	expire(step, table_if_used(step, TABLE_DEDUP), DEDUP_BY_AGE,
		   step->now - step->queue->settings->dedup_window, delete_row);
}

static bool
maintain_queue(Oid relid)
{
	Step step = {.rows_left = STEP_ROWS, .next_due = DT_NOEND};
	Rest *rest = rest_begin_visit(relid, &step.may_rest);

	if ((step.queue = queue_open_relid(relid, QUEUE_MISSING_OK)) == NULL)
		return false;

	step.now = GetCurrentTimestamp();
	step.bookmark = rest->bookmark;
	visibility_push_snapshot();
	tend_queue(&step);
	queue_close(step.queue);
	PopActiveSnapshot();

	/* What we have removed comes back if our commit fails, so that takes another look. */
	rest->bookmark = step.bookmark;
	if (step.may_rest && step.rows_left == STEP_ROWS)
		rest->until = step.next_due;
	return step.rows_left == 0;
}

const Chore queue_maintenance_chore = {
	.name = "queue maintenance",
	.list = queue_list_unrested,
	.step = maintain_queue,
};
