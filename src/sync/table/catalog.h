/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Asking the system catalogs about versioned tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CATALOG_H
#define SYNC_EXT_SYNC_CATALOG_H

#include "access/htup.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

typedef enum SyncTrigger
{
	SYNC_TRIGGER_BEFORE_DELETE,
	SYNC_TRIGGER_BEFORE_ROW,
	SYNC_TRIGGER_AFTER_ROW,
	SYNC_TRIGGER_AFTER_STATEMENT
} SyncTrigger;

#define NUM_SYNC_TRIGGERS (SYNC_TRIGGER_AFTER_STATEMENT + 1)

extern const char *const sync_trigger_functions[NUM_SYNC_TRIGGERS];

/* We know our triggers by their functions, since anyone may rename them. */
typedef struct VersioningTrigger
{
	SyncTrigger kind;
	Oid relid;
	char *name;
	char enabled;
	bool has_settings; /* as the root's AFTER STATEMENT trigger has */
	List *args;        /* of char * */
} VersioningTrigger;

extern List *sync_triggers_of(Oid relid);
extern VersioningTrigger *sync_trigger_among(const List *triggers,
											 SyncTrigger kind); /* or NULL */

/* The OIDs of this database's versioned tables. */
extern List *sync_list_tables(void);

/* A table or index that the install script made. */
extern Oid sync_own_relid(const char *name);

/* The top of the partition tree that a relation is in; else the relation. */
extern Oid sync_partition_root(Oid relid);

extern Oid sync_relation_owner(Oid relid);       /* InvalidOid if it is gone */
extern char *sync_collation_name(Oid collation); /* qualified and quoted */
extern bool sync_has_row_security(Oid relid);
extern List *sync_inheritance_parents(Oid relid);

/* Has this transaction deleted or replaced the row version, of any table? */
extern bool sync_deleted_by_us(HeapTupleHeader header);

/* Do rows that are older than the column, in the table or a partition, have a value in
 * it? */
extern bool sync_column_has_missing_value(Oid relid, const char *name);

/* For event triggers, which come too late: what this transaction changed or dropped. */
extern List *sync_former_triggers_of(Oid relid);
extern VersioningTrigger *sync_former_trigger(Oid trigger); /* NULL if not ours */
extern bool sync_formerly_owned_by(Oid relid, Oid owner);
extern Oid sync_former_parent(Oid relid); /* or InvalidOid */

/* Open a relation that a user named, which may be of any kind, or gone. */
extern Relation sync_relation_open(Oid relid, LOCKMODE lockmode);

/* The names of a locked table's key columns.  The key must be one that we can use. */
extern List *sync_primary_key(Oid relid);

extern bool sync_is_being_restored(Oid root);

#endif /* SYNC_EXT_SYNC_CATALOG_H */
