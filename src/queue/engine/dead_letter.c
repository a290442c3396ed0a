/*-------------------------------------------------------------------------
 *
 * dead_letter.c
 *	  Messages that will not be delivered again, and the way back for them.
 *
 * Any queue can be a dead-letter queue, and can have one of its own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/compat.h"
#include "common/visibility.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/job.h"
#include "queue/engine/origin.h"
#include "queue/engine/store.h"

Doom
queue_doom_of(const Queue *queue, const Row *row, TimestampTz now)
{
	const QueueSettings *settings = queue->settings;

	if (settings->max_receives > 0 &&
		row_int32(row, MSG_READ_CT) >= settings->max_receives &&
		row_int64(row, MSG_VT) <= now)
		return DOOM_TIMED_OUT;
	if (settings->retention > 0 &&
		row_int64(row, MSG_ENQUEUED_AT) <= now - settings->retention &&
		!message_is_held(row, now))
		return DOOM_EXPIRED;
	return DOOM_NONE;
}

text *
queue_doom_error(const Row *row, Doom doom)
{
	if (doom == DOOM_EXPIRED)
		return cstring_to_text("retention period expired");
	if (!row->isnull[MSG_ERROR])
		return row_text(row, MSG_ERROR);
	return cstring_to_text(doom == DOOM_NACKED ? "too many receives"
											   : "visibility timeout expired");
}

/* Open a queue on behalf of another, for as long as that one is open. */
static Queue *
open_related(Queue *queue, const char *name)
{
	MemoryContext old_context = MemoryContextSwitchTo(GetMemoryChunkContext(queue));
	Queue *related =
		queue_open(name, QUEUE_MISSING_OK | (queue->flags & QUEUE_READ_ONLY));

	MemoryContextSwitchTo(old_context);
	return related;
}

static bool
wants_dead_letters(const Queue *queue)
{
	return queue->settings->max_receives > 0 ||
		   NameStr(queue->settings->dead_letter_queue)[0];
}

Queue *
queue_dead_letters(Queue *queue)
{
	if (queue->dead_letters == NULL && wants_dead_letters(queue))
		queue->dead_letters =
			open_related(queue, queue_dead_letter_name(queue->name, queue->settings));
	return queue->dead_letters;
}

/* A move asks no policy, so it is not for a role that is under the target's. */
static bool
may_move_into(const Queue *target, Oid roleid)
{
	return queue_allows(target, roleid, QUEUE_SEND) &&
		   (queue_allows(target, roleid, QUEUE_OWN) ||
			check_enable_rls(target->relid, roleid, true) != RLS_ENABLED);
}

/*
 * Messages move on the authority of the queue's owner.  A name that we made up
 * must moreover not lead to a stranger, who may have taken it since.
 */
bool
queue_can_bury(Queue *queue)
{
	Queue *target = queue_dead_letters(queue);
	Oid owner = queue->rel->rd_rel->relowner;

	if (target == NULL)
		return !wants_dead_letters(queue);
	return may_move_into(target, owner) &&
		   (NameStr(queue->settings->dead_letter_queue)[0] ||
			target->rel->rd_rel->relowner == owner);
}

static void
add_dead_letter(Queue *queue, const Row *row, Doom doom)
{
	Queue *target = queue_dead_letters(queue);
	TimestampTz now = GetCurrentTimestamp();
	text *error = queue_doom_error(row, doom);
	Row letter = *row;

	if (!queue_can_bury(queue))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("dead-letter queue of queue \"%s\" is missing, or is not open to "
						"its owner",
						queue->name),
				 errhint("Call mq.configure() to make it again, or to name another.")));

	queue_job_record(queue, row, doom == DOOM_EXPIRED ? JOB_EXPIRED : JOB_DEAD, NULL,
					 error);

	if (target != NULL)
	{
		queue_init_message(&letter, now, now);
		row_set(&letter, MSG_ID, Int64GetDatum(queue_next_id(target)));
		row_set_from(&letter, MSG_MESSAGE, row, MSG_MESSAGE);
		row_set_from(&letter, MSG_GROUP, row, MSG_GROUP);
		row_set(&letter, MSG_SOURCE_QUEUE, CStringGetTextDatum(queue->name));
		row_set_from(&letter, MSG_SOURCE_ID, row, MSG_ID);
	}
	row_set_pointer(&letter, MSG_HEADERS, queue_headers_with_origin(queue, row, error));

	if (target != NULL)
		queue_move_in(target, &letter);
	else
		queue_add_to_archive(queue, &letter);
}

/* One read may meet any number of expired messages, so each has memory of its own. */
void
queue_add_dead_letter(Queue *queue, const Row *row, Doom doom)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext dead letter", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(context);

	add_dead_letter(queue, row, doom);
	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(context);
}

bool
queue_bury(Queue *queue, const Row *row, Doom doom, WriteWait wait)
{
	if (!queue_remove_message(queue, row, wait))
		return false;
	queue_add_dead_letter(queue, row, doom);
	return true;
}

typedef struct Burial
{
	const Queue *queue;
	const Row *row;
	Doom doom;
	bool done;
} Burial;

/* A subtransaction needs a handle of its own. */
static bool
attempt_burial(void *arg)
{
	Burial *burial = arg;
	Queue *queue = queue_open_relid(burial->queue->relid, burial->queue->flags);

	burial->done = queue_bury(queue, burial->row, burial->doom, WRITE_OR_SKIP);
	queue_close(queue);
	return true;
}

bool
queue_burial_may_fail(Queue *queue)
{
	Queue *target = queue_dead_letters(queue);
	const Table *table = target != NULL ? queue_table(target, TABLE_MESSAGES)
										: queue_table(queue, TABLE_ARCHIVE);

	return table->shape.may_refuse || queue_table(queue, TABLE_JOBS)->shape.may_refuse;
}

/* Nobody has asked for this move, so its failure must not keep the other messages back.
 */
bool
queue_bury_doomed(Queue *queue, const Row *row, TimestampTz now)
{
	Burial burial = {queue, row, queue_doom_of(queue, row, now)};
	ErrorData *error;

	if (!queue_can_bury(queue))
		return false;
	if (!queue_burial_may_fail(queue))
		return queue_bury(queue, row, burial.doom, WRITE_OR_SKIP);

	if ((error = attempt_call(attempt_burial, &burial)) == NULL)
		return burial.done;
	ereport(WARNING,
			(errcode(error->sqlerrcode),
			 errmsg("could not move dead letter %lld out of queue \"%s\": %s",
					(long long) row_int64(row, MSG_ID), queue->name, error->message)));
	FreeErrorData(error);
	return false;
}

bool
queue_dead_letters_block(const Queue *queue)
{
	return queue->settings->fifo && queue->settings->strict_order &&
		   wants_dead_letters(queue);
}

DeadLetterState
queue_group_dead_letter(Queue *queue, const text *group, Snapshot snapshot)
{
	DeadLetterState state = DEAD_LETTER_NONE;
	RowScan scan;

	if (!queue_dead_letters_block(queue) || queue_dead_letters(queue) == NULL)
		return DEAD_LETTER_NONE;

	qscan_begin(&scan, queue_table(queue->dead_letters, TABLE_MESSAGES), MSG_BY_SOURCE,
				snapshot);
	qscan_where_text(&scan, MSG_SOURCE_QUEUE, cstring_to_text(queue->name));
	qscan_where_text(&scan, MSG_GROUP, group);
	if (qscan_next(&scan))
		state = qscan_row_in_doubt(&scan) ? DEAD_LETTER_IN_DOUBT : DEAD_LETTER_PRESENT;
	qscan_end(&scan);
	return state;
}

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
		queue->source = open_related(queue, name);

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
					   : may_move_into(source, GetUserId()) &&
							 may_move_into(source, queue->rel->rd_rel->relowner);

	if (!allowed)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to return messages from queue \"%s\" to queue "
						"\"%s\"",
						queue->name, source->name)));
}

/* The old id, unless the source has been made anew and has another use for it. */
static int64
id_for_return(Queue *source, const Row *row)
{
	int64 id = row_int64(row, MSG_SOURCE_ID);
	Row other;

	if (id < 1 || id > queue_last_id(source) ||
		queue_find_message(source, id, SCAN_DIRTY, &other) ||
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
