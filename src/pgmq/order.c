/*-------------------------------------------------------------------------
 *
 * order.c
 *	  The visible messages in pgmq's order, which is that of their ids.
 *
 * Messages that were once hidden are indexed by the time they fell due.  To sort
 * them all would make each read as slow as their backlog is long, so we sort a
 * few at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "pgmq/order.h"

#define MIN_SORTED 32

void
pgmq_order_begin(IdOrder *order, Claim *claim)
{
	Table *table = queue_table(claim->queue, TABLE_MESSAGES);

	order->claim = claim;
	order->fresh_used = true;
	order->due = NIL;
	order->due_context = NULL;
	order->due_ended = false;
	qlane_begin(&order->fresh_lane, table, MSG_BY_ID, NO_HORIZON);
	qlane_begin(&order->due_lane, table, MSG_BY_VT, claim->now);
}

static int
higher_id_first(const ListCell *a, const ListCell *b)
{
	return compare_int64(row_int64(lfirst(b), MSG_ID), row_int64(lfirst(a), MSG_ID));
}

/* A conditional read may pass over the whole backlog, so keep only these few. */
static void
add_due(IdOrder *order)
{
	MemoryContext old_context;

	if (order->due_context == NULL)
		order->due_context = AllocSetContextCreate(
			CurrentMemoryContext, "sync_ext pgmq due", ALLOCSET_DEFAULT_SIZES);
	else if (order->due == NIL)
		MemoryContextReset(order->due_context);

	old_context = MemoryContextSwitchTo(order->due_context);
	order->due = lappend(order->due, qscan_copy_row(&order->due_lane.scan));
	MemoryContextSwitchTo(old_context);
}

static void
sort_more_due(IdOrder *order)
{
	while (!order->due_ended &&
		   list_length(order->due) < Max(order->claim->wanted, MIN_SORTED))
	{
		if (queue_next_candidate(&order->due_lane) == NULL)
			order->due_ended = true;
		else
			add_due(order);
	}
	list_sort(order->due, higher_id_first);
}

const Row *
pgmq_order_next(IdOrder *order)
{
	const Row *due;

	if (order->fresh_used)
		order->fresh = queue_next_candidate(&order->fresh_lane);
	if (order->due == NIL)
		sort_more_due(order);

	due = order->due == NIL ? NULL : llast(order->due);
	order->fresh_used =
		order->fresh != NULL &&
		(due == NULL || row_int64(order->fresh, MSG_ID) < row_int64(due, MSG_ID));
	if (order->fresh_used)
		return order->fresh;

	order->due = list_delete_last(order->due);
	return due;
}

void
pgmq_order_end(IdOrder *order)
{
	queue_claim_expect(order->claim, qlane_lower_bound(&order->due_lane));
	qlane_end(&order->due_lane);
	qlane_end(&order->fresh_lane);
	if (order->due_context != NULL)
		MemoryContextDelete(order->due_context);
}

void
pgmq_claim(Queue *queue, const ReadRequest *request, bool only_count, Claim *claim)
{
	IdOrder order;
	const Row *row;

	if (queue->settings->fifo)
	{
		queue_claim(queue, request, only_count, claim);
		return;
	}

	queue_claim_begin(queue, request, only_count, claim);
	pgmq_order_begin(&order, claim);
	while (queue_claim_wants_more(claim) && (row = pgmq_order_next(&order)) != NULL)
	{
		if (order.fresh_used)
			queue_claim_offer_fresh(claim, &order.fresh_lane, order.due == NIL);
		else
			queue_claim_offer(claim, row);
	}
	pgmq_order_end(&order);
	queue_claim_end(claim);
}
