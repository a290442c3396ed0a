/*-------------------------------------------------------------------------
 *
 * cap.c
 *	  The limit on how many messages are held at once.
 *
 * There is no counter to keep right through rollbacks, crashes and plain SQL:
 * we count the held rows.  A dirty scan includes the uncommitted claims, and a
 * lane keeps its cost down to the number of messages held.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/timestamp.h"

#include "queue/engine/cap.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"

void
queue_cap_enter(Queue *queue)
{
	queue_lock(queue, QUEUE_LOCK_CAP, NULL, true);
}

int
queue_cap_room(Queue *queue, TimestampTz *next_due)
{
	Size capacity = 64;
	Size count = 0;
	Datum *ids = palloc(capacity * sizeof(Datum));
	TimestampTz now = GetCurrentTimestamp();
	LaneScan lane;
	const Row *row = &lane.scan.row;

	qlane_begin(&lane, queue_table(queue, TABLE_MESSAGES), MSG_LEASED_BY_VT, NO_HORIZON);
	while (qlane_next(&lane))
	{
		/* An uncommitted claim holds its message, whatever the vt. */
		if (message_is_held(row, now))
			*next_due = Min(*next_due, row_int64(row, MSG_VT));
		else if (!TransactionIdIsValid(lane.scan.inserter) ||
				 row_int64(row, MSG_LEASE) == LEASE_BACKING_OFF)
			continue;

		if (count == capacity)
			ids = repalloc_huge(ids, (capacity *= 2) * sizeof(Datum));
		ids[count++] = Int64GetDatum(row_int64(row, MSG_ID));
	}
	qlane_end(&lane);

	/* A message that another transaction is changing shows in each of its versions. */
	qsort(ids, count, sizeof(Datum), compare_id_datums);
	count = qunique(ids, count, sizeof(Datum), compare_id_datums);
	pfree(ids);

	return Max(queue->settings->max_in_flight - (int64) count, 0);
}

void
queue_cap_leave(Queue *queue)
{
	queue_unlock(queue, QUEUE_LOCK_CAP, NULL);
}
