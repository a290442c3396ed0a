/*-------------------------------------------------------------------------
 *
 * job.c
 *	  Messages seen as jobs: their state, and what is remembered once they end.
 *
 * The state of a job that has not ended is read off its message and the clock.
 * The clock changes states without any write, so a revision is made of both: the
 * row's count of changes, and the phase that time has brought it to since.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "common/wakeup.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/job.h"
#include "queue/engine/poll.h"
#include "queue/engine/store.h"

typedef enum Phase
{
	PHASE_HIDDEN = 1,
	PHASE_READY,
	PHASE_DOOMED,
	NUM_PHASES = PHASE_DOOMED
} Phase;

static Datum
revision_of(int64 changes, Phase phase)
{
	return Int64GetDatum(changes * NUM_PHASES + phase);
}

static bool
find_job(Queue *queue, int64 id, Snapshot snapshot, Row *job)
{
	return qscan_fetch(queue_table(queue, TABLE_JOBS), JOB_BY_ID, id, snapshot, job);
}

int64
queue_job_forget(Queue *queue, int64 id)
{
	Table *jobs = queue_table(queue, TABLE_JOBS);
	Row job;

	if (!find_job(queue, id, SnapshotSelf, &job))
		return 0;
	if (qtable_lock(jobs, &job, LockWaitBlock))
		qtable_delete(jobs, &job, WRITE_LOCKED);
	return row_int64(&job, JOB_CHANGES);
}

void
queue_job_record(Queue *queue, const Row *message, const char *state, Jsonb *result,
				 text *error)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz expires_at = now + queue->settings->keep_results;
	Row job;

	/* The holder of a cancelled message has to be told, however little we keep. */
	if (strcmp(state, JOB_CANCELLED) == 0 && message_is_held(message, now))
		expires_at = Max(expires_at, row_int64(message, MSG_VT));
	if (expires_at == now)
		return;

	/* Plain SQL can bring an id back. */
	queue_job_forget(queue, row_int64(message, MSG_ID));

	row_set_from(&job, JOB_ID, message, MSG_ID);
	row_set(&job, JOB_STATE, CStringGetTextDatum(state));
	row_set(&job, JOB_CHANGES, Int64GetDatum(row_int64(message, MSG_CHANGES) + 1));
	row_set_from(&job, JOB_READ_CT, message, MSG_READ_CT);
	row_set_from(&job, JOB_HEADERS, message, MSG_HEADERS);
	row_set_from(&job, JOB_PROGRESS, message, MSG_PROGRESS);
	row_set_pointer(&job, JOB_RESULT, result);
	row_set_pointer(&job, JOB_ERROR, error);
	row_set_from(&job, JOB_ENQUEUED_AT, message, MSG_ENQUEUED_AT);
	row_set(&job, JOB_FINISHED_AT, TimestampTzGetDatum(now));
	row_set_from(&job, JOB_LEASE, message, MSG_LEASE);
	row_set(&job, JOB_EXPIRES_AT, TimestampTzGetDatum(expires_at));
	qtable_insert(queue_table(queue, TABLE_JOBS), &job, 1);
}

static bool
has_state(const Row *job, const char *state)
{
	return !job->isnull[JOB_STATE] &&
		   strcmp(TextDatumGetCString(job->values[JOB_STATE]), state) == 0;
}

bool
queue_job_is_over(Queue *queue, int64 id)
{
	Row job;

	return find_job(queue, id, SnapshotSelf, &job) &&
		   (has_state(&job, JOB_DONE) || has_state(&job, JOB_CANCELLED));
}

bool
queue_job_was_cancelled(Queue *queue, Receipt receipt)
{
	Row job;

	return find_job(queue, receipt.id, SnapshotSelf, &job) &&
		   has_state(&job, JOB_CANCELLED) && receipt.lease != LEASE_BACKING_OFF &&
		   receipt.lease == row_int64(&job, JOB_LEASE);
}

/*
 * A doomed message is reported as what it is about to become, so that the answer
 * does not depend on the worker.  Returns when the clock may next change it.
 */
static TimestampTz
status_of_message(const Queue *queue, const Row *message, TimestampTz now, Row *status)
{
	TimestampTz vt = row_int64(message, MSG_VT);
	Doom doom = queue_doom_of(queue, message, now);
	Phase phase = doom != DOOM_NONE ? PHASE_DOOMED
				  : vt <= now       ? PHASE_READY
									: PHASE_HIDDEN;
	const char *state;

	if (phase == PHASE_DOOMED)
		state = doom == DOOM_EXPIRED ? JOB_EXPIRED : JOB_DEAD;
	else if (phase == PHASE_READY)
		state = "ready";
	else
		state = message_is_held(message, now) ? "running" : "delayed";

	row_clear(status);
	row_set_from(status, REPORT_ID, message, MSG_ID);
	row_set(status, REPORT_STATE, CStringGetTextDatum(state));
	row_set(status, REPORT_REVISION, revision_of(row_int64(message, MSG_CHANGES), phase));
	row_set_from(status, REPORT_READ_CT, message, MSG_READ_CT);
	row_set_from(status, REPORT_HEADERS, message, MSG_HEADERS);
	row_set_from(status, REPORT_PROGRESS, message, MSG_PROGRESS);
	row_set_from(status, REPORT_ERROR, message, MSG_ERROR);
	row_set_from(status, REPORT_ENQUEUED_AT, message, MSG_ENQUEUED_AT);
	if (doom != DOOM_NONE)
		row_set_pointer(status, REPORT_ERROR, queue_doom_error(message, doom));

	return phase == PHASE_HIDDEN ? vt : DT_NOEND;
}

static void
status_of_finished(const Row *job, Row *status)
{
	row_set_from(status, REPORT_ID, job, JOB_ID);
	row_set_from(status, REPORT_STATE, job, JOB_STATE);
	row_set(status, REPORT_REVISION,
			revision_of(row_int64(job, JOB_CHANGES), PHASE_DOOMED));
	row_set_from(status, REPORT_READ_CT, job, JOB_READ_CT);
	row_set_from(status, REPORT_HEADERS, job, JOB_HEADERS);
	row_set_from(status, REPORT_PROGRESS, job, JOB_PROGRESS);
	row_set_from(status, REPORT_RESULT, job, JOB_RESULT);
	row_set_from(status, REPORT_ERROR, job, JOB_ERROR);
	row_set_from(status, REPORT_ENQUEUED_AT, job, JOB_ENQUEUED_AT);
	row_set_from(status, REPORT_FINISHED_AT, job, JOB_FINISHED_AT);
}

/*
 * The queue's policies cannot be asked about a message that has gone; those of the
 * jobs can.
 */
static bool
policies_show_job(Queue *queue, const Row *job)
{
	Table jobs = *queue_table(queue, TABLE_JOBS);

	jobs.caller_policies = true;
	return pg_class_aclcheck(RelationGetRelid(jobs.rel), GetUserId(), ACL_SELECT) ==
			   ACLCHECK_OK &&
		   qtable_shows(&jobs, job);
}

/* One snapshot serves for both tables, so a job that is ending is in one of them. */
static bool
look_at_job(Queue *queue, int64 id, Row *status, TimestampTz *next_change)
{
	Table *messages = queue_table(queue, TABLE_MESSAGES);
	Snapshot snapshot = visibility_push_snapshot();
	TimestampTz now = GetCurrentTimestamp();
	bool known;
	Row row;

	*next_change = DT_NOEND;
	if (queue_find_message(queue, id, snapshot, &row))
	{
		known = qtable_shows(messages, &row);
		*next_change = status_of_message(queue, &row, now, status);
	}
	else
	{
		known = find_job(queue, id, snapshot, &row) &&
				row_int64(&row, JOB_EXPIRES_AT) > now &&
				(!messages->caller_policies || policies_show_job(queue, &row));
		if (known)
			status_of_finished(&row, status);
	}

	/* The tables are not kept locked, so nothing may point into their TOAST. */
	for (int column = REPORT_HEADERS; known && column <= REPORT_ERROR; column++)
	{
		if (!status->isnull[column])
			row_set_pointer(status, column, PG_DETOAST_DATUM(status->values[column]));
	}

	PopActiveSnapshot();
	return known;
}

bool
queue_job_status(const char *name, int flags, int64 id, int64 after_revision, int64 wait,
				 Row *status)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext status",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller_context = MemoryContextSwitchTo(context);
	TimestampTz deadline = GetCurrentTimestamp() + wait;
	Queue *queue = queue_open(name, flags);
	Oid relid = queue->relid;
	TimestampTz next_change;
	bool known;

	if (wait > 0)
	{
		visibility_check_can_wait();
		wakeup_listen(&relid, 1);
	}

	for (;;)
	{
		known = look_at_job(queue, id, status, &next_change);
		queue_close(queue);
		if (!known || row_int64(status, REPORT_REVISION) > after_revision ||
			GetCurrentTimestamp() >= deadline)
			break;

		/* A standby may end the wait early. */
		if (!wakeup_sleep(Min(deadline, next_change)) &&
			GetCurrentTimestamp() < Min(deadline, next_change))
			break;
		MemoryContextReset(context);
		queue = queue_open_relid(relid, flags);
	}

	if (wait > 0)
		wakeup_unlisten();
	MemoryContextSwitchTo(caller_context);
	return known;
}
