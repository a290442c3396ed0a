/*-------------------------------------------------------------------------
 *
 * process.h
 *	  The life of a worker process in a database: start, connect, wait, leave.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_PROCESS_H
#define SYNC_EXT_PROCESS_H

#include "common/demand.h"

/* What a worker is started for. */
typedef struct WorkerTask
{
	Oid dboid;
	Oid roleid; /* InvalidOid for the bootstrap superuser */
	Oid relid;  /* free for the worker's own use */
} WorkerTask;

/*
 * Start a process that runs the named entry point.  Returns false if no slot is
 * free.  If a handle is asked for, the caller's latch is set at start and exit.
 */
extern bool worker_start(const char *type, const char *function, const WorkerTask *task,
						 BackgroundWorkerHandle **handle);

/*
 * An entry point's first call.  From here on, the launcher terminates the process
 * whenever a command needs the database to itself.
 */
extern WorkerTask worker_connect(void);

/* Its second: fix the settings that a worker relies on, and more for a superuser's. */
extern void worker_settle_in(bool housekeeping);

/* For an exit callback, registered after those calls: did the launcher terminate us? */
extern bool worker_was_evicted(void);

/*
 * A worker of a WorkerKind takes its post in place of the first two calls, and leaves it
 * when its work is done.  One that ends otherwise is started again.
 */
extern void worker_take_post(WorkerKind kind);
extern void worker_leave_post(void);

/*
 * Record at the post how far we have got, and return what was there.  A worker whose
 * predecessor died can so go past the cause.
 */
extern uint64 worker_swap_progress(uint64 progress);

/*
 * The whole life of one that works on demand.  It makes a pass, in a memory context
 * that is then reset; pauses, so that a burst gathers into one demand; and goes on
 * until none has come for linger_ms.
 */
extern void worker_serve(WorkerKind kind, void (*pass)(void), int pause_ms,
						 int linger_ms);

/* Call the function in a transaction, with a snapshot. */
extern void worker_run(void (*work)(void *arg), void *arg);

/* Likewise; but if it fails, roll back and return the error, in the current context. */
extern ErrorData *worker_try(void (*work)(void *arg), void *arg);

/* Its second half, for a PG_CATCH block of the caller's own. */
extern ErrorData *worker_recover(MemoryContext context);

/* Write an error that was caught, if any, to the log. */
extern void worker_log(ErrorData *error);

extern void worker_handle_signals(void);
extern void worker_check_signals(void);

/* Sleep until the latch is set or the time has come. */
extern void worker_sleep_until(TimestampTz time);

/* Sleep a moment, whatever becomes of the latch. */
extern void worker_pause(int milliseconds);

#endif /* SYNC_EXT_PROCESS_H */
