/*-------------------------------------------------------------------------
 *
 * cap.h
 *	  The limit on how many messages are held at once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_CAP_H
#define SYNC_EXT_QUEUE_CAP_H

#include "queue/engine/queue.h"

/* Keep others from starting or renewing a hold. */
extern void queue_cap_enter(Queue *queue);
extern void queue_cap_leave(Queue *queue);

/* Meanwhile: how many more fit.  *next_due is lowered to when the first hold runs out. */
extern int queue_cap_room(Queue *queue, TimestampTz *next_due);

#endif /* SYNC_EXT_QUEUE_CAP_H */
