/*-------------------------------------------------------------------------
 *
 * notifier.c
 *	  The worker that sends a database's NOTIFY signals.
 *
 * It is a process apart from the chores, so that no purge delays a signal.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "common/notify.h"
#include "common/process.h"

PGDLLEXPORT void worker_notifier_main(Datum arg);

/* The pause after each NOTIFY, in which a burst gathers into one signal. */
#define COALESCE_MS 5
#define WATCH_PREPARED_MS 50
#define LINGER_MS 10000

static void
make_pass(void)
{
	if (notify_send())
		demand_worker(WORKER_NOTIFIER, TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
																   WATCH_PREPARED_MS));
}

void
worker_notifier_main(Datum arg)
{
	worker_serve(WORKER_NOTIFIER, make_pass, COALESCE_MS, LINGER_MS);
}
