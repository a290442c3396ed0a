/*-------------------------------------------------------------------------
 *
 * origin.h
 *	  Where a dead letter came from.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_ORIGIN_H
#define SYNC_EXT_QUEUE_ORIGIN_H

#include "queue/engine/queue.h"

/* The headers that a message of the queue has once it is a dead letter. */
extern Jsonb *queue_headers_with_origin(const Queue *queue, const Row *row,
										const text *error);

/*
 * Give a message that returns to its source the headers and the origin that it had
 * there.
 */
extern void queue_restore_origin(const Row *letter, Row *row);

#endif /* SYNC_EXT_QUEUE_ORIGIN_H */
