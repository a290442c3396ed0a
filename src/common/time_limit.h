/*-------------------------------------------------------------------------
 *
 * time_limit.h
 *	  Limiting how long a worker runs code that a user controls.
 *
 * Code that runs out of time is cancelled.  It can catch that, so if it goes on, its
 * process is ended.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TIME_LIMIT_H
#define SYNC_EXT_TIME_LIMIT_H

#include <signal.h>

#include "datatype/timestamp.h"

/* From the cancel to the end of the process. */
#define TIME_LIMIT_GRACE USECS_PER_SEC

/* The flag is set if the time runs out.  Limits do not nest. */
extern void time_limit_start(int64 duration, volatile sig_atomic_t *expired);

/* Returns whether there was a limit, and its time ran out. */
extern bool time_limit_stop(void);

/*
 * A worker that serves everyone calls the first, once.  The second comes before a
 * statement on a user's table: in such a worker it starts a limit and returns true,
 * unless one is running.
 */
extern void time_limit_all_statements(void);
extern bool time_limit_start_statement(void);

#endif /* SYNC_EXT_TIME_LIMIT_H */
