/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Asking the system catalogs about versioned tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CATALOG_H
#define SYNC_EXT_SYNC_CATALOG_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* A table or index that the install script made. */
extern Oid sync_own_relid(const char *name);

/* The top of the partition tree that a relation is in; else the relation. */
extern Oid sync_partition_root(Oid relid);

extern Oid sync_relation_owner(Oid relid);       /* InvalidOid if it is gone */
extern char *sync_collation_name(Oid collation); /* qualified and quoted */
extern List *sync_inheritance_parents(Oid relid);

/* Do the rows that are older than the column have a value in it, in any partition? */
extern bool sync_column_has_missing_value(Oid relid, const char *name);

/* Open a relation that a user named, which may be of any kind, or gone. */
extern Relation sync_relation_open(Oid relid, LOCKMODE lockmode);

/* The names of a locked table's key columns.  The key must be one that we can use. */
extern List *sync_primary_key(Oid relid);

extern bool sync_is_being_restored(Oid root);

#endif /* SYNC_EXT_SYNC_CATALOG_H */
