/*-------------------------------------------------------------------------
 *
 * eligible.c
 *	  What a table must be like to be versioned, at first and after each change.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "common/role.h"
#include "sync/admin/eligible.h"
#include "sync/table/catalog.h"
#include "sync/table/layout.h"
#include "sync/table/table.h"

static void
refuse(Oid relid, int sqlstate, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(sqlstate),
					errmsg("cannot version relation \"%s\"", get_rel_name(relid)),
					errdetail_internal("%s", detail), errhint("%s", hint)));
}

void
sync_check_storage(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	Form_pg_class form = rel->rd_rel;
	const char *schema = get_namespace_name(form->relnamespace);

	if (form->relkind != RELKIND_RELATION && form->relkind != RELKIND_PARTITIONED_TABLE)
		refuse(relid, ERRCODE_WRONG_OBJECT_TYPE,
			   "It is not an ordinary or partitioned table.",
			   "Version the tables that hold its rows.");
	if (IsSystemRelation(rel) || strcmp(schema, "sync_ext") == 0)
		refuse(relid, ERRCODE_WRONG_OBJECT_TYPE,
			   "It belongs to PostgreSQL or to sync_ext.",
			   "Version a table of your own.");
	if (form->relpersistence != RELPERSISTENCE_PERMANENT)
		refuse(relid, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "A temporary or unlogged table loses its rows without telling clients.",
			   "Use a permanent, logged table.");
	if (form->relkind == RELKIND_RELATION && form->relam != HEAP_TABLE_AM_OID)
		refuse(relid, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It does not use the heap access method.", "Use a heap table.");
	if (form->relkind == RELKIND_RELATION && !form->relispartition &&
		(has_superclass(relid) || find_inheritance_children(relid, NoLock) != NIL))
		refuse(relid, ERRCODE_FEATURE_NOT_SUPPORTED,
			   "It takes part in table inheritance.", "Use declarative partitioning.");
	relation_close(rel, NoLock);
}

void
sync_check_family(Oid relid)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
		sync_check_storage(lfirst_oid(cell));
}

static void
check_is_root(Oid relid)
{
	if (get_rel_relispartition(relid))
		refuse(relid, ERRCODE_WRONG_OBJECT_TYPE, "It is a partition.",
			   "Version the partitioned table that it is a part of.");
}

static void
check_synced(const SyncSettings *settings, const char *name)
{
	if (sync_names_contain(settings->exclude_columns, name) ||
		sync_meta_column(name) >= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("column \"%s\" must be synced", name),
						errhint("The key and the partition_by column can be neither "
								"excluded nor metadata.")));
}

void
sync_check_key(Oid relid, const SyncSettings *settings)
{
	ListCell *cell;

	check_is_root(relid);
	foreach(cell, sync_primary_key(relid))
		check_synced(settings, lfirst(cell));
	if (settings->partition_by != NULL)
		check_synced(settings, settings->partition_by);
}

static void
refuse_in_table(Oid relid, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("table \"%s\" cannot keep its tombstones in the table",
						   get_rel_name(relid)),
					errdetail_internal("%s", detail), errhint("%s", hint)));
}

static void
refuse_foreign_key(Oid relid)
{
	refuse_in_table(relid, "A foreign key would count a deleted row as there.",
					"Use tombstones => 'row', or do without the foreign key.");
}

bool
sync_is_referenced(Oid relid)
{
	return heap_truncate_find_FKs(find_all_inheritors(relid, NoLock, NULL)) != NIL;
}

static void
check_indexes_skip_tombstones(Oid root, Relation rel)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(rel), sync_meta_names[META_DELETED]);
	List *is_tombstone = list_make1(makeVar(1, attnum, BOOLOID, -1, InvalidOid, 0));
	SavedRole saved;
	ListCell *cell;

	/* Getting a predicate simplifies it, which runs the functions in it. */
	role_enter(rel->rd_rel->relowner, &saved);
	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if ((form->indisunique || form->indisexclusion) && !form->indisprimary &&
			!predicate_refuted_by(RelationGetIndexPredicate(index), is_tombstone, true))
			refuse_in_table(
				root,
				psprintf("Index \"%s\" would count a deleted row against new ones.",
						 RelationGetRelationName(index)),
				"Use tombstones => 'row', or give the index WHERE NOT _deleted.");
		index_close(index, AccessShareLock);
	}
	role_leave(&saved);
}

static void
check_in_table(Oid relid)
{
	ListCell *cell;

	if (sync_is_referenced(relid))
		refuse_foreign_key(relid);
	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);

		if (RelationGetFKeyList(rel) != NIL)
			refuse_foreign_key(relid);
		check_indexes_skip_tombstones(relid, rel);
		relation_close(rel, NoLock);
	}
}

static void
check_columns(Relation rel, const SyncSettings *settings)
{
	Oid relid = RelationGetRelid(rel);

	for (SyncMetaColumn meta = 0; meta < NUM_META_COLUMNS; meta++)
		(void) sync_meta_attnum(relid, meta);

	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), i);
		const char *name = NameStr(attribute->attname);

		if (!sync_column_is_logged(settings, attribute))
			continue;
		if (attribute->attgenerated != '\0' &&
			attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
			refuse(relid, ERRCODE_FEATURE_NOT_SUPPORTED,
				   psprintf("Column \"%s\" is a virtual generated column.", name),
				   "Declare it STORED.");
		if (strncmp(name, "sync$", strlen("sync$")) == 0)
			refuse(relid, ERRCODE_DUPLICATE_COLUMN,
				   psprintf("Column \"%s\" has a name that the history reserves.", name),
				   "Rename it.");
		if (settings->partition_by != NULL && strcmp(name, settings->partition_by) == 0 &&
			!OidIsValid(
				lookup_type_cache(getBaseType(attribute->atttypid), TYPECACHE_CMP_PROC)
					->cmp_proc))
			refuse(relid, ERRCODE_DATATYPE_MISMATCH,
				   psprintf("The type of column \"%s\" has no order.", name),
				   "Choose another column for partition_by.");
	}
}

void
sync_check_table(Oid relid, const SyncSettings *settings)
{
	Relation rel = relation_open(relid, AccessShareLock);

	sync_check_storage(relid);
	check_is_root(relid);
	check_columns(rel, settings);
	relation_close(rel, NoLock);

	if (settings->tombstones == TOMBSTONES_IN_TABLE)
		check_in_table(relid);
}

void
sync_check_neighbour(Oid relid)
{
	Relation rel = relation_open(relid, NoLock);
	ListCell *cell;

	foreach(cell, copyObject(RelationGetFKeyList(rel)))
	{
		Oid referenced =
			sync_partition_root(lfirst_node(ForeignKeyCacheInfo, cell)->confrelid);
		const SyncSettings *settings = sync_settings_of(referenced);

		if (settings != NULL && settings->tombstones == TOMBSTONES_IN_TABLE)
			refuse_foreign_key(referenced);
	}
	relation_close(rel, NoLock);

	foreach(cell, sync_inheritance_parents(relid))
	{
		if (sync_settings_of(lfirst_oid(cell)) != NULL)
			sync_check_storage(lfirst_oid(cell));
	}
}
