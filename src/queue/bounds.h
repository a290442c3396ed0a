/*-------------------------------------------------------------------------
 *
 * bounds.h
 *	  The limits on what one call may ask.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_BOUNDS_H
#define SYNC_EXT_QUEUE_BOUNDS_H

#include "datatype/timestamp.h"

#define MAX_BATCH 100000
#define MAX_WAIT_SECONDS 60
#define MAX_WINDOW_SECONDS 300

/* A hundred years: short enough that no sum of times overflows. */
#define MAX_SECONDS (100 * DAYS_PER_YEAR * SECS_PER_DAY)

/* In place of a duration: the queue's own. */
#define QUEUE_DEFAULT (-1)

#endif /* SYNC_EXT_QUEUE_BOUNDS_H */
