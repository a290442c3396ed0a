/*-------------------------------------------------------------------------
 *
 * fifo.c
 *	  Reading from a FIFO queue.
 *
 * A reader visits the groups whose turns are due.  A blocked group has no due
 * turn, or loses it at the first visit, so its depth costs nobody anything.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/floor.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"

/*
 * Removing a dead letter gives its group a turn.  TRUNCATE and DROP TABLE do
 * not, so such a group is also looked at this often.
 */
#define DEAD_LETTER_RECHECK (30 * USECS_PER_SEC)

/* What the messages that have a lease say about their group. */
typedef struct Leases
{
	bool in_doubt;             /* another transaction is writing one */
	TimestampTz blocked_until; /* the latest vt */
	List *lapsed;              /* copies of the rows whose vt has passed */
} Leases;

static void
begin_group_scan(RowScan *scan, Queue *queue, int index, const text *group,
				 Snapshot snapshot)
{
	/* An old snapshot must meet the messages that have gone since, and stop there. */
	bool old = snapshot != SCAN_DIRTY && IsolationUsesXactSnapshot();

	qscan_begin(scan, queue_table(queue, TABLE_MESSAGES), index, snapshot);
	qscan_where_text(scan, MSG_GROUP, group);
	qscan_where(scan, MSG_ID, BTGreaterEqualStrategyNumber,
				old ? NO_FLOOR : queue_floor_get(queue, group));
}

/* All of them count, for a late commit may have a lower id than a held message. */
static Leases
inspect_leases(Claim *claim, const text *group)
{
	Leases leases = {.blocked_until = DT_NOBEGIN};
	RowScan scan;

	begin_group_scan(&scan, claim->queue, MSG_LEASED_BY_GROUP, group, SCAN_DIRTY);
	while (!leases.in_doubt && qscan_next(&scan))
	{
		leases.in_doubt = qscan_row_in_doubt(&scan);
		leases.blocked_until = Max(leases.blocked_until, row_int64(&scan.row, MSG_VT));
		if (leases.blocked_until <= claim->now)
			leases.lapsed = lappend(leases.lapsed, qscan_copy_row(&scan));
	}
	qscan_end(&scan);
	return leases;
}

/*
 * Before the group goes to a new reader, its old one must lose all its receipts,
 * not only those of the messages that the new one takes.
 */
static bool
revoke_leases(Claim *claim, List *lapsed)
{
	Queue *queue = claim->queue;
	ListCell *cell;

	foreach(cell, lapsed)
	{
		Row *row = lfirst(cell);

		/*
		 * The worker looks only among the leases for a dead letter that has had to
		 * stay.
		 */
		if (queue_doom_of(queue, row, claim->now) == DOOM_NONE)
			row_set_null(row, MSG_LEASE);
		else if (queue_bury_doomed(queue, row, claim->now) ||
				 row_int64(row, MSG_LEASE) == LEASE_BACKING_OFF)
			continue;
		else
			row_set(row, MSG_LEASE, Int64GetDatum(LEASE_BACKING_OFF));

		if (!qtable_update(queue_table(queue, TABLE_MESSAGES), row, WRITE_OR_SKIP))
			return false;
	}

	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	return true;
}

static bool
is_own(const Row *row)
{
	return row->seen_at == InvalidCommandId;
}

/* Does our snapshot miss a dead letter of the group, or a message in [from_id, row)? */
static bool
has_unseen_predecessor(Queue *queue, const text *group, int64 from_id, const Row *row)
{
	bool found = queue_group_dead_letter(queue, group, SCAN_DIRTY) != DEAD_LETTER_NONE;
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_GROUP, SCAN_DIRTY);
	qscan_where_text(&scan, MSG_GROUP, group);
	qscan_where(&scan, MSG_ID, BTGreaterEqualStrategyNumber, from_id);
	qscan_where(&scan, MSG_ID, BTLessStrategyNumber, row_int64(row, MSG_ID));
	while (!found && qscan_next(&scan))
		found = !is_own(&scan.row) && !TransactionIdIsValid(scan.inserter) &&
				!qscan_row_visible(&scan, GetActiveSnapshot());
	qscan_end(&scan);
	return found;
}

/*
 * Take the group's messages up to the first that cannot be had.  One snapshot
 * serves for the dead letters and the messages: if it shows a message, it shows
 * every message that must go before it, in one queue or the other.  That is not so
 * of our own sends, which an old snapshot shows however late they came.
 */
static void
take_in_order(Claim *claim, const text *group)
{
	Queue *queue = claim->queue;
	int64 checked_to = NO_FLOOR;
	RowScan scan;

	if (queue_group_dead_letter(queue, group, GetActiveSnapshot()) != DEAD_LETTER_NONE)
		return;

	begin_group_scan(&scan, queue, MSG_BY_GROUP, group, GetActiveSnapshot());
	while (queue_claim_wants_more(claim) && qscan_next(&scan))
	{
		OfferResult result;

		if (IsolationUsesXactSnapshot() && is_own(&scan.row))
		{
			if (has_unseen_predecessor(queue, group, checked_to, &scan.row))
				break;
			checked_to = row_int64(&scan.row, MSG_ID);
		}

		result = queue_claim_offer(claim, &scan.row);
		if (result == OFFER_PASSED ||
			(result == OFFER_BURIED && queue_dead_letters_block(queue)))
			break;
	}
	qscan_end(&scan);
}

/* Returns whether the group yielded anything. */
static bool
visit_group(Claim *claim, const text *group)
{
	int before = claim->count;
	Leases leases;

	if (!queue_lock(claim->queue, QUEUE_LOCK_GROUP, group, false))
		return false;

	queue_floor_raise(claim->queue, group);
	visibility_push_snapshot();
	leases = inspect_leases(claim, group);
	if (!leases.in_doubt && leases.blocked_until <= claim->now &&
		(claim->only_count || leases.lapsed == NIL ||
		 (queue_claim_may_tidy(claim) && revoke_leases(claim, leases.lapsed))))
		take_in_order(claim, group);
	PopActiveSnapshot();

	queue_unlock(claim->queue, QUEUE_LOCK_GROUP, group);
	return claim->count > before;
}

/*
 * When a group that yielded nothing should next be looked at: never, if it is
 * empty, and right away if that hangs on a transaction that has yet to end.
 */
static TimestampTz
next_look(Claim *claim, const text *group)
{
	Leases leases = inspect_leases(claim, group);
	TimestampTz due = DT_NOEND;
	RowScan scan;

	if (leases.in_doubt)
		return claim->now;
	if (leases.blocked_until > claim->now)
		return leases.blocked_until;

	begin_group_scan(&scan, claim->queue, MSG_BY_GROUP, group, SCAN_DIRTY);
	if (qscan_next(&scan))
		due = qscan_row_in_doubt(&scan) ? claim->now : row_int64(&scan.row, MSG_VT);
	qscan_end(&scan);

	if (due <= claim->now &&
		queue_group_dead_letter(claim->queue, group, SCAN_DIRTY) == DEAD_LETTER_PRESENT)
		return claim->now + DEAD_LETTER_RECHECK;
	return due;
}

/*
 * A writer changes the group and then looks for a turn to rely on.  We remove
 * the turn and then look at the group again, so one of us sees the other.
 */
static void
put_off_turn(Claim *claim, Row *turn)
{
	TimestampTz due;

	if (!qtable_delete(queue_table(claim->queue, TABLE_TURNS), turn, WRITE_OR_SKIP))
		return;

	due = next_look(claim, row_text(turn, TURN_GROUP));
	row_set(turn, TURN_DUE_AT, TimestampTzGetDatum(due));
	if (due != DT_NOEND)
		queue_fifo_ensure_turn(claim->queue, turn);
}

/* One who is about to sleep writes nothing, for the locks would sleep with it. */
static void
put_off_turns(Claim *claim, List *turns)
{
	ListCell *cell;

	if (claim->only_count || (claim->count == 0 && claim->request->will_wait))
		return;
	foreach(cell, turns)
		put_off_turn(claim, lfirst(cell));
}

/* The group goes to the back of the line, or waits until our lease ends. */
static void
move_turn(Claim *claim, Row *turn)
{
	const Delivery *last = llast(claim->deliveries);

	row_set(turn, TURN_DUE_AT,
			TimestampTzGetDatum(claim->request->pop ? claim->now : claim->vt));
	row_set(turn, TURN_MSG_ID, Int64GetDatum(last->receipt.id));
	if (!qtable_update(queue_table(claim->queue, TABLE_TURNS), turn, WRITE_OR_SKIP))
		queue_fifo_ensure_turn(claim->queue, turn);
}

/*
 * A count leaves no trace in the group, so a second turn would count it twice.  Should
 * two groups hash alike, the count is short, and a batch window runs to its end.
 */
static bool
already_counted(HTAB **counted, const text *group)
{
	uint64 hash = group == NULL
					  ? 0
					  : hash_bytes_extended((const unsigned char *) VARDATA_ANY(group),
											VARSIZE_ANY_EXHDR(group), 0);
	HASHCTL control = {
		.keysize = sizeof(hash), .entrysize = sizeof(hash), .hcxt = CurrentMemoryContext};
	bool found;

	if (*counted == NULL)
		*counted = hash_create("sync_ext counted groups", 16, &control,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	hash_search(*counted, &hash, HASH_ENTER, &found);
	return found;
}

void
queue_fifo_claim(Claim *claim)
{
	HTAB *counted = NULL;
	List *premature = NIL;
	LaneScan lane;

	queue_fifo_flush(claim->queue);
	qlane_begin(&lane, queue_table(claim->queue, TABLE_TURNS), TURN_BY_TIME, claim->now);

	/* Turns that others are writing count too, lest they hold their groups up. */
	while (queue_claim_wants_more(claim) && qlane_next(&lane))
	{
		Row turn = lane.scan.row;
		const text *group = row_text(&turn, TURN_GROUP);

		if (TransactionIdIsValid(lane.scan.inserter) ||
			(claim->only_count && already_counted(&counted, group)))
			continue;

		if (visit_group(claim, group))
		{
			if (!claim->only_count)
				move_turn(claim, &turn);
		}
		else if (!qscan_row_in_doubt(&lane.scan))
		{
			TimestampTz due = next_look(claim, group);

			queue_claim_expect(claim, due);
			if (due > claim->now)
				premature = lappend(premature, qscan_copy_row(&lane.scan));
		}
	}

	queue_claim_expect(claim, qlane_lower_bound(&lane));
	qlane_end(&lane);
	put_off_turns(claim, premature);
}

void
queue_fifo_return_later(Queue *queue, const Row *row)
{
	int64 lease = row_int64(row, MSG_LEASE);
	RowScan scan;

	begin_group_scan(&scan, queue, MSG_LEASED_BY_GROUP, row_text(row, MSG_GROUP),
					 visibility_push_snapshot());
	qscan_where(&scan, MSG_ID, BTGreaterStrategyNumber, row_int64(row, MSG_ID));
	while (qscan_next(&scan))
	{
		Row later;

		/* That one has been returned already, and with it all that follow it. */
		if (row_int64(&scan.row, MSG_LEASE) != lease)
			break;
		if (!queue_lock_message(queue, row_int64(&scan.row, MSG_ID), &later) ||
			row_int64(&later, MSG_LEASE) != lease)
			continue;

		row_set(&later, MSG_READ_CT,
				Int32GetDatum(Max(row_int32(&later, MSG_READ_CT), 1) - 1));
		row_set(&later, MSG_VT, TimestampTzGetDatum(GetCurrentTimestamp()));
		row_set_null(&later, MSG_LEASE);
		queue_change_message(queue, &later, WRITE_LOCKED);
	}
	qscan_end(&scan);
	PopActiveSnapshot();
}

void
queue_fifo_expose_spent(Queue *queue)
{
	Table *messages = queue_table(queue, TABLE_MESSAGES);
	RowScan scan;

	qscan_begin(&scan, messages, SCAN_HEAP, visibility_push_snapshot());
	while (queue->settings->max_receives > 0 && qscan_next(&scan))
	{
		if (!scan.row.isnull[MSG_LEASE] || !message_is_spent(queue, &scan.row))
			continue;
		row_set(&scan.row, MSG_LEASE, Int64GetDatum(LEASE_BACKING_OFF));
		(void) qtable_update(messages, &scan.row, WRITE_OR_SKIP);
	}
	qscan_end(&scan);
	PopActiveSnapshot();
}
