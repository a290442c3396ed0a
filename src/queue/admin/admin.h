/*-------------------------------------------------------------------------
 *
 * admin.h
 *	  Creating, configuring and dropping queues, and granting access to them.
 *
 * These act for the current user, and check its rights; except that whether it
 * may create queues at all is for the calling SQL function's ACL to say.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_ADMIN_H
#define SYNC_EXT_QUEUE_ADMIN_H

#include "queue/engine/queue.h"

/*
 * Create a queue in QUEUE_SCHEMA or PGMQ_SCHEMA, and return true.  If one of
 * that name exists, return false and, given somewhere to, its settings.
 */
extern bool queue_create(const char *schema, const char *name,
						 const QueueSettings *settings, QueueSettings *existing);

/* Could the current user call mq.create()? */
extern bool queue_may_create(void);

/* The change may be called more than once, each time on the present settings. */
typedef void (*SettingsChange)(QueueSettings *settings, void *arg);

extern void queue_configure(const char *name, SettingsChange change, void *arg);

/* Returns false if there is no such queue. */
extern bool queue_drop(const char *name);

/* The right is QUEUE_SEND, QUEUE_CONSUME or QUEUE_MONITOR. */
extern void queue_set_right(const char *name, Oid roleid, int right, bool granted);

#endif /* SYNC_EXT_QUEUE_ADMIN_H */
