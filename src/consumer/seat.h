/*-------------------------------------------------------------------------
 *
 * seat.h
 *	  Who is running for which queue, and what they hold.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_SEAT_H
#define SYNC_EXT_CONSUMER_SEAT_H

#include <signal.h>

#include "utils/dsa.h"

#include "consumer/consumer.h"

/* A runner's place.  While the runner lives, it alone writes here. */
typedef struct Seat
{
	Oid dboid; /* InvalidOid in a free seat */
	Oid queue;
	pid_t pid; /* 0 if abandoned */

	/* The claim: the messages before "first" are settled, and a call has up to "end". */
	int64 lease;
	TimestampTz lease_end;
	dsa_pointer ids;
	int count; /* 0 while the runner is idle */
	int first;
	int end;
	volatile sig_atomic_t timed_out;
} Seat;

typedef struct Census
{
	int runners;
	int idle;
	int abandoned;
	int runners_in_cluster;
} Census;

/*
 * Take a seat until the process exits, an abandoned one first.  Returns NULL if
 * the queue has its fill of runners.
 */
extern Seat *seat_take(Oid queue, int max_concurrency);

/* Record a claim's deliveries, or that all of them are settled. */
extern void seat_hold(Seat *seat, const List *deliveries);
extern void seat_clear(Seat *seat);
extern const int64 *seat_ids(const Seat *seat);

extern Census seat_census(Oid queue);

#endif /* SYNC_EXT_CONSUMER_SEAT_H */
