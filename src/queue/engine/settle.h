/*-------------------------------------------------------------------------
 *
 * settle.h
 *	  What becomes of a message: by its holder's receipt, or by its id.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SETTLE_H
#define SYNC_EXT_QUEUE_SETTLE_H

#include "utils/jsonb.h"

#include "queue/engine/claim.h"

#define ERRCODE_STALE_RECEIPT MAKE_SQLSTATE('M', 'Q', '0', '0', '1')
#define ERRCODE_MESSAGE_CANCELLED MAKE_SQLSTATE('M', 'Q', '0', '0', '2')

typedef struct Nack
{
	int64 delay;       /* in microseconds, or QUEUE_DEFAULT to back off */
	int64 max_backoff; /* or zero for the usual limit */
	text *error;       /* may be NULL */
	bool counts;
} Nack;

/* These return false, having done nothing, if the receipt is no longer good. */
extern bool queue_ack(Queue *queue, Receipt receipt, Jsonb *result, bool archive);
extern bool queue_nack(Queue *queue, Receipt receipt, const Nack *nack);
extern bool queue_fail(Queue *queue, Receipt receipt, text *error);
extern bool queue_extend(Queue *queue, Receipt receipt, int64 vt);
extern bool queue_progress(Queue *queue, Receipt receipt, Jsonb *progress);

/* Then this raises MQ001 or MQ002. */
extern void queue_reject_receipt(Queue *queue, Receipt receipt);

/* These return false if there is no such message. */
extern bool queue_delete(Queue *queue, int64 id, bool archive);
extern bool queue_cancel(Queue *queue, int64 id);

/* *row is set to the message as changed. */
extern bool queue_set_vt(Queue *queue, int64 id, TimestampTz vt, Row *row);

/* Remove every message, and return how many there were. */
extern int64 queue_purge(Queue *queue);

/* Remove a message as done. */
extern bool queue_finish(Queue *queue, const Row *row, Jsonb *result, bool archive,
						 WriteWait wait);

#endif /* SYNC_EXT_QUEUE_SETTLE_H */
