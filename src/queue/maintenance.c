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

#include "queue/dead_letter.h"
#include "queue/fifo.h"
#include "queue/lane.h"
#include "queue/maintenance.h"
#include "queue/store.h"

/* Rows removed in one transaction */
#define STEP_ROWS 2000

typedef struct Step
{
	Queue *queue;
	TimestampTz now;
	int rows_left;
} Step;

/* An unused table should cost neither an index scan nor shared memory. */
static Table *
table_if_used(Step *step, TableId id)
{
	Table *table = queue_table(step->queue, id);

	return RelationGetNumberOfBlocks(table->rel) > 0 ? table : NULL;
}

static void
bury_if_doomed(Step *step, const RowScan *scan)
{
	if (!qscan_row_in_doubt(scan) &&
		queue_doom_of(step->queue, &scan->row, step->now) != DOOM_NONE &&
		queue_bury_doomed(step->queue, &scan->row, step->now))
		step->rows_left--;
}

static void
bury_from_scan(Step *step, RowScan *scan)
{
	while (step->rows_left > 0 && qscan_next(scan))
		bury_if_doomed(step, scan);
	qscan_end(scan);
}

static void
bury_timed_out(Step *step, Table *messages)
{
	LaneScan lane;
	RowScan scan;

	if (step->queue->settings->fifo)
	{
		qscan_begin(&scan, messages, MSG_LEASED_BY_GROUP, SCAN_DIRTY);
		bury_from_scan(step, &scan);
		return;
	}

	qlane_begin(&lane, messages, MSG_BY_VT, step->now);
	while (step->rows_left > 0 && qlane_next(&lane))
		bury_if_doomed(step, &lane.scan);
	qlane_end(&lane);
}

static void
begin_age_scan(RowScan *scan, Table *table, int index, TimestampTz cutoff)
{
	qscan_begin(scan, table, index, GetActiveSnapshot());
	qscan_where(scan, table->def->indexes[index].columns[0], BTLessEqualStrategyNumber,
				cutoff);
}

static void
prune(Step *step, TableId id, int index, TimestampTz cutoff)
{
	Table *table = table_if_used(step, id);
	RowScan scan;

	if (table == NULL)
		return;

	begin_age_scan(&scan, table, index, cutoff);
	while (step->rows_left > 0 && qscan_next(&scan))
		step->rows_left -= qtable_delete(table, &scan.row, WRITE_OR_SKIP);
	qscan_end(&scan);
}

static void
tend_messages(Step *step, Table *messages)
{
	const QueueSettings *settings = step->queue->settings;
	RowScan scan;

	/* After ENABLE TRIGGER ALL, a replica session's rows pass the lanes unseen. */
	if (messages->shape.trigger_firing == TRIGGER_FIRES_ON_ORIGIN)
		queue_forget_hints(step->queue);

	/* And while the trigger was off, a group could get messages and no turn. */
	if (settings->fifo && messages->shape.trigger_firing != TRIGGER_FIRES_ALWAYS)
		queue_fifo_request_all_turns(step->queue);

	if (settings->max_receives > 0)
		bury_timed_out(step, messages);
	if (settings->retention > 0)
	{
		begin_age_scan(&scan, messages, MSG_BY_AGE, step->now - settings->retention);
		bury_from_scan(step, &scan);
	}
}

static bool
maintain_queue(Oid relid)
{
	Step step = {queue_open_relid(relid, QUEUE_MISSING_OK), GetCurrentTimestamp(),
				 STEP_ROWS};
	Table *messages;

	if (step.queue == NULL)
		return false;

	if (!queue_is_replicated(step.queue->relid) &&
		(messages = table_if_used(&step, TABLE_MESSAGES)) != NULL)
		tend_messages(&step, messages);
	prune(&step, TABLE_JOBS, JOB_BY_EXPIRY, step.now);
	prune(&step, TABLE_DEDUP, DEDUP_BY_AGE,
		  step.now - step.queue->settings->dedup_window);

	queue_close(step.queue);
	return step.rows_left == 0;
}

const Chore queue_maintenance_chore = {
	.name = "queue maintenance",
	.list = queue_list,
	.step = maintain_queue,
};
