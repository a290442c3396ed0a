/*-------------------------------------------------------------------------
 *
 * redrive.h
 *	  The way back from a dead letter to its source.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_REDRIVE_H
#define SYNC_EXT_QUEUE_REDRIVE_H

#include "queue/engine/queue.h"

/* Give a turn to the group of a dead letter that has left this queue. */
extern void queue_release_source_group(Queue *queue, const Row *row);

/* Return dead letters: those with the sorted ids, or all if nids is -1. */
extern int64 queue_redrive(Queue *queue, const Datum *ids, int nids, int64 max_messages);

/* For a queue that is about to be dropped, and can bury in a dead-letter queue. */
extern void queue_orphan_dead_letters(Queue *queue, bool wait);

#endif /* SYNC_EXT_QUEUE_REDRIVE_H */
