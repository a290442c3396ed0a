/*-------------------------------------------------------------------------
 *
 * queue.h
 *	  Finding and opening queues.
 *
 * Everything else in this module works on an open queue.  A handle lives in the
 * current memory context, and must be closed within the (sub)transaction that
 * opened it, unless that aborts.  A snapshot must be active.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_QUEUE_H
#define SYNC_EXT_QUEUE_QUEUE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "queue/engine/settings.h"
#include "queue/table/scan.h"

#define MAX_QUEUE_NAME 47
#define DEAD_LETTER_SUFFIX "_dlq"
#define MAX_DEAD_LETTER_NAME (MAX_QUEUE_NAME + (int) strlen(DEAD_LETTER_SUFFIX))

/* A queue's tables are in one of these; a name means one queue across both. */
#define QUEUE_SCHEMA "mq"
#define PGMQ_SCHEMA "pgmq"

/*
 * Flags for queue_open().  The current user needs any one of the rights named,
 * and is then subject to the table's row-level security.  With none named,
 * nothing is checked, and the caller answers for that.
 */
#define QUEUE_UNCHECKED 0
#define QUEUE_SEND 0x01
#define QUEUE_CONSUME 0x02
#define QUEUE_MONITOR 0x04
#define QUEUE_OWN 0x08
#define QUEUE_ANY_RIGHT (QUEUE_SEND | QUEUE_CONSUME | QUEUE_MONITOR | QUEUE_OWN)

#define QUEUE_READ_ONLY 0x10  /* works on a standby too */
#define QUEUE_MISSING_OK 0x20 /* return NULL if there is no such queue */
#define QUEUE_NO_WAIT 0x40    /* treat a queue that is locked as missing */

#define QUEUE_LOOK_ONLY (QUEUE_READ_ONLY | QUEUE_MISSING_OK)

/* What is cached between calls. */
typedef struct QueueInfo
{
	bool is_queue;
	bool is_pgmq;
	bool has_consumer;
	NameData name;
	Oid sequence;
	QueueSettings settings;
} QueueInfo;

typedef struct Queue
{
	Oid relid;
	Relation rel;
	const char *name;
	const QueueSettings *settings;
	QueueInfo info;

	/* The rest is private to this module, and filled on demand. */
	int flags;
	LOCKMODE lockmode;
	bool changed;
	Table *tables[NUM_TABLES];
	struct Queue *dead_letters;
	struct Queue *source; /* of the last dead letter that left this queue */
	RowScan *by_id;
	int64 last_sought;
	bool has_pending_turn;
	Row pending_turn;
} Queue;

extern Queue *queue_open(const char *name, int flags);
extern Queue *queue_open_relid(Oid relid, int flags);
extern void queue_close(Queue *queue);

extern bool queue_allows(const Queue *queue, Oid roleid, int rights);
extern bool queue_table_allows(Oid relid, Oid owner, Oid user, int rights);

/* Is the current user under the queue's policies, and not one of its monitors? */
extern bool queue_counts_are_filtered(const Queue *queue);

/* Do its rows come by logical replication?  Then only the publisher acts on them. */
extern bool queue_is_replicated(Oid relid);

extern Table *queue_table(Queue *queue, TableId id);

/* See that waiters, and listeners if the queue has "notify", hear of a change. */
extern void queue_announce_change(Queue *queue);
extern char *queue_channel(const Queue *queue);

/* Fill in the name and the settings of the queue that a table is, if it is one. */
extern bool queue_describe(const FormData_pg_class *table, const Trigger *trigger,
						   QueueInfo *info);

/* The table that a queue of that folded name would be, unlocked; or InvalidOid. */
extern Oid queue_find_table(const char *name);

/* The table that defines a queue's consumer; InvalidOid if there is none. */
extern char *queue_consumer_table_name(const char *name);
extern Oid queue_find_consumer_table(const char *name);

extern void queue_check_name(const char *name, int max_length);

/* locks.c */

/*
 * Short locks, held within one call.  They let a dirty scan and the write that
 * depends on it act as one; from then on, the uncommitted row speaks for itself.
 */
typedef enum QueueLock
{
	QUEUE_LOCK_CAP = 1,
	QUEUE_LOCK_GROUP,
	QUEUE_LOCK_DEDUP,
	QUEUE_LOCK_NAME /* see queue_lock_name() */
} QueueLock;

extern bool queue_lock(const Queue *queue, QueueLock lock, const text *key, bool wait);
extern void queue_unlock(const Queue *queue, QueueLock lock, const text *key);

/* Keep others from creating or dropping a queue of that name, until we commit. */
extern void queue_lock_name(const char *name);

/* listing.c, which takes no lock on any queue */

typedef struct QueueListing
{
	Oid relid;
	Oid owner;
	QueueInfo info; /* as from queue_describe() */
} QueueListing;

/* Returns NULL if the relation is no queue. */
extern QueueListing *queue_listing(Oid relid);

/* A QueueListing for each queue on which the current user has one of the rights. */
extern List *queue_list_allowed(int rights);

/* The OIDs of the queues whose settings name that dead-letter queue. */
extern List *queue_list_naming(const char *dead_letter_queue);

/* The OIDs of the queues that maintenance must visit: see common/rest.h. */
extern List *queue_list_unrested(void);

/* The tables that have a trigger with our function of that name, or that it is FROM. */
extern List *queue_list_by_trigger(const char *function, bool referenced);

#endif /* SYNC_EXT_QUEUE_QUEUE_H */
