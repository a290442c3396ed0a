/*-------------------------------------------------------------------------
 *
 * ddl.h
 *	  Making, mending and dropping the tables of a queue.
 *
 * Nothing here checks rights, and all of it must run as a superuser, because
 * nobody else may create in the schema.  None of it runs an owner's code as
 * that superuser: PostgreSQL builds indexes as the table's owner.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_DDL_H
#define SYNC_EXT_QUEUE_DDL_H

#include "queue/engine/queue.h"

typedef struct QueueSite
{
	const char *schema;
	const char *name;
	Oid owner;
	bool secured; /* new tables get row-level security */
} QueueSite;

extern QueueSite queue_site(const Queue *queue);

/* Bring the tables, indexes and triggers in line with the settings. */
extern void queue_ddl_apply(const QueueSite *site, const QueueSettings *settings);

/* Does that take AccessExclusiveLock, as dropping an index does? */
extern bool queue_ddl_is_exclusive(const QueueSettings *from, const QueueSettings *to);

extern void queue_ddl_ensure_index(const QueueSite *site, TableId table, int index);
extern void queue_ddl_drop_table(const QueueSite *site, TableId table);

/* InvalidOid if there is no such table. */
extern Oid queue_ddl_find_table(const QueueSite *site, TableId table);

/* Grant or revoke.  This alone may be called as any user. */
extern void queue_ddl_set_privileges(Oid relid, Oid roleid, const char *privileges,
									 bool granted);

/* Give a table that the superuser has just made to its owner. */
extern void queue_ddl_hand_over(Oid relid, Oid owner);

#endif /* SYNC_EXT_QUEUE_DDL_H */
