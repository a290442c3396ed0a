/*-------------------------------------------------------------------------
 *
 * fifo.h
 *	  FIFO queues: one reader at a time for each group, and in order.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_FIFO_H
#define SYNC_EXT_QUEUE_FIFO_H

#include "queue/engine/claim.h"

/* fifo.c */
extern void queue_fifo_claim(Claim *claim);

/* Return the group's later messages from the read that delivered this one. */
extern void queue_fifo_return_later(Queue *queue, const Row *row);

/* turn.c */

/*
 * See that the message's group is looked at no later than that time.  Call this
 * after the write that makes it necessary.  Requests for one group in a row are
 * served together, by queue_fifo_flush(), which queue_close() calls.
 */
extern void queue_fifo_request_turn(Queue *queue, const Row *message, TimestampTz due_at);
extern void queue_fifo_flush(Queue *queue);

/* Give every group that has messages a turn now. */
extern void queue_fifo_request_all_turns(Queue *queue);

/* Ensure a turn like this row of turns_<name>, or an earlier one, at once. */
extern void queue_fifo_ensure_turn(Queue *queue, Row *turn);

/* Put the messages that have used up their receives among the leases, for the worker. */
extern void queue_fifo_expose_spent(Queue *queue);

#endif /* SYNC_EXT_QUEUE_FIFO_H */
