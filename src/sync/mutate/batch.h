/*-------------------------------------------------------------------------
 *
 * batch.h
 *	  Running steps in order, so that each fails alone.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_BATCH_H
#define SYNC_EXT_SYNC_BATCH_H

#include "nodes/pg_list.h"

/* A step may be undone and called again.  What its last call did stands. */
typedef struct Batch
{
	int count;
	void (*apply)(void *arg, int step);
	void (*reject)(void *arg, int step, const ErrorData *error);
	void *arg;
	List *relids; /* the tables that the steps write to */
} Batch;

/* Transient errors are raised; see attempt.h. */
extern void sync_batch_run(const Batch *batch);

#endif /* SYNC_EXT_SYNC_BATCH_H */
