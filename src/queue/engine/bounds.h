/*-------------------------------------------------------------------------
 *
 * bounds.h
 *	  The limits on what one call may ask.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_BOUNDS_H
#define SYNC_EXT_QUEUE_BOUNDS_H

#include "common/args.h"

#define MAX_BATCH 100000
#define MAX_WINDOW_SECONDS 300

/* Short enough that no sum of times overflows. */
#define MAX_SECONDS SECONDS_OF_YEARS(100)

/* In place of a duration: the queue's own. */
#define QUEUE_DEFAULT (-1)

#endif /* SYNC_EXT_QUEUE_BOUNDS_H */
