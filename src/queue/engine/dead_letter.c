/*-------------------------------------------------------------------------
 *
 * dead_letter.c
 *	  Messages that will not be delivered again.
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
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/compat.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/job.h"
#include "queue/engine/origin.h"
#include "queue/engine/store.h"

Doom
queue_doom_of(const Queue *queue, const Row *row, TimestampTz now)
{
	const QueueSettings *settings = queue->settings;

	if (message_is_spent(queue, row) && row_int64(row, MSG_VT) <= now)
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

Queue *
queue_open_related(Queue *queue, const char *name)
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
		queue->dead_letters = queue_open_related(
			queue, queue_dead_letter_name(queue->name, queue->settings));
	return queue->dead_letters;
}

/* A move asks no policy, so it is not for a role that is under the target's. */
bool
queue_may_move_into(const Queue *target, Oid roleid)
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
	return queue_may_move_into(target, owner) &&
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

/*
 * Nobody has asked for this move, so its failure must not keep the other messages
 * back.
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
	while (state == DEAD_LETTER_NONE && qscan_next(&scan))
	{
		/* An orphan is of an earlier queue. */
		if (!scan.row.isnull[MSG_SOURCE_ID])
			state =
				qscan_row_in_doubt(&scan) ? DEAD_LETTER_IN_DOUBT : DEAD_LETTER_PRESENT;
	}
	qscan_end(&scan);
	return state;
}
