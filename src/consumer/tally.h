/*-------------------------------------------------------------------------
 *
 * tally.h
 *	  A consumer's counts and last error, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_TALLY_H
#define SYNC_EXT_CONSUMER_TALLY_H

#include "consumer/consumer.h"

#define TALLY_ERROR_BYTES 512

/* The wait before trying again what has failed. */
#define RETRY_PAUSE (1 * USECS_PER_SEC)

/* A consumer's record, since it was attached or the server started. */
typedef struct Tally
{
	int64 calls;
	int64 failures;
	bool failing; /* did the last call fail? */
	TimestampTz last_error_at;
	char last_error[TALLY_ERROR_BYTES];

	/* Until then a runner is on its way, or has just failed to start. */
	TimestampTz next_start_at;
} Tally;

/* The consumer must be locked.  Do nothing that can fail between the two. */
extern Tally *tally_lock(const Consumer *consumer);
extern void tally_unlock(Tally *tally);

/* These lock it themselves. */
extern Tally tally_read(const Consumer *consumer);
extern void tally_failure(const Consumer *consumer, const char *error);

/* Keep another runner from being started for RETRY_PAUSE, or stop doing so. */
extern void tally_hold_off(const Consumer *consumer, bool hold);
extern bool tally_is_holding_off(const Consumer *consumer);

#endif /* SYNC_EXT_CONSUMER_TALLY_H */
