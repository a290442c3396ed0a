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

/*
 * For a queue that can bury in a dead-letter queue, and is new or about to be dropped.
 * Orphaning passes over a letter that another has locked.
 */
extern void queue_lock_dead_letters(Queue *queue);
extern void queue_orphan_dead_letters(Queue *queue);

#endif /* SYNC_EXT_QUEUE_REDRIVE_H */
