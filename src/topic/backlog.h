/*-------------------------------------------------------------------------
 *
 * backlog.h
 *	  The changes that queues could not take from the table's writer.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_BACKLOG_H
#define SYNC_EXT_TOPIC_BACKLOG_H

#include "queue/engine/send.h"

typedef struct Backlog
{
	Oid queue;
	TimestampTz since; /* when its oldest change was made */
	char *error;       /* that last stopped it, or NULL */
} Backlog;

/* Make the table that holds them, unless it exists. */
extern void topic_backlog_create(void);

/*
 * It is under row-level security while any queue is, lest pg_read_all_data see past
 * that; and no longer, because pg_dump then takes a role that bypasses it.
 */
extern void topic_backlog_secure(void);
extern void topic_backlog_lift_security(void);

/* Keep the message, and have the relay deliver it once we commit. */
extern void topic_backlog_add(Oid queue, const NewMessage *message);

/* Has a message of the group, committed or our own, yet to reach the queue? */
extern bool topic_backlog_has_group(Oid queue, const text *group);

/* The Backlogs of this database. */
extern List *topic_backlog_list(void);

/*
 * Remove the queue's messages, oldest first, handing each to the function, for
 * as long as it returns true.  Returns whether they have run out.
 */
typedef bool (*BacklogTaker)(NewMessage *message, void *arg);

extern bool topic_backlog_take(Oid queue, BacklogTaker taker, void *arg);

/* Record what stops the queue's oldest message.  Returns whether that is news. */
extern bool topic_backlog_set_error(Oid queue, const char *error);

#endif /* SYNC_EXT_TOPIC_BACKLOG_H */
