/*-------------------------------------------------------------------------
 *
 * metrics.h
 *	  Counting a queue's messages.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_METRICS_H
#define SYNC_EXT_QUEUE_METRICS_H

#include "utils/hsearch.h"

#include "queue/engine/queue.h"

typedef struct QueueMetrics
{
	TimestampTz taken_at;
	int64 ready;
	int64 delayed;
	int64 in_flight;
	TimestampTz oldest; /* these two mean nothing if the queue is empty */
	TimestampTz newest;
} QueueMetrics;

/* How long a look at all the queues waits for locks, in all. */
#define SURVEY_PATIENCE_MS 250

/* What one such look keeps from queue to queue.  It starts as zeroes. */
typedef struct Survey
{
	int waited_ms;
	HTAB *dead_letters;
} Survey;

/* Under row-level security, only a monitor counts the rows that it cannot see. */
extern void queue_measure(Queue *queue, QueueMetrics *metrics);
extern int32 queue_age_in_seconds(const QueueMetrics *metrics, TimestampTz enqueued_at);

/* This ignores row-level security. */
extern bool queue_is_empty(Queue *queue);

/* False for an unlogged queue on a standby. */
extern bool queue_is_readable(const Queue *queue);

/* Why the queue cannot be counted, now that its owner has altered it; or NULL. */
extern const char *queue_damage(Queue *queue);

/* How many of the queue's messages lie in its dead-letter queue. */
extern int64 queue_count_dead_letters(Queue *queue, Survey *survey);

/*
 * Open a queue, and its dead-letter queue, for counting.  Returns NULL if it has gone,
 * or, with *locked, if another transaction has either and the survey's patience is over.
 */
extern Queue *queue_survey_open(Survey *survey, Oid relid, bool *locked);

/* Likewise, but warn of a queue that is locked or damaged, and return NULL for it. */
extern Queue *queue_survey_open_countable(Survey *survey, Oid relid, const char *name);

#endif /* SYNC_EXT_QUEUE_METRICS_H */
