/*-------------------------------------------------------------------------
 *
 * dedup.h
 *	  Storing a message only once within the queue's dedup_window.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_DEDUP_H
#define SYNC_EXT_QUEUE_DEDUP_H

#include "queue/engine/send.h"

/* Give each message a new id or, if it is a duplicate, that of its first send. */
extern void queue_deduplicate(Queue *queue, NewMessage *messages, int count);

/* A key of fixed length that stands for a string: its SHA-256, in hex. */
extern text *queue_digest(const char *string);

#endif /* SYNC_EXT_QUEUE_DEDUP_H */
