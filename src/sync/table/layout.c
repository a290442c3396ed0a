/*-------------------------------------------------------------------------
 *
 * layout.c
 *	  The metadata columns, and the names, columns and indexes of the side tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "sync/table/catalog.h"
#include "sync/table/layout.h"

const char *const sync_meta_names[] = {"_version", "_lastChangedAt", "_deleted", "_ttl"};
const Oid sync_meta_types[] = {INT8OID, INT8OID, BOOLOID, INT8OID};

/*
 * An xid means nothing in another cluster.  We store real ones in a generated
 * column, which pg_dump leaves out: restored history has xid 0, which is older
 * than every cursor.
 */
static const SideColumn log_columns[NUM_LOG_COLUMNS] = {
	[LOG_XID] = {"sync$xid", XID8OID, "GENERATED ALWAYS AS ('0') STORED"},
	[LOG_AT] = {"sync$logged_at", TIMESTAMPTZOID, "NOT NULL"},
	[LOG_VERSION] = {"sync$version", INT8OID, "NOT NULL"},
	[LOG_CHANGED] = {"sync$changed", INT8OID, "NOT NULL"},
	[LOG_EXPIRES_AT] = {"sync$expires_at", TIMESTAMPTZOID, ""},
	[LOG_CLIENT] = {"sync$client", INT8OID, ""},
	[LOG_TID] = {"sync$tid", TIDOID, ""},
	[LOG_OP] = {"sync$op", CHAROID, "NOT NULL"},
	[LOG_DRAFT] = {"sync$draft", BOOLOID, "NOT NULL"},
	[LOG_ROLE] = {"sync$role", TEXTOID, ""},
	[LOG_ACTOR] = {"sync$actor", TEXTOID, ""},
	[LOG_SIDE_EFFECTS] = {"sync$side_effects", JSONBOID, ""},
};

static const SideColumn receipt_columns[NUM_RECEIPT_COLUMNS] = {
	[RECEIPT_ID] = {"id", UUIDOID, "NOT NULL"},
	[RECEIPT_EXPIRES_AT] = {"expires_at", TIMESTAMPTZOID, "NOT NULL"},
	[RECEIPT_SQLSTATE] = {"sqlstate", INT4OID, "NOT NULL"},
	[RECEIPT_RESULT] = {"result", TEXTOID, "NOT NULL"},
};

const SideLayout sync_side_layouts[] = {
	[SIDE_DELTA] = {"delta", NUM_LOG_COLUMNS, log_columns},
	[SIDE_TOMBSTONES] = {"tombstones", NUM_LOG_COLUMNS, log_columns},
	[SIDE_RECEIPTS] = {"receipts", NUM_RECEIPT_COLUMNS, receipt_columns},
};

/* In an index's columns, stands for those of the table's key. */
static const char key_columns[] = "";

static const struct
{
	SideKind side;
	const char *columns[4];
} indexes[NUM_SIDE_INDEXES] = {
	[DELTA_BY_POSITION] = {SIDE_DELTA, {"sync$xid", "sync$logged_at"}},
	[DELTA_BY_KEY] = {SIDE_DELTA, {key_columns, "sync$xid"}},
	[DELTA_BY_TENANT] = {SIDE_DELTA, {TENANT_COLUMN, "sync$xid", "sync$logged_at"}},
	[TOMBSTONES_BY_KEY] = {SIDE_TOMBSTONES, {key_columns}},
	[TOMBSTONES_BY_EXPIRY] = {SIDE_TOMBSTONES, {"sync$expires_at"}},
	[TOMBSTONES_BY_TENANT] = {SIDE_TOMBSTONES, {TENANT_COLUMN, key_columns}},
	[RECEIPTS_BY_ID] = {SIDE_RECEIPTS, {"id"}},
	[RECEIPTS_BY_EXPIRY] = {SIDE_RECEIPTS, {"expires_at"}},
};

static char *
bare_name(const char *log_name, SideKind kind)
{
	return psprintf("%s_%s", log_name, sync_side_layouts[kind].suffix);
}

char *
sync_side_name(const char *log_name, SideKind kind)
{
	return quote_qualified_identifier("sync_ext", bare_name(log_name, kind));
}

Oid
sync_side_relid(const char *log_name, SideKind kind)
{
	return get_relname_relid(bare_name(log_name, kind),
							 get_namespace_oid("sync_ext", false));
}

Oid
sync_own_side_relid(Oid relid, const SyncSettings *settings, SideKind kind)
{
	Oid side = sync_side_relid(settings->log_name, kind);

	return sync_relation_owner(side) == sync_relation_owner(relid) ? side : InvalidOid;
}

bool
sync_side_is_sound(Relation side, SideKind kind)
{
	const SideLayout *layout = &sync_side_layouts[kind];

	if (side->rd_rel->relkind != RELKIND_RELATION ||
		side->rd_rel->relam != HEAP_TABLE_AM_OID || !RelationIsPermanent(side) ||
		RelationGetNumberOfAttributes(side) < layout->ncolumns)
		return false;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(side), i);

		if (attribute->atttypid != layout->columns[i].type ||
			strcmp(NameStr(attribute->attname), layout->columns[i].name) != 0)
			return false;
	}
	return true;
}

SideKind
sync_side_of_index(SideIndex kind)
{
	return indexes[kind].side;
}

List *
sync_side_index_columns(SideIndex kind, List *key_names)
{
	List *names = NIL;

	for (const char *const *name = indexes[kind].columns; *name != NULL; name++)
		names = *name == key_columns ? list_concat(names, key_names)
									 : lappend(names, unconstify(char *, *name));
	return names;
}

/* Asking the relcache would simplify it, which could run the owner's functions. */
static Node *
raw_predicate(Oid index)
{
	HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
	bool isnull = true;
	Datum stored =
		tuple ? SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indpred, &isnull) : 0;

	return isnull ? NULL : stringToNode(TextDatumGetCString(stored));
}

static bool
leaves_out_inserts(const Node *predicate)
{
	Var *op = makeVar(1, LOG_OP + 1, CHAROID, -1, InvalidOid, 0);
	Const *insert =
		makeConst(CHAROID, -1, InvalidOid, 1, CharGetDatum(OP_INSERT), false, true);

	return IsA(predicate, OpExpr) && ((const OpExpr *) predicate)->opfuncid == F_CHARNE &&
		   equal(((const OpExpr *) predicate)->args, list_make2(op, insert));
}

void
sync_side_check_predicates(Relation side)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(side))
	{
		const Node *predicate = raw_predicate(lfirst_oid(cell));

		if (predicate != NULL && !leaves_out_inserts(predicate))
			sync_side_refuse_index(side, lfirst_oid(cell));
	}
}

void
sync_side_refuse_index(Relation side, Oid index)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("index \"%s\" on side table \"%s\" cannot be maintained",
					get_rel_name(index), RelationGetRelationName(side)),
			 errhint("Drop it. An index that you add to a side table must be a B-tree on "
					 "columns, and neither unique nor partial.")));
}

static bool
index_fits(Relation side, Relation index, SideIndex kind, List *names)
{
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		IndexRelationGetNumberOfKeyAttributes(index) != list_length(names) ||
		heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL) ==
			(kind == DELTA_BY_KEY))
		return false;

	foreach(cell, names)
	{
		int i = foreach_current_index(cell);
		AttrNumber attnum = get_attnum(RelationGetRelid(side), lfirst(cell));
		Form_pg_attribute attribute;

		if (attnum <= 0 || index->rd_index->indkey.values[i] != attnum)
			return false;
		attribute = TupleDescAttr(RelationGetDescr(side), attnum - 1);
		if (index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] != attribute->attcollation ||
			index->rd_opfamily[i] !=
				lookup_type_cache(attribute->atttypid, TYPECACHE_BTREE_OPFAMILY)
					->btree_opf)
			return false;
	}
	return true;
}

Oid
sync_side_find_index(Relation side, SideIndex kind, List *key_names)
{
	List *names = sync_side_index_columns(kind, key_names);
	ListCell *cell;

	foreach(cell, RelationGetIndexList(side))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool fits = index_fits(side, index, kind, names);

		index_close(index, AccessShareLock);
		if (fits)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

bool
sync_column_is_logged(const SyncSettings *settings, Form_pg_attribute attribute)
{
	return !attribute->attisdropped &&
		   !sync_names_contain(settings->exclude_columns, NameStr(attribute->attname));
}

int
sync_meta_column(const char *name)
{
	for (int meta = 0; meta < NUM_META_COLUMNS; meta++)
	{
		if (strcmp(name, sync_meta_names[meta]) == 0)
			return meta;
	}
	return -1;
}

AttrNumber
sync_meta_attnum(Oid relid, SyncMetaColumn meta)
{
	Relation rel = table_open(relid, AccessShareLock);
	AttrNumber attnum = get_attnum(relid, sync_meta_names[meta]);
	Form_pg_attribute attribute;

	if (attnum == InvalidAttrNumber)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TABLE_DEFINITION),
						errmsg("versioned table \"%s\" must have column \"%s\"",
							   RelationGetRelationName(rel), sync_meta_names[meta]),
						errhint("To remove the metadata columns, call sync.disable().")));

	attribute = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	if (attribute->atttypid != sync_meta_types[meta] || attribute->attgenerated ||
		attribute->attidentity)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("column \"%s\" of table \"%s\" must be a plain %s",
							   sync_meta_names[meta], RelationGetRelationName(rel),
							   format_type_be(sync_meta_types[meta])),
						errhint("Versioning keeps its metadata under that name. Rename "
								"your column, or give it that type.")));
	table_close(rel, NoLock);
	return attnum;
}
