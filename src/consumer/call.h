/*-------------------------------------------------------------------------
 *
 * call.h
 *	  One call of a handler, and what becomes of its messages.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_CALL_H
#define SYNC_EXT_CONSUMER_CALL_H

#include "consumer/seat.h"
#include "queue/engine/claim.h"

typedef struct Call
{
	Queue *queue;
	const Consumer *consumer;
	Oid function;
	List *deliveries;
	Oid file; /* of the queue's table, when the call began */

	/* Set before an error that is no fault of the handler's, nor of the messages. */
	bool blameless;
} Call;

/* Call once, in the process that has the seat. */
extern void call_set_up(Seat *seat);

/*
 * Run the handler, and settle its messages, or raise an error.  The timeout runs
 * until the transaction is ready to commit.
 */
extern void call_handler(Call *call);

/* The delivery as it is now, or NULL if its receipt is no longer good. */
extern Delivery *call_refresh(Queue *queue, Receipt receipt);

/* Return a message: with an error as failed, and with none at no cost. */
extern void call_return_message(Queue *queue, Receipt receipt, const char *error);

#endif /* SYNC_EXT_CONSUMER_CALL_H */
