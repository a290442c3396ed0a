/*-------------------------------------------------------------------------
 *
 * poll.h
 *	  Reading, with a long poll and a batch window.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_POLL_H
#define SYNC_EXT_QUEUE_POLL_H

#include "queue/engine/claim.h"

/* One look at a queue, with the meaning of queue_claim(). */
typedef void (*QueueClaimer)(Queue *queue, const ReadRequest *request, bool only_count,
							 Claim *claim);

/*
 * Wait up to "wait" microseconds for a message, and then up to "window" for the
 * request to fill.  Returns a list of Delivery.  The queue is opened, with the
 * flags, for each look, and is not kept open in between.
 */
extern List *queue_read(const char *name, int flags, const ReadRequest *request,
						QueueClaimer claimer, int64 wait, int64 window);

#endif /* SYNC_EXT_QUEUE_POLL_H */
