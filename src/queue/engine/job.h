/*-------------------------------------------------------------------------
 *
 * job.h
 *	  Messages seen as jobs: their state, and what is remembered once they end.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_JOB_H
#define SYNC_EXT_QUEUE_JOB_H

#include "utils/jsonb.h"

#include "queue/engine/claim.h"

#define JOB_DONE "done"
#define JOB_CANCELLED "cancelled"
#define JOB_DEAD "dead"
#define JOB_EXPIRED "expired"

/* The columns of mq.job. */
typedef enum ReportColumn
{
	REPORT_ID,
	REPORT_STATE,
	REPORT_REVISION,
	REPORT_READ_CT,
	REPORT_HEADERS,
	REPORT_PROGRESS,
	REPORT_RESULT,
	REPORT_ERROR,
	REPORT_ENQUEUED_AT,
	REPORT_FINISHED_AT
} ReportColumn;

#define REPORT_COLUMNS (REPORT_FINISHED_AT + 1)

/* Remember how a message, just removed, has ended.  Result and error may be NULL. */
extern void queue_job_record(Queue *queue, const Row *message, const char *state,
							 Jsonb *result, text *error);

/* Forget a finished job, and return its count of changes, or zero. */
extern int64 queue_job_forget(Queue *queue, int64 id);

extern bool queue_job_was_cancelled(Queue *queue, Receipt receipt);

/* Is it remembered as done or cancelled, and so as having no dead letter? */
extern bool queue_job_is_over(Queue *queue, int64 id);

/*
 * Fill in a job's status, waiting up to "wait" microseconds for its revision to
 * pass after_revision.  Returns false if the job is not known.
 */
extern bool queue_job_status(const char *name, int flags, int64 id, int64 after_revision,
							 int64 wait, Row *status);

#endif /* SYNC_EXT_QUEUE_JOB_H */
