/*-------------------------------------------------------------------------
 *
 * claim.c
 *	  Taking messages from a queue, without waiting.
 *
 * A claim is an update of the message's row that gives up if anyone else has the
 * row.  So there are never two holders, and an uncommitted claim blocks nobody.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "queue/engine/bounds.h"
#include "queue/engine/cap.h"
#include "queue/engine/claim.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/settle.h"
#include "queue/engine/store.h"
#include "queue/table/lane.h"

/* A receipt is the id in decimal, a dash, and the lease in this many hex digits. */
#define LEASE_DIGITS 16

#define MIN_STAKE 8

static text *
format_receipt(Receipt receipt)
{
	text *result = palloc(VARHDRSZ + MAXINT8LEN + 1 + LEASE_DIGITS);
	char *end = VARDATA(result) + pg_lltoa(receipt.id, VARDATA(result));

	*end++ = '-';
	for (int shift = 4 * (LEASE_DIGITS - 1); shift >= 0; shift -= 4)
		*end++ = "0123456789abcdef"[((uint64) receipt.lease >> shift) & 0xF];
	SET_VARSIZE(result, end - (char *) result);
	return result;
}

Receipt
queue_parse_receipt(const text *receipt)
{
	char buffer[MAXINT8LEN + 1 + LEASE_DIGITS + 1];
	Receipt result;
	char *end;

	text_to_cstring_buffer(receipt, buffer, sizeof(buffer));
	result.id = strtoll(buffer, &end, 10);
	if (VARSIZE_ANY_EXHDR(receipt) >= sizeof(buffer) || end == buffer || *end++ != '-' ||
		strspn(end, "0123456789abcdef") != LEASE_DIGITS || end[LEASE_DIGITS] != '\0')
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("malformed receipt"),
				 errhint("Pass the column \"receipt\" of mq.read() unchanged.")));
	result.lease = (int64) strtoull(end, NULL, 16);
	return result;
}

/* Strong random numbers come dear one at a time. */
static int64
new_lease(void)
{
	static int64 pool[64];
	static int left;
	int64 lease;

	do
	{
		if (left == 0)
		{
			if (!pg_strong_random(pool, sizeof(pool)))
				elog(ERROR, "could not generate random values");
			left = lengthof(pool);
		}
		lease = pool[--left];
	} while (lease == LEASE_BACKING_OFF);
	return lease;
}

static struct varlena *
copy_column(const Row *row, int column)
{
	if (row->isnull[column])
		return NULL;
	return (struct varlena *) DatumGetPointer(datumCopy(row->values[column], false, -1));
}

Delivery *
queue_row_to_delivery(const Row *row)
{
	Delivery *delivery = palloc(sizeof(Delivery));

	delivery->receipt = (Receipt){row_int64(row, MSG_ID), row_int64(row, MSG_LEASE)};
	delivery->read_ct = row_int32(row, MSG_READ_CT);
	delivery->enqueued_at = row_int64(row, MSG_ENQUEUED_AT);
	delivery->last_read_at = row_int64(row, MSG_LAST_READ_AT);
	delivery->vt = row_int64(row, MSG_VT);
	delivery->message = copy_column(row, MSG_MESSAGE);
	delivery->headers = copy_column(row, MSG_HEADERS);
	delivery->group_id = copy_column(row, MSG_GROUP);
	return delivery;
}

void
queue_delivery_to_datums(const Delivery *delivery, Datum *values, bool *isnull)
{
	bool held = delivery->receipt.lease != LEASE_BACKING_OFF;
	NullableDatum columns[DELIVERY_COLUMNS] = {
		{Int64GetDatum(delivery->receipt.id)},
		{PointerGetDatum(held ? format_receipt(delivery->receipt) : NULL), !held},
		{Int32GetDatum(delivery->read_ct)},
		{TimestampTzGetDatum(delivery->enqueued_at)},
		{TimestampTzGetDatum(delivery->vt)},
		{PointerGetDatum(delivery->message), delivery->message == NULL},
		{PointerGetDatum(delivery->headers), delivery->headers == NULL},
		{PointerGetDatum(delivery->group_id), delivery->group_id == NULL},
	};

	for (int i = 0; i < DELIVERY_COLUMNS; i++)
	{
		values[i] = columns[i].value;
		isnull[i] = columns[i].isnull;
	}
}

static bool
is_capped(const Claim *claim)
{
	return claim->queue->settings->max_in_flight > 0 && !claim->request->pop;
}

/*
 * A stake costs a descent.  That pays for a batch, which others would otherwise
 * follow row by row, and in a transaction that reads again and again.  It also hides
 * rows from others, so it is only for those who will take whatever they find.
 */
static bool
is_worth_a_stake(const Claim *claim)
{
	return !claim->only_count && claim->request->filter == NULL &&
		   !queue_table(claim->queue, TABLE_MESSAGES)->caller_policies &&
		   (claim->wanted >= MIN_STAKE ||
			TransactionIdIsValid(GetTopTransactionIdIfAny()));
}

void
queue_claim_begin(Queue *queue, const ReadRequest *request, bool only_count, Claim *claim)
{
	int64 vt =
		request->vt == QUEUE_DEFAULT ? queue->settings->visibility_timeout : request->vt;

	*claim = (Claim){.queue = queue,
					 .request = request,
					 .only_count = only_count,
					 .wanted = request->qty,
					 .most = request->qty,
					 .next_due = DT_NOEND};

	if (is_capped(claim))
	{
		int room;

		queue_cap_enter(queue);
		room = queue_cap_room(queue, &claim->next_due);
		claim->wanted = Min(claim->wanted, room);
		claim->most = Min(claim->most, queue->settings->max_in_flight);
	}

	claim->may_stake = is_worth_a_stake(claim);

	/* Even a vt of zero must hide a message from the rest of this claim. */
	claim->now = GetCurrentTimestamp();
	claim->vt = claim->now + Max(vt, 1);
}

void
queue_claim_end(Claim *claim)
{
	if (is_capped(claim))
		queue_cap_leave(claim->queue);
}

/* Turn the row into its next version, and write that.  One claim has one lease. */
static bool
hide(Claim *claim, Row *row)
{
	int32 read_ct = row_int32(row, MSG_READ_CT);

	if (claim->lease == LEASE_BACKING_OFF)
		claim->lease = new_lease();

	row_set(row, MSG_READ_CT, Int32GetDatum(read_ct + (read_ct < PG_INT32_MAX)));
	row_set(row, MSG_LAST_READ_AT, TimestampTzGetDatum(claim->now));
	row_set(row, MSG_VT, TimestampTzGetDatum(claim->vt));
	row_set(row, MSG_LEASE, Int64GetDatum(claim->lease));
	row_set(row, MSG_CHANGES, Int64GetDatum(row_int64(row, MSG_CHANGES) + 1));
	if (!qtable_update(queue_table(claim->queue, TABLE_MESSAGES), row, WRITE_OR_SKIP))
		return false;

	queue_announce_change(claim->queue);
	return true;
}

static bool
deliver(Claim *claim, const Row *row)
{
	Row taken = *row;

	if (!claim->request->pop)
	{
		if (!hide(claim, &taken))
			return false;
	}
	else
	{
		if (!queue_finish(claim->queue, row, NULL, false, WRITE_OR_SKIP))
			return false;
		row_set_null(&taken, MSG_LEASE);
	}

	claim->deliveries = lappend(claim->deliveries, queue_row_to_delivery(&taken));
	return true;
}

bool
queue_claim_may_tidy(Claim *claim)
{
	if (claim->count > 0 || !claim->request->will_wait)
		return true;
	claim->untidy = true;
	claim->wanted = 0;
	return false;
}

/*
 * A count takes a burial for granted only if it is sure, lest it promise what a
 * group has behind.
 */
static bool
bury(Claim *claim, const Row *row)
{
	if (!queue_can_bury(claim->queue))
		return false;
	if (claim->only_count)
		return !queue_burial_may_fail(claim->queue);
	return queue_claim_may_tidy(claim) &&
		   queue_bury_doomed(claim->queue, row, claim->now);
}

OfferResult
queue_claim_offer(Claim *claim, const Row *row)
{
	const ReadRequest *request = claim->request;
	Queue *queue = claim->queue;

	if (row_int64(row, MSG_VT) > claim->now)
	{
		queue_claim_expect(claim, row_int64(row, MSG_VT));
		return OFFER_PASSED;
	}

	if (queue_doom_of(queue, row, claim->now) != DOOM_NONE)
		return bury(claim, row) ? OFFER_BURIED : OFFER_PASSED;

	if (request->filter != NULL && !request->filter(row, request->filter_arg))
		return OFFER_PASSED;
	if (claim->only_count ? !qtable_shows(queue_table(queue, TABLE_MESSAGES), row)
						  : !deliver(claim, row))
		return OFFER_PASSED;

	claim->count++;
	return OFFER_TAKEN;
}

const Row *
queue_next_candidate(LaneScan *lane)
{
	while (qlane_next(lane))
	{
		if (!qscan_row_in_doubt(&lane->scan) &&
			(!IsolationUsesXactSnapshot() ||
			 qscan_row_visible(&lane->scan, GetTransactionSnapshot())))
			return &lane->scan.row;
	}
	return NULL;
}

void
queue_claim_offer_fresh(Claim *claim, LaneScan *lane, bool none_due)
{
	if (claim->may_stake && none_due && !qlane_stake(lane, claim->wanted - claim->count))
		return;
	if (queue_claim_offer(claim, &lane->scan.row) != OFFER_PASSED)
		qlane_took_row(lane);
}

/* Merge the fresh messages with those whose delay or visibility timeout is over. */
static void
claim_standard(Claim *claim)
{
	Table *table = queue_table(claim->queue, TABLE_MESSAGES);
	LaneScan fresh_lane;
	LaneScan due_lane;
	const Row *fresh;
	const Row *due;

	qlane_begin(&fresh_lane, table, MSG_BY_ID, NO_HORIZON);
	qlane_begin(&due_lane, table, MSG_BY_VT, claim->now);
	fresh = queue_next_candidate(&fresh_lane);
	due = queue_next_candidate(&due_lane);

	while (fresh != NULL || due != NULL)
	{
		bool take_due = fresh == NULL || (due != NULL && row_int64(due, MSG_VT) <=
															 row_int64(fresh, MSG_VT));

		if (take_due)
			queue_claim_offer(claim, due);
		else
			queue_claim_offer_fresh(claim, &fresh_lane, due == NULL);

		if (!queue_claim_wants_more(claim))
			break;
		if (take_due)
			due = queue_next_candidate(&due_lane);
		else
			fresh = queue_next_candidate(&fresh_lane);
	}

	queue_claim_expect(claim, qlane_lower_bound(&due_lane));
	qlane_end(&due_lane);
	qlane_end(&fresh_lane);
}

void
queue_claim(Queue *queue, const ReadRequest *request, bool only_count, Claim *claim)
{
	queue_claim_begin(queue, request, only_count, claim);
	if (queue_claim_wants_more(claim))
	{
		if (queue->settings->fifo)
			queue_fifo_claim(claim);
		else
			claim_standard(claim);
	}
	queue_claim_end(claim);
}
