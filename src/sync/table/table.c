/*-------------------------------------------------------------------------
 *
 * table.c
 *	  What a backend knows of a versioned table: columns, key and side tables.
 *
 * The side tables belong to the table's owner, who can alter them, and we write
 * to them below the executor.  So their shape is checked here, on every relcache
 * invalidation, and nothing else needs to doubt it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "common/chore.h"
#include "common/compat.h"
#include "common/invalidation.h"
#include "sync/table/catalog.h"
#include "sync/table/table.h"
#include "sync/table/triggers.h"

/* Booleans, dates and times, enums, numbers, strings and intervals */
#define SCALAR_CATEGORIES "BDENST"

/* A relation whose invalidation makes a SyncTable stale. */
typedef struct Member
{
	Oid relid;
	SyncTable *table;
	const int *map; /* NULL for a side table */
} Member;

static HTAB *members;
static Member *recent; /* the last found: triggers ask for it twice a row */

/* Holds the stale tables, to which there may be pointers until the transaction ends. */
static MemoryContext retired;

/* Given NULL, all of them. */
static void
retire(const SyncTable *table)
{
	HASH_SEQ_STATUS scan;
	Member *member;

	recent = NULL;
	hash_seq_init(&scan, members);
	while ((member = hash_seq_search(&scan)) != NULL)
	{
		if (table != NULL && member->table != table)
			continue;
		member->table->stale = true;
		MemoryContextSetParent(member->table->context, retired);
		hash_search(members, &member->relid, HASH_REMOVE, NULL);
	}
}

static void
invalidate(Datum arg, Oid relid)
{
	Member *member = hash_search(members, &relid, HASH_FIND, NULL);

	if (member != NULL || !OidIsValid(relid))
		retire(member != NULL ? member->table : NULL);
}

static void
free_retired(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		event == XACT_EVENT_PREPARE)
		MemoryContextDeleteChildren(retired);
}

static Member *
find_member(Oid relid)
{
	Member *member;

	if (likely(recent != NULL && recent->relid == relid))
		return recent;

	if (unlikely(members == NULL))
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Member)};

		retired = AllocSetContextCreate(TopMemoryContext, "sync_ext stale tables",
										ALLOCSET_SMALL_SIZES);
		members = hash_create("sync_ext tables", 32, &control, HASH_ELEM | HASH_BLOBS);
		invalidation_subscribe(invalidate, 0);
		RegisterXactCallback(free_retired, NULL);
	}

	member = hash_search(members, &relid, HASH_FIND, NULL);
	if (member != NULL && !member->table->built)
	{
		/* An error stopped its building. */
		retire(member->table);
		return NULL;
	}
	recent = member;
	return member;
}

static void
add_member(SyncTable *table, Oid relid, const int *map)
{
	Member *member = hash_search(members, &relid, HASH_FIND, NULL);

	if (table->stale)
		return;
	if (member != NULL && member->table != table)
		retire(member->table);
	member = hash_search(members, &relid, HASH_ENTER, NULL);
	member->table = table;
	member->map = map;
}

static void
report_damage(const SyncTable *table, const char *detail)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("versioning of table \"%s\" is damaged", table->name),
		 errdetail_internal("%s", detail),
		 errhint(
			 "Its owner can repair it by calling sync.configure() with no settings.")));
}

int
sync_table_column(const SyncTable *table, const char *name)
{
	for (int i = 0; i < SyncAllColumns(table); i++)
	{
		if (strcmp(table->columns[i].name, name) == 0)
			return i;
	}
	return -1;
}

static void
describe_column(SyncTable *table, int index, Form_pg_attribute attribute)
{
	SyncColumn *column = &table->columns[index];
	StringInfoData label;

	column->name = pstrdup(NameStr(attribute->attname));
	column->attnum = attribute->attnum;
	column->type = attribute->atttypid;
	column->typmod = attribute->atttypmod;
	column->base_type = getBaseType(column->type);
	column->collation = attribute->attcollation;
	column->operators = lookup_type_cache(
		column->base_type,
		TYPECACHE_BTREE_OPFAMILY | TYPECACHE_EQ_OPR_FINFO | TYPECACHE_CMP_PROC_FINFO);
	column->is_set = sync_names_contain(table->settings.set_columns, column->name);
	column->is_scalar =
		column->base_type == UUIDOID ||
		strchr(SCALAR_CATEGORIES, TypeCategory(column->base_type)) != NULL;
	column->has_default = attribute->atthasdef || attribute->attidentity ||
						  get_typdefault(column->type) != NULL;
	column->is_identity = attribute->attidentity != '\0';
	column->is_computed = attribute->attgenerated != '\0' ||
						  attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;
	table->map[index] = attribute->attnum - 1;

	initStringInfo(&label);
	escape_json(&label, column->name);
	appendStringInfoChar(&label, ':');
	column->label = pstrdup(label.data);
	column->label_length = label.len;
	pfree(label.data);
}

static int
required_column(const SyncTable *table, const char *name)
{
	int column = sync_table_column(table, name);

	if (column < 0 || column >= table->ncolumns)
		report_damage(table, psprintf("Column \"%s\" is not synced.", name));
	return column;
}

static void
describe_columns(SyncTable *table, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	ListCell *cell;

	table->columns = palloc0((desc->natts + NUM_META_COLUMNS) * sizeof(SyncColumn));
	table->map = palloc((desc->natts + NUM_META_COLUMNS) * sizeof(int));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (sync_column_is_logged(&table->settings, attribute) &&
			sync_meta_column(NameStr(attribute->attname)) < 0)
			describe_column(table, table->ncolumns++, attribute);
	}
	for (SyncMetaColumn meta = 0; meta < NUM_META_COLUMNS; meta++)
		describe_column(table, SyncMetaIndex(table, meta),
						TupleDescAttr(desc, sync_meta_attnum(table->relid, meta) - 1));

	foreach(cell, sync_primary_key(table->relid))
	{
		int column = required_column(table, lfirst(cell));

		table->columns[column].is_key = true;
		table->keys[table->nkeys++] = column;
		table->key_is_generated |=
			TupleDescAttr(desc, table->map[column])->attgenerated != '\0';
	}
	table->tenant = table->settings.partition_by
						? required_column(table, table->settings.partition_by)
						: -1;
}

static void
check_triggers(const SyncTable *table)
{
	List *triggers = sync_triggers_of(table->relid);

	for (SyncTrigger kind = 0; kind < NUM_SYNC_TRIGGERS; kind++)
	{
		if (sync_trigger_among(triggers, kind) == NULL)
			report_damage(table, psprintf("No trigger calls sync_ext.%s().",
										  sync_trigger_functions[kind]));
	}
}

static int
required_offset(const SyncTable *table, Relation rel, const char *name, Oid type)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(rel), name);

	if (attnum <= 0 ||
		getBaseType(TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid) != type)
		report_damage(table,
					  psprintf("Table \"%s\" has no column \"%s\" of type %s.",
							   RelationGetRelationName(rel), name, format_type_be(type)));
	return attnum - 1;
}

static int *
map_columns(const SyncTable *table, Relation rel)
{
	int *map = MemoryContextAlloc(table->context, SyncAllColumns(table) * sizeof(int));

	for (int i = 0; i < SyncAllColumns(table); i++)
		map[i] = required_offset(table, rel, table->columns[i].name,
								 table->columns[i].base_type);
	return map;
}

static Relation
open_side(SyncTable *table, SideKind kind)
{
	Oid relid = sync_own_side_relid(table->relid, &table->settings, kind);
	Relation side = OidIsValid(relid) ? try_relation_open(relid, AccessShareLock) : NULL;

	if (side == NULL || side->rd_rel->relowner != table->owner ||
		!sync_side_is_sound(side, kind))
		report_damage(table,
					  psprintf("Table %s is missing, has another owner, or was altered.",
							   sync_side_name(table->settings.log_name, kind)));
	add_member(table, relid, NULL);
	sync_side_check_predicates(side);
	return side;
}

static Oid
required_index(const SyncTable *table, Relation side, SideIndex kind)
{
	List *key_names = NIL;
	Oid index;

	for (int i = 0; i < table->nkeys; i++)
		key_names = lappend(key_names, table->columns[table->keys[i]].name);

	index = sync_side_find_index(side, kind, key_names);
	if (!OidIsValid(index))
		report_damage(
			table,
			psprintf("Table \"%s\" has no index on (%s).", RelationGetRelationName(side),
					 sync_names_quote(sync_side_index_columns(kind, key_names))));
	return index;
}

static void
describe_side(SyncTable *table, SyncSide *side, SideKind kind, SideIndex by_time,
			  SideIndex by_key, SideIndex by_tenant)
{
	Relation rel = open_side(table, kind);

	side->relid = RelationGetRelid(rel);
	side->map = map_columns(table, rel);
	side->by_time = required_index(table, rel, by_time);
	side->by_key = required_index(table, rel, by_key);
	side->tenant = -1;
	if (table->tenant >= 0)
	{
		side->tenant = required_offset(table, rel, TENANT_COLUMN,
									   table->columns[table->tenant].base_type);
		side->by_tenant = required_index(table, rel, by_tenant);
	}
	table_close(rel, NoLock);
}

static void
describe_receipts(SyncTable *table)
{
	Relation rel = open_side(table, SIDE_RECEIPTS);

	table->receipts = RelationGetRelid(rel);
	table->receipts_by_id = required_index(table, rel, RECEIPTS_BY_ID);
	table->receipts_by_expiry = required_index(table, rel, RECEIPTS_BY_EXPIRY);
	table_close(rel, NoLock);
}

static SyncTable *
build(Relation rel)
{
	MemoryContext context =
		AllocSetContextCreate(retired, "sync_ext table", ALLOCSET_SMALL_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(context);
	SyncTable *table = palloc0(sizeof(SyncTable));

	table->context = context;
	table->relid = RelationGetRelid(rel);

	/* Join first, so as to hear of invalidations that arrive while we work. */
	MemoryContextSetParent(context, CacheMemoryContext);
	add_member(table, table->relid, NULL);

	table->settings = *sync_settings_require(table->relid);
	table->name = pstrdup(RelationGetRelationName(rel));
	table->owner = rel->rd_rel->relowner;
	table->shared = sync_shared(table->relid);

	check_triggers(table);
	describe_columns(table, rel);
	describe_side(table, &table->delta, SIDE_DELTA, DELTA_BY_POSITION, DELTA_BY_KEY,
				  DELTA_BY_TENANT);
	describe_side(table, &table->tombstones, SIDE_TOMBSTONES, TOMBSTONES_BY_EXPIRY,
				  TOMBSTONES_BY_KEY, TOMBSTONES_BY_TENANT);
	describe_receipts(table);

	table->built = true;
	add_member(table, table->relid, table->map);
	MemoryContextSwitchTo(old_context);
	return table;
}

static SyncTable *
describe(Oid relid)
{
	Member *member = find_member(relid);
	Relation rel;
	SyncTable *table;

	if (member != NULL && member->table->relid == relid)
		return member->table;

	/* Refuse a partition here: build() would first take it from its root's table. */
	rel = sync_relation_open(relid, NoLock);
	(void) sync_settings_require(relid);
	table = build(rel);
	relation_close(rel, NoLock);
	return table;
}

/* A table that goes stale while we lock it is built anew, and that is done under lock. */
SyncTable *
sync_table_open(Oid relid)
{
	SyncTable *table;

	chore_ensure_worker();
	if (OidIsValid(relid))
		LockRelationOid(relid, AccessShareLock);
	table = describe(relid);
	LockRelationOid(table->delta.relid, AccessShareLock);
	LockRelationOid(table->tombstones.relid, AccessShareLock);
	return table->stale ? describe(relid) : table;
}

SyncTable *
sync_table_open_with_receipts(Oid relid)
{
	SyncTable *table = sync_table_open(relid);

	LockRelationOid(table->receipts, AccessShareLock);
	return table->stale ? describe(relid) : table;
}

const int *
sync_table_map(SyncTable *table, Relation rel)
{
	Member *member;
	const int *map;

	if (RelationGetRelid(rel) == table->relid)
		return table->map;
	member = find_member(RelationGetRelid(rel));
	if (member != NULL && member->table == table)
		return member->map;

	map = map_columns(table, rel);
	add_member(table, RelationGetRelid(rel), map);
	return map;
}

SyncTable *
sync_table_containing(Relation rel, const int **map)
{
	Member *member = find_member(RelationGetRelid(rel));
	SyncTable *table;
	Oid root;

	if (likely(member != NULL && member->map != NULL))
	{
		*map = member->map;
		return member->table;
	}

	root = sync_partition_root(RelationGetRelid(rel));
	if (sync_settings_of(root) == NULL || sync_is_being_restored(root))
		return NULL;
	table = sync_table_open(root);
	*map = sync_table_map(table, rel);
	return table;
}
