/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  Asking the system catalogs about versioned tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/catalog.h"
#include "common/compat.h"
#include "sync/table/catalog.h"

Oid
sync_own_relid(const char *name)
{
	Oid relid = catalog_own_relation(name);

	if (!OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation \"sync_ext.%s\" does not exist", name)));
	return relid;
}

Oid
sync_partition_root(Oid relid)
{
	List *ancestors =
		get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;

	return ancestors != NIL ? llast_oid(ancestors) : relid;
}

/* All zero if the relation is gone. */
static FormData_pg_class
class_of(Oid relid)
{
	FormData_pg_class form = {0};

	(void) catalog_relation(relid, &form);
	return form;
}

Oid
sync_relation_owner(Oid relid)
{
	return class_of(relid).relowner;
}

/* generate_collation_name() would leave out a schema that is on the search_path. */
char *
sync_collation_name(Oid collation)
{
	Oid schema = GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace,
								 ObjectIdGetDatum(collation));

	return quote_qualified_identifier(get_namespace_name(schema),
									  get_collation_name(collation));
}

List *
sync_inheritance_parents(Oid relid)
{
	Relation pg_inherits = table_open(InheritsRelationId, AccessShareLock);
	List *parents = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan =
		systable_beginscan(pg_inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		parents = lappend_oid(parents, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
	systable_endscan(scan);
	table_close(pg_inherits, AccessShareLock);
	return parents;
}

bool
sync_column_has_missing_value(Oid relid, const char *name)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		HeapTuple tuple = SearchSysCacheCopyAttName(lfirst_oid(cell), name);

		if (HeapTupleIsValid(tuple) &&
			((Form_pg_attribute) GETSTRUCT(tuple))->atthasmissing)
			return true;
	}
	return false;
}

Relation
sync_relation_open(Oid relid, LOCKMODE lockmode)
{
	Relation rel = OidIsValid(relid) ? try_relation_open(relid, lockmode) : NULL;

	if (rel == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	return rel;
}

/* A partitioned table's key is not valid until every partition has it. */
static Oid
valid_key_index(Relation rel)
{
	Oid index = RelationGetPrimaryKeyIndex(rel, false);

	return OidIsValid(index) && get_index_isvalid(index) ? index : InvalidOid;
}

List *
sync_primary_key(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	Oid index_oid = valid_key_index(rel);
	List *names = NIL;
	Relation index;

	if (!OidIsValid(index_oid))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("table \"%s\" needs a primary key to be versioned",
							   RelationGetRelationName(rel)),
						errhint("Clients know a row by its key. Give the table a primary "
								"key that is not deferrable, or keep it unversioned.")));

	index = index_open(index_oid, AccessShareLock);
	if (index->rd_rel->relam != BTREE_AM_OID)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("table \"%s\" cannot be versioned with a temporal primary key",
						RelationGetRelationName(rel)),
				 errhint("Give it an ordinary primary key.")));
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		names =
			lappend(names, get_attname(relid, index->rd_index->indkey.values[i], false));
	index_close(index, AccessShareLock);
	table_close(rel, NoLock);
	return names;
}

/*
 * pg_restore --jobs can create a partitioned table's triggers before it has loaded
 * every partition.  The key becomes valid only after that, and no client is served
 * until it does.
 */
bool
sync_is_being_restored(Oid root)
{
	Relation rel = table_open(root, AccessShareLock);
	bool restoring = rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
					 !OidIsValid(valid_key_index(rel));

	table_close(rel, NoLock);
	return restoring;
}
