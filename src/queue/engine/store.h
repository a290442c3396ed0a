/*-------------------------------------------------------------------------
 *
 * store.h
 *	  Finding, adding, changing and removing messages, with all that must follow.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_STORE_H
#define SYNC_EXT_QUEUE_STORE_H

#include "common/compat.h"
#include "queue/engine/queue.h"

/* What an interface that is built on queues is told.  _PG_init() sets both. */
typedef struct QueueHooks
{
	/* A message has been inserted.  This may be called for each row. */
	void (*inserted)(Queue *queue);

	/* Plain SQL has written a message; "old" is NULL for an insert. */
	void (*written_by_sql)(Queue *queue, const Row *old, const Row *row);

	/* A queue has been put under row-level security. */
	void (*secured)(void);
} QueueHooks;

extern QueueHooks queue_hooks;

/* The worker does not look again at a message whose vt it has passed by this much. */
#define BOOKMARK_LAG (5 * USECS_PER_SEC)

/* Find a message as a new statement would, and copy it out.  Ignores policies. */
extern bool queue_find_message(Queue *queue, int64 id, Snapshot snapshot, Row *row);

/* Likewise, but as SELECT FOR UPDATE would, policies included. */
extern bool queue_lock_message(Queue *queue, int64 id, Row *row);

/*
 * A cheaper look, for a write with WRITE_OR_SKIP.  It returns NULL unless the
 * case is plain; then use queue_lock_message().  Good until the next call.
 */
extern const Row *queue_glance_at_message(Queue *queue, int64 id);

/* Start a message that has never been delivered. */
extern void queue_init_message(Row *row, TimestampTz enqueued_at, TimestampTz vt);

#define NO_IDENTITY_MESSAGE "column \"msg_id\" of queue \"%s\" is not an identity column"

extern Oid queue_sequence(const Queue *queue);
extern int64 queue_next_id(Queue *queue);

/* The highest id given out so far, or zero. */
extern int64 queue_last_id(Queue *queue);

/* These return false as their counterparts in table.h do. */
extern bool queue_add_messages(Queue *queue, Row *rows, int nrows);
extern bool queue_change_message(Queue *queue, Row *row, WriteWait wait);
extern bool queue_remove_message(Queue *queue, const Row *row, WriteWait wait);

/* What those do after the write, but for telling the lanes. */
extern void queue_after_write(Queue *queue, const Row *row);
extern void queue_after_removal(Queue *queue, const Row *row);

/* Add the second half of a move, which must not be left out. */
extern void queue_move_in(Queue *queue, Row *row);
extern void queue_add_to_archive(Queue *queue, const Row *row);

/* Clear what shared memory knows of the queue.  This is always safe. */
extern void queue_forget_hints(Queue *queue);

/* Does a reader have the message at that time? */
static inline bool
message_is_held(const Row *row, TimestampTz now)
{
	return row_int64(row, MSG_LEASE) != LEASE_BACKING_OFF && row_int64(row, MSG_VT) > now;
}

/* Has it used up its receives? */
static inline bool
message_is_spent(const Queue *queue, const Row *row)
{
	int32 max_receives = queue->settings->max_receives;

	return max_receives > 0 && row_int32(row, MSG_READ_CT) >= max_receives;
}

static inline text *
row_text(const Row *row, int column)
{
	return row->isnull[column] ? NULL : DatumGetTextPP(row->values[column]);
}

/* NULL is the same as NULL. */
static inline bool
same_text(const text *a, const text *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

#endif /* SYNC_EXT_QUEUE_STORE_H */
