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
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "sync/table/catalog.h"

const char *const sync_trigger_functions[] = {
	[SYNC_TRIGGER_BEFORE_DELETE] = "before_delete",
	[SYNC_TRIGGER_BEFORE_ROW] = "before_row",
	[SYNC_TRIGGER_AFTER_ROW] = "after_row",
	[SYNC_TRIGGER_AFTER_STATEMENT] = "after_statement",
};

typedef enum Tense
{
	CURRENT,
	FORMER /* replaced or deleted by this transaction */
} Tense;

/* Copies of a catalog's rows that have an OID in a column; given no index, of all. */
static List *
catalog_rows(Oid catalog, Oid index, AttrNumber attnum, Oid value, Tense tense)
{
	Relation rel = table_open(catalog, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, attnum, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(rel, index, OidIsValid(index),
							  tense == FORMER ? SnapshotAny : NULL,
							  OidIsValid(index) ? 1 : 0, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		if (tense == CURRENT || sync_deleted_by_us(tuple->t_data))
			rows = lappend(rows, heap_copytuple(tuple));
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

bool
sync_deleted_by_us(HeapTupleHeader header)
{
	return !(header->t_infomask & HEAP_XMAX_INVALID) &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header));
}

/* NUM_SYNC_TRIGGERS for any other function. */
static int
trigger_kind(Oid function)
{
	char *name = get_func_name(function);

	for (int kind = 0; name != NULL && kind < NUM_SYNC_TRIGGERS; kind++)
	{
		if (strcmp(name, sync_trigger_functions[kind]) == 0 &&
			get_func_namespace(function) == get_namespace_oid("sync_ext", true))
			return kind;
	}
	return NUM_SYNC_TRIGGERS;
}

static List *
versioning_triggers(Oid index, AttrNumber attnum, Oid value, Tense tense)
{
	Relation pg_trigger = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ListCell *cell;

	foreach(cell, catalog_rows(TriggerRelationId, index, attnum, value, tense))
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT((HeapTuple) lfirst(cell));
		int kind = trigger_kind(form->tgfoid);
		VersioningTrigger *trigger;
		char *arg;
		bool isnull;

		if (kind == NUM_SYNC_TRIGGERS)
			continue;

		trigger = palloc(sizeof(VersioningTrigger));
		*trigger =
			(VersioningTrigger){kind,
								form->tgrelid,
								NameStr(form->tgname),
								form->tgenabled,
								kind == SYNC_TRIGGER_AFTER_STATEMENT && form->tgnargs > 0,
								NIL};
		arg = VARDATA_ANY(
			DatumGetByteaPP(heap_getattr((HeapTuple) lfirst(cell), Anum_pg_trigger_tgargs,
										 RelationGetDescr(pg_trigger), &isnull)));
		for (int i = 0; i < form->tgnargs; i++, arg += strlen(arg) + 1)
			trigger->args = lappend(trigger->args, arg);
		triggers = lappend(triggers, trigger);
	}
	table_close(pg_trigger, AccessShareLock);
	return triggers;
}

List *
sync_triggers_of(Oid relid)
{
	return versioning_triggers(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid,
							   CURRENT);
}

List *
sync_former_triggers_of(Oid relid)
{
	return versioning_triggers(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid,
							   FORMER);
}

VersioningTrigger *
sync_former_trigger(Oid trigger)
{
	List *versions =
		versioning_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, trigger, FORMER);

	return versions != NIL ? linitial(versions) : NULL;
}

VersioningTrigger *
sync_trigger_among(const List *triggers, SyncTrigger kind)
{
	ListCell *cell;

	foreach(cell, triggers)
	{
		if (((VersioningTrigger *) lfirst(cell))->kind == kind)
			return lfirst(cell);
	}
	return NULL;
}

List *
sync_list_tables(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell,
			versioning_triggers(InvalidOid, Anum_pg_trigger_oid, InvalidOid, CURRENT))
	{
		const VersioningTrigger *trigger = lfirst(cell);

		if (trigger->has_settings)
			tables = lappend_oid(tables, trigger->relid);
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

Oid
sync_own_relid(const char *name)
{
	Oid relid = get_relname_relid(name, get_namespace_oid("sync_ext", false));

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
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	FormData_pg_class form = {0};

	if (HeapTupleIsValid(tuple))
	{
		memcpy(&form, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
		ReleaseSysCache(tuple);
	}
	return form;
}

Oid
sync_relation_owner(Oid relid)
{
	return class_of(relid).relowner;
}

bool
sync_has_row_security(Oid relid)
{
	return class_of(relid).relrowsecurity;
}

char *
sync_collation_name(Oid collation)
{
	Oid schema = GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace,
								 ObjectIdGetDatum(collation));

	return quote_qualified_identifier(get_namespace_name(schema),
									  get_collation_name(collation));
}

bool
sync_formerly_owned_by(Oid relid, Oid owner)
{
	ListCell *cell;

	foreach(cell, catalog_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid,
							   relid, FORMER))
	{
		if (((Form_pg_class) GETSTRUCT((HeapTuple) lfirst(cell)))->relowner == owner)
			return true;
	}
	return false;
}

static List *
parents_of(Oid relid, Tense tense)
{
	List *parents = NIL;
	ListCell *cell;

	foreach(cell, catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							   Anum_pg_inherits_inhrelid, relid, tense))
		parents = lappend_oid(
			parents, ((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))->inhparent);
	return parents;
}

List *
sync_inheritance_parents(Oid relid)
{
	return parents_of(relid, CURRENT);
}

Oid
sync_former_parent(Oid relid)
{
	List *parents = parents_of(relid, FORMER);

	return parents != NIL ? llast_oid(parents) : InvalidOid;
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
