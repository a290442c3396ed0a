/*-------------------------------------------------------------------------
 *
 * dead_letter.h
 *	  Messages that will not be delivered again.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_DEAD_LETTER_H
#define SYNC_EXT_QUEUE_DEAD_LETTER_H

#include "queue/engine/queue.h"

/* Why a message must leave its queue. */
typedef enum Doom
{
	DOOM_NONE,
	DOOM_NACKED,    /* its holder gave up on it */
	DOOM_TIMED_OUT, /* its last receive is over */
	DOOM_EXPIRED
} Doom;

typedef enum DeadLetterState
{
	DEAD_LETTER_NONE,
	DEAD_LETTER_IN_DOUBT,
	DEAD_LETTER_PRESENT
} DeadLetterState;

/* What time alone has done to a message. */
extern Doom queue_doom_of(const Queue *queue, const Row *row, TimestampTz now);

/* The error that such a message ends with. */
extern text *queue_doom_error(const Row *row, Doom doom);

/* Open a queue on behalf of another, for as long as that one is open; or NULL. */
extern Queue *queue_open_related(Queue *queue, const char *name);

extern bool queue_may_move_into(const Queue *target, Oid roleid);

/* The open dead-letter queue, or NULL if there is none or it has gone. */
extern Queue *queue_dead_letters(Queue *queue);

/* False if the dead-letter queue has gone, or is closed to this queue's owner. */
extern bool queue_can_bury(Queue *queue);

/* Move a message to the dead-letter queue, or to the archive if none is wanted. */
extern bool queue_bury(Queue *queue, const Row *row, Doom doom, WriteWait wait);

/* Likewise for a doomed one; but if it cannot be moved just now, it stays. */
extern bool queue_bury_doomed(Queue *queue, const Row *row, TimestampTz now);

/* Has the owner given the tables that it would go to a way to refuse it? */
extern bool queue_burial_may_fail(Queue *queue);

/* The second half of a move, for a message that is not in the queue. */
extern void queue_add_dead_letter(Queue *queue, const Row *row, Doom doom);

/* Strict order: does a dead letter hold back its group, and has this group one? */
extern bool queue_dead_letters_block(const Queue *queue);
extern DeadLetterState queue_group_dead_letter(Queue *queue, const text *group,
											   Snapshot snapshot);

#endif /* SYNC_EXT_QUEUE_DEAD_LETTER_H */
