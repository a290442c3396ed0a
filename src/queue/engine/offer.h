/*-------------------------------------------------------------------------
 *
 * offer.h
 *	  Sending for one who must not depend on the queue's owner.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_OFFER_H
#define SYNC_EXT_QUEUE_OFFER_H

#include "queue/engine/send.h"

/*
 * Store the message, unless that might wait, fail or run the owner's code; then
 * return false.  No right, size limit or deduplication applies.
 */
extern bool queue_offer(Oid relid, NewMessage *message);

#endif /* SYNC_EXT_QUEUE_OFFER_H */
