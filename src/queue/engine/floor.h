/*-------------------------------------------------------------------------
 *
 * floor.h
 *	  Where the messages of a FIFO group start.
 *
 * An index keeps the entries of finished messages until vacuum comes.  A group's
 * floor is an id below which it has no message that is or may become live, so
 * that scans can start above them.  Without a floor they start at NO_FLOOR.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_FLOOR_H
#define SYNC_EXT_QUEUE_FLOOR_H

#include "queue/engine/queue.h"

#define NO_FLOOR PG_INT64_MIN

extern int64 queue_floor_get(Queue *queue, const text *group);

/* Raise it, now and then.  The caller holds the group's lock. */
extern void queue_floor_raise(Queue *queue, const text *group);

/* Call after inserting a message's index entries, and before committing. */
extern void queue_floor_note(Queue *queue, const Row *row);

extern void queue_floor_forget(Queue *queue);

#endif /* SYNC_EXT_QUEUE_FLOOR_H */
