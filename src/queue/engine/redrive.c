/*-------------------------------------------------------------------------
 *
 * redrive.c
 *	  The way back from a dead letter to its source.
 *
 * A letter knows its source by name.  If that queue is dropped the letter becomes an
 * orphan, with no source id, since a later queue of the name has other uses for it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/job.h"
#include "queue/engine/origin.h"
#include "queue/engine/redrive.h"
#include "queue/engine/store.h"

/* The open queue that a dead letter came from, or NULL if it has gone. */
static Queue *
source_of(Queue *queue, const Row *row)
{
	char *name = text_to_cstring(row_text(row, MSG_SOURCE_QUEUE));

	if (queue->source != NULL && strcmp(queue->source->name, name) != 0)
	{
		queue_close(queue->source);
		queue->source = NULL;
	}
	if (queue->source == NULL)
		queue->source = queue_open_related(queue, name);

	pfree(name);
	return queue->source;
}

static bool
buries_in(Queue *source, const Queue *queue)
{
	return queue_dead_letters(source) != NULL &&
		   source->dead_letters->relid == queue->relid;
}

void
queue_release_source_group(Queue *queue, const Row *row)
{
	Queue *source = source_of(queue, row);

	if (source != NULL && queue_dead_letters_block(source) && buries_in(source, queue))
	{
		queue_fifo_request_turn(source, row, GetCurrentTimestamp());
		queue_announce_change(source);
	}
}

/*
 * The owner of this queue can write anything into a row.  So unless the source
 * itself names this queue, that owner must be free to send to it as well.
 */
static void
check_may_return(Queue *queue, Queue *source)
{
	bool allowed = buries_in(source, queue) && queue_can_bury(source)
					   ? queue_allows(source, GetUserId(), QUEUE_SEND | QUEUE_CONSUME)
					   : queue_may_move_into(source, GetUserId()) &&
							 queue_may_move_into(source, queue->rel->rd_rel->relowner);

	if (!allowed)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to return messages from queue \"%s\" to queue "
						"\"%s\"",
						queue->name, source->name)));
}

/* The old id, unless the source has another use for it, as after RESTART IDENTITY. */
static int64
id_for_return(Queue *source, const Row *row)
{
	int64 id = row_int64(row, MSG_SOURCE_ID);
	Row other;

	if (id < 1 || id > queue_last_id(source) ||
		queue_find_message(source, id, SCAN_DIRTY, &other) ||
		queue_job_is_over(source, id) ||
		qscan_fetch(queue_table(source, TABLE_ARCHIVE), ARCHIVE_BY_ID, id, SCAN_DIRTY,
					&other))
		return queue_next_id(source);
	return id;
}

static bool
redrive_one(Queue *queue, int64 id)
{
	TimestampTz now = GetCurrentTimestamp();
	Queue *source;
	Row letter;
	Row row;

	if (!queue_lock_message(queue, id, &letter) || letter.isnull[MSG_SOURCE_QUEUE] ||
		(source = source_of(queue, &letter)) == NULL)
		return false;

	/* A stranger may have taken the name. */
	if (letter.isnull[MSG_SOURCE_ID] &&
		source->rel->rd_rel->relowner != queue->rel->rd_rel->relowner)
		return false;

	check_may_return(queue, source);
	if (!queue_remove_message(queue, &letter, WRITE_LOCKED))
		return false;

	/* Retention starts over.  It is not fresh, for its id says nothing of its time. */
	queue_init_message(&row, now - 1, now);
	id = id_for_return(source, &letter);
	row_set(&row, MSG_ID, Int64GetDatum(id));
	row_set_from(&row, MSG_MESSAGE, &letter, MSG_MESSAGE);
	queue_restore_origin(&letter, &row);
	row_set_from(&row, MSG_GROUP, &letter, MSG_GROUP);
	row_set(&row, MSG_CHANGES, Int64GetDatum(queue_job_forget(source, id) + 1));
	queue_move_in(source, &row);
	return true;
}

int64
queue_redrive(Queue *queue, const Datum *ids, int nids, int64 max_messages)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext redrive", ALLOCSET_DEFAULT_SIZES);
	int64 count = 0;
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_ID,
				visibility_push_snapshot());
	for (int i = 0; count < max_messages && (nids < 0 ? qscan_next(&scan) : i < nids);
		 i++)
	{
		int64 id = nids < 0 ? row_int64(&scan.row, MSG_ID) : DatumGetInt64(ids[i]);
		MemoryContext old_context = MemoryContextSwitchTo(context);

		count += redrive_one(queue, id);
		MemoryContextSwitchTo(old_context);
		MemoryContextReset(context);
	}
	qscan_end(&scan);
	PopActiveSnapshot();

	MemoryContextDelete(context);
	return count;
}

/* Visit the letters that the queue has in its dead-letter queue. */
static void
visit_letters(Queue *queue, void (*visit)(Queue *target, Row letter))
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext letter",
												  ALLOCSET_DEFAULT_SIZES);
	Queue *target = queue_dead_letters(queue);
	text *name = cstring_to_text(queue->name);
	RowScan scan;

	qscan_begin(&scan, queue_table(target, TABLE_MESSAGES), MSG_BY_ID,
				visibility_push_snapshot());
	while (qscan_next(&scan))
	{
		MemoryContext old_context = MemoryContextSwitchTo(context);

		if (!scan.row.isnull[MSG_SOURCE_ID] &&
			same_text(name, row_text(&scan.row, MSG_SOURCE_QUEUE)))
			visit(target, scan.row);
		MemoryContextSwitchTo(old_context);
		MemoryContextReset(context);
	}
	qscan_end(&scan);
	PopActiveSnapshot();
	MemoryContextDelete(context);
}

static void
lock_letter(Queue *target, Row letter)
{
	(void) queue_lock_message(target, row_int64(&letter, MSG_ID), &letter);
}

void
queue_lock_dead_letters(Queue *queue)
{
	visit_letters(queue, lock_letter);
}

static void
orphan_letter(Queue *target, Row letter)
{
	row_set_null(&letter, MSG_SOURCE_ID);
	queue_change_message(target, &letter, WRITE_OR_SKIP);
}

void
queue_orphan_dead_letters(Queue *queue)
{
	visit_letters(queue, orphan_letter);
}
