/*-------------------------------------------------------------------------
 *
 * consumer.h
 *	  What a consumer is, and whether it can run.  See README.md.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_CONSUMER_H
#define SYNC_EXT_CONSUMER_CONSUMER_H

#include "catalog/pg_proc.h"

#include "queue/engine/queue.h"

/* The name of the trigger's function, in schema sync_ext. */
#define CONSUMER_FUNCTION "queue_consumer"

/* Durations are in microseconds. */
typedef struct Consumer
{
	Oid relid; /* of the table that defines it */
	Oid queue;
	Oid roleid;
	const char *plain_role; /* who attached it; empty if that was a superuser */

	/* The handler goes by name, so that a migration may drop and recreate it. */
	const char *schema;
	const char *function;
	bool takes_batch;
	const char *function_owner; /* when it was attached */
	const char *search_path;

	int batch_size;
	int64 batch_window;
	int max_concurrency;
	int64 timeout;
} Consumer;

/* The OIDs of the tables of this database's queues that have consumers. */
extern List *consumer_list_queues(void);

/*
 * Returns NULL if the queue has no consumer or, without "wait", if that is being
 * changed.  Otherwise it stays as it is until the transaction ends.
 */
extern Consumer *consumer_get(const Queue *queue, bool wait);

/* The same with no lock, and so perhaps out of date. */
extern Consumer *consumer_peek(const QueueListing *queue);

/* The arguments of the trigger, as SQL. */
extern char *consumer_to_trigger(const Consumer *consumer);

/* Why the consumer cannot run now; or else NULL, and *function is its handler. */
extern char *consumer_obstacle(const Consumer *consumer, Oid *function);

/* The same for the role alone. */
extern char *consumer_role_obstacle(Oid roleid);

/* mq.message, or its array type. */
extern Oid consumer_argument_type(bool takes_batch);

/* What keeps a function from being a handler, or NULL. */
extern const char *consumer_handler_fault(Form_pg_proc form);

extern const char *consumer_handler_name(const Consumer *consumer);

/* Pause the consumer until this session ends; and ask whether a session has. */
extern void consumer_mark_restoring(Oid relid);
extern bool consumer_is_restoring(Oid relid);

#endif /* SYNC_EXT_CONSUMER_CONSUMER_H */
