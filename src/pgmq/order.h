/*-------------------------------------------------------------------------
 *
 * order.h
 *	  The visible messages in pgmq's order, which is that of their ids.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_PGMQ_ORDER_H
#define SYNC_EXT_PGMQ_ORDER_H

#include "queue/engine/claim.h"
#include "queue/table/lane.h"

/* All of it is private. */
typedef struct IdOrder
{
	Claim *claim;
	LaneScan fresh_lane;
	LaneScan due_lane;
	const Row *fresh;
	bool fresh_used;
	List *due;                 /* copies, highest id first */
	MemoryContext due_context; /* of the copies; made on demand */
	bool due_ended;
} IdOrder;

/* For standard queues.  A row is good until the next call; NULL is the end. */
extern void pgmq_order_begin(IdOrder *order, Claim *claim);
extern const Row *pgmq_order_next(IdOrder *order);
extern void pgmq_order_end(IdOrder *order);

/* A QueueClaimer that takes messages in that order. */
extern void pgmq_claim(Queue *queue, const ReadRequest *request, bool only_count,
					   Claim *claim);

#endif /* SYNC_EXT_PGMQ_ORDER_H */
