/*-------------------------------------------------------------------------
 *
 * settle.c
 *	  What becomes of a message: by its holder's receipt, or by its id.
 *
 * A receipt is good for as long as its lease is in the message's row.  So it
 * outlasts the visibility timeout, until the message goes to someone else.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "queue/engine/bounds.h"
#include "queue/engine/cap.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/job.h"
#include "queue/engine/settle.h"
#include "queue/engine/store.h"

#define MAX_ERROR_BYTES 8192
#define FIRST_BACKOFF USECS_PER_SEC
#define MAX_BACKOFF (15 * USECS_PER_MINUTE)

static bool
receipt_matches(Receipt receipt, const Row *row)
{
	return receipt.lease != LEASE_BACKING_OFF &&
		   receipt.lease == row_int64(row, MSG_LEASE);
}

/* A stale receipt must neither wait for the message's new holder nor lock it out. */
static bool
lock_by_receipt(Queue *queue, Receipt receipt, Row *row)
{
	bool stale = queue_find_message(queue, receipt.id, visibility_push_snapshot(), row) &&
				 !receipt_matches(receipt, row);

	PopActiveSnapshot();
	return !stale && queue_lock_message(queue, receipt.id, row) &&
		   receipt_matches(receipt, row);
}

void
queue_reject_receipt(Queue *queue, Receipt receipt)
{
	if (queue_job_was_cancelled(queue, receipt))
		ereport(ERROR, (errcode(ERRCODE_MESSAGE_CANCELLED),
						errmsg("message %lld of queue \"%s\" was cancelled",
							   (long long) receipt.id, queue->name)));
	ereport(ERROR,
			(errcode(ERRCODE_STALE_RECEIPT),
			 errmsg("stale receipt for message %lld of queue \"%s\"",
					(long long) receipt.id, queue->name),
			 errdetail("The message has been finished or returned, has gone to another "
					   "reader, or has lapsed and cannot be held again.")));
}

bool
queue_finish(Queue *queue, const Row *row, Jsonb *result, bool archive, WriteWait wait)
{
	if (!queue_remove_message(queue, row, wait))
		return false;
	if (archive)
		queue_add_to_archive(queue, row);
	if (result != NULL || !row->isnull[MSG_PROGRESS])
		queue_job_record(queue, row, JOB_DONE, result, NULL);
	return true;
}

bool
queue_ack(Queue *queue, Receipt receipt, Jsonb *result, bool archive)
{
	const Row *glimpse = queue_glance_at_message(queue, receipt.id);
	Row row;

	if (glimpse != NULL && receipt_matches(receipt, glimpse) &&
		queue_finish(queue, glimpse, result, archive, WRITE_OR_SKIP))
		return true;
	return lock_by_receipt(queue, receipt, &row) &&
		   queue_finish(queue, &row, result, archive, WRITE_LOCKED);
}

bool
queue_delete(Queue *queue, int64 id, bool archive)
{
	const Row *glimpse = queue_glance_at_message(queue, id);
	Row row;

	if (glimpse != NULL && queue_finish(queue, glimpse, NULL, archive, WRITE_OR_SKIP))
		return true;
	return queue_lock_message(queue, id, &row) &&
		   queue_finish(queue, &row, NULL, archive, WRITE_LOCKED);
}

/* A long error is cut short, for to refuse it would leave the message held. */
static void
set_error(Row *row, const text *error)
{
	int length;

	if (error == NULL)
		return;
	length = pg_mbcliplen(VARDATA_ANY(error), VARSIZE_ANY_EXHDR(error), MAX_ERROR_BYTES);
	row_set_pointer(row, MSG_ERROR, cstring_to_text_with_len(VARDATA_ANY(error), length));
}

/* Between half and all of a second, doubled with each receive. */
static int64
backoff(const Nack *nack, const Row *row)
{
	int doublings = Min(Max(row_int32(row, MSG_READ_CT), 1) - 1, 30);
	int64 limit =
		nack->max_backoff > 0 ? Min(nack->max_backoff, MAX_BACKOFF) : MAX_BACKOFF;
	int64 half = Min(FIRST_BACKOFF << doublings, limit) / 2;

	/* The lease is random, but all the messages of a read share it. */
	uint32 jitter = hash_bytes_uint32(row_int64(row, MSG_LEASE) + row_int64(row, MSG_ID));

	return half + jitter % (half + 1);
}

bool
queue_nack(Queue *queue, Receipt receipt, const Nack *nack)
{
	int64 delay = nack->delay;
	Row row;

	if (!lock_by_receipt(queue, receipt, &row))
		return false;
	if (queue->settings->fifo)
		queue_fifo_return_later(queue, &row);

	set_error(&row, nack->error);
	if (!nack->counts)
		row_set(&row, MSG_READ_CT,
				Int32GetDatum(Max(row_int32(&row, MSG_READ_CT), 1) - 1));
	else if (message_is_spent(queue, &row) && queue_can_bury(queue))
		return queue_bury(queue, &row, DOOM_NACKED, WRITE_LOCKED);

	if (delay == QUEUE_DEFAULT)
		delay = nack->counts ? backoff(nack, &row) : 0;
	row_set(&row, MSG_VT, TimestampTzGetDatum(GetCurrentTimestamp() + delay));
	if (queue->settings->fifo && delay > 0)
		row_set(&row, MSG_LEASE, Int64GetDatum(LEASE_BACKING_OFF));
	else
		row_set_null(&row, MSG_LEASE);
	return queue_change_message(queue, &row, WRITE_LOCKED);
}

bool
queue_fail(Queue *queue, Receipt receipt, text *error)
{
	Row row;

	if (!lock_by_receipt(queue, receipt, &row))
		return false;
	if (queue->settings->fifo)
		queue_fifo_return_later(queue, &row);

	set_error(&row, error);
	return queue_bury(queue, &row, DOOM_NACKED, WRITE_LOCKED);
}

/*
 * Write a locked message with a new vt.  A hold that has lapsed may have lost its
 * place under the cap to another; then we return false, or else end the lease.
 */
static bool
move_vt(Queue *queue, Row *row, TimestampTz vt, bool lease_required)
{
	bool capped = queue->settings->max_in_flight > 0;
	TimestampTz next_due = DT_NOEND;
	bool moved = false;

	/* Its job is reported as ended, and must not come back to life. */
	if (lease_required && queue_doom_of(queue, row, GetCurrentTimestamp()) != DOOM_NONE)
		return false;

	if (capped)
	{
		TimestampTz now;

		queue_cap_enter(queue);
		now = GetCurrentTimestamp();
		if (row_int64(row, MSG_VT) <= now && vt > now &&
			queue_cap_room(queue, &next_due) == 0)
			row_set_null(row, MSG_LEASE);
	}

	row_set(row, MSG_VT, TimestampTzGetDatum(vt));
	if (!lease_required || !row->isnull[MSG_LEASE])
		moved = queue_change_message(queue, row, WRITE_LOCKED);

	if (capped)
		queue_cap_leave(queue);
	return moved;
}

bool
queue_extend(Queue *queue, Receipt receipt, int64 vt)
{
	Row row;

	return lock_by_receipt(queue, receipt, &row) &&
		   move_vt(queue, &row, GetCurrentTimestamp() + vt, true);
}

bool
queue_progress(Queue *queue, Receipt receipt, Jsonb *progress)
{
	TimestampTz renewed;
	Row row;

	if (!lock_by_receipt(queue, receipt, &row))
		return false;

	renewed = GetCurrentTimestamp() + queue->settings->visibility_timeout;
	row_set_pointer(&row, MSG_PROGRESS, progress);
	return move_vt(queue, &row, Max(renewed, row_int64(&row, MSG_VT)), true);
}

bool
queue_set_vt(Queue *queue, int64 id, TimestampTz vt, Row *row)
{
	return queue_lock_message(queue, id, row) && move_vt(queue, row, vt, false);
}

bool
queue_cancel(Queue *queue, int64 id)
{
	Row row;

	/* A doomed job has ended, whether or not anyone has got round to moving it. */
	if (!queue_lock_message(queue, id, &row) ||
		queue_doom_of(queue, &row, GetCurrentTimestamp()) != DOOM_NONE ||
		!queue_remove_message(queue, &row, WRITE_LOCKED))
		return false;
	queue_job_record(queue, &row, JOB_CANCELLED, NULL, NULL);
	return true;
}

/* Row by row, so that unlike TRUNCATE it holds up neither senders nor dumps. */
int64
queue_purge(Queue *queue)
{
	int64 count = 0;
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_ID,
				visibility_push_snapshot());
	while (qscan_next(&scan))
	{
		Row row;

		if (queue_remove_message(queue, &scan.row, WRITE_OR_SKIP) ||
			(queue_lock_message(queue, row_int64(&scan.row, MSG_ID), &row) &&
			 queue_remove_message(queue, &row, WRITE_LOCKED)))
			count++;
	}
	qscan_end(&scan);
	PopActiveSnapshot();
	return count;
}
