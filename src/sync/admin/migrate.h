/*-------------------------------------------------------------------------
 *
 * migrate.h
 *	  Following DDL on a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_MIGRATE_H
#define SYNC_EXT_SYNC_MIGRATE_H

#include "nodes/parsenodes.h"

/* Each takes any relation, and does nothing if it has no part in versioning. */

/* Before ALTER TABLE, for what cannot wait: attaching, and detaching concurrently. */
extern void sync_migrate_prepare(const AlterTableStmt *statement);

/* After a statement that created or altered the relation, or an index on it. */
extern void sync_migrate(Oid relid, Node *statement);

extern void sync_migrate_dropped_column(Oid relid, const char *name);
extern void sync_migrate_dropped_constraint(Oid relid);

/* Reset the clients of the table that the relation is, or is a partition of. */
extern void sync_migrate_reset(Oid relid, const char *reason);

#endif /* SYNC_EXT_SYNC_MIGRATE_H */
