/*-------------------------------------------------------------------------
 *
 * shape.c
 *	  Comparing a queue's table, which its owner may have altered, with its layout.
 *
 * We read rows by position and write them past the executor, so this check is
 * what stands between ALTER TABLE and a crash.  It runs with the caller's
 * rights, and so evaluates nothing: not even an index predicate is simplified.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "queue/table/cache.h"
#include "queue/table/shape.h"

static RelationCache shapes = {"sync_ext queue tables", sizeof(Shape)};

Oid
qshape_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid("sync_ext", true)));
}

const Trigger *
qshape_find_trigger(Relation rel, const TableLayout *def)
{
	Oid function;

	if (def->trigger == NULL)
		return NULL;

	function = qshape_function(def->trigger);
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		if (rel->trigdesc->triggers[i].tgfoid == function)
			return &rel->trigdesc->triggers[i];
	}
	return NULL;
}

const char *
qshape_misfit(Relation rel, const TableLayout *def, const char **detail)
{
	TupleDesc desc = RelationGetDescr(rel);

	if (rel->rd_rel->relkind != RELKIND_RELATION ||
		rel->rd_tableam != GetHeapamTableAmRoutine())
		return psprintf("\"%s\" must be an ordinary heap table to serve its queue",
						RelationGetRelationName(rel));

	for (int i = 0; i < def->ncolumns; i++)
	{
		const ColumnLayout *column = &def->columns[i];
		Form_pg_attribute attribute = i < desc->natts ? TupleDescAttr(desc, i) : NULL;

		if (attribute != NULL && attribute->atttypid == column->type &&
			!attribute->attgenerated &&
			strcmp(NameStr(attribute->attname), column->name) == 0)
			continue;

		if (detail != NULL)
			*detail = psprintf("Column %d must be \"%s\", of type %s.", i + 1,
							   column->name, format_type_be(column->type));
		return psprintf("table \"%s\" no longer has the columns that its queue needs",
						RelationGetRelationName(rel));
	}
	return NULL;
}

void
qshape_check_fit(Relation rel, const TableLayout *def)
{
	const char *detail = NULL;
	const char *misfit = qshape_misfit(rel, def, &detail);

	if (misfit != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("%s", misfit),
				 detail != NULL ? errdetail("%s", detail) : 0));
}

static void
check_columns(Relation rel, const TableLayout *def, Shape *shape)
{
	TupleDesc desc = RelationGetDescr(rel);

	for (int i = 0; i < def->ncolumns; i++)
	{
		if (!TupleDescAttr(desc, i)->attnotnull)
			continue;
		shape->not_null |= 1 << i;
		shape->may_refuse |= strstr(def->columns[i].constraints, "NOT NULL") == NULL;
	}
	if (desc->natts > def->ncolumns || (desc->constr && desc->constr->num_check > 0))
		shape->needs_executor = true;
}

static void
check_triggers(Relation rel, const TableLayout *def, Shape *shape)
{
	const Trigger *trigger = qshape_find_trigger(rel, def);
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *other = &rel->trigdesc->triggers[i];

		if (other != trigger &&
			(other->tgtype & TRIGGER_TYPE_EVENT_MASK) != TRIGGER_TYPE_TRUNCATE)
			shape->needs_executor = true;
	}
	if (trigger == NULL)
		return;

	shape->trigger_firing = trigger->tgenabled;
	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger->tgoid));

	/* Only the catalog row shows that a trigger was off and is on again. */
	catalog = table_open(TriggerRelationId, AccessShareLock);
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		shape->stamp.trigger_xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
		shape->stamp.trigger_block = ItemPointerGetBlockNumber(&tuple->t_self);
		shape->stamp.trigger_offset = ItemPointerGetOffsetNumber(&tuple->t_self);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static bool
read_column(const void *node, const TableLayout *def, int *column)
{
	if (!IsA(node, Var))
		return false;
	*column = ((const Var *) node)->varattno - 1;
	return *column >= 0 && *column < def->ncolumns;
}

/* Returns false if the index has a predicate that no RowTest expresses. */
static bool
read_predicate(Relation index, const TableLayout *def, RowTest *test)
{
	bool isnull;
	Datum source =
		SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred, &isnull);
	Node *node;

	memset(test, 0, sizeof(RowTest));
	if (isnull)
		return true;

	node = stringToNode(TextDatumGetCString(source));
	if (IsA(node, NullTest) && ((NullTest *) node)->nulltesttype == IS_NOT_NULL)
	{
		test->kind = TEST_NOT_NULL;
		return read_column(((NullTest *) node)->arg, def, &test->column);
	}
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opfuncid == F_TIMESTAMPTZ_NE)
	{
		test->kind = TEST_DIFFERENT_TIME;
		return read_column(linitial(((OpExpr *) node)->args), def, &test->column) &&
			   read_column(lsecond(((OpExpr *) node)->args), def, &test->other_column);
	}
	return false;
}

/* Is it a B-tree on the layout's own columns? */
static bool
index_is_plain(Relation index, const TableLayout *def)
{
	Form_pg_index form = index->rd_index;

	if (index->rd_rel->relam != BTREE_AM_OID || form->indisexclusion)
		return false;
	for (int i = 0; i < form->indnatts; i++)
	{
		if (form->indkey.values[i] <= 0 || form->indkey.values[i] > def->ncolumns)
			return false;
	}
	return true;
}

static bool
index_matches(Relation index, const RowTest *predicate, const TableLayout *def,
			  int number)
{
	const IndexLayout *wanted = &def->indexes[number];
	Form_pg_index form = index->rd_index;

	if (!form->indisvalid || form->indnkeyatts != wanted->ncolumns ||
		form->indisunique != wanted->primary ||
		memcmp(predicate, &wanted->predicate, sizeof(RowTest)) != 0)
		return false;

	for (int i = 0; i < wanted->ncolumns; i++)
	{
		if (form->indkey.values[i] != wanted->columns[i] + 1 ||
			index->rd_indoption[i] != 0 ||
			index->rd_opcintype[i] != def->columns[wanted->columns[i]].type)
			return false;

		/* Locks and floors go by a key's bytes, so equal keys must be the same bytes. */
		if (OidIsValid(index->rd_indcollation[i]) &&
			!get_collation_isdeterministic(index->rd_indcollation[i]))
			return false;
	}
	return true;
}

/* Returns false if only the executor can maintain the index. */
static bool
place_index(Relation index, const TableLayout *def, Shape *shape)
{
	IndexShape found = {.relid = RelationGetRelid(index)};

	if (!index->rd_index->indisready)
		return true;
	if (!index_is_plain(index, def) || !read_predicate(index, def, &found.predicate))
		return false;

	for (int i = 0; i < MAX_INDEXES; i++)
	{
		if (!OidIsValid(shape->indexes[i].relid) &&
			(i >= def->nindexes || index_matches(index, &found.predicate, def, i)))
		{
			shape->indexes[i] = found;
			shape->may_refuse |= (i >= def->nindexes && index->rd_index->indisunique) ||
								 index->rd_index->indnatts > index->rd_index->indnkeyatts;
			return true;
		}
	}
	return false;
}

static void
build_shape(Relation rel, const void *arg, void *value)
{
	const TableLayout *def = arg;
	Shape *shape = value;
	List *indexes;
	ListCell *cell;

	qshape_check_fit(rel, def);
	shape->def = def;
	shape->needs_executor = rel->rd_rules != NULL || rel->rd_rel->relispartition;
	shape->stamp.relfilenode = rel->rd_rel->relfilenode;
	check_columns(rel, def, shape);
	check_triggers(rel, def, shape);

	indexes = RelationGetIndexList(rel);
	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (!place_index(index, def, shape))
			shape->needs_executor = true;
		index_close(index, AccessShareLock);
	}
	shape->may_refuse |= shape->needs_executor;

	for (int i = 0; i < def->nindexes; i++)
	{
		if (def->indexes[i].lane != NO_LANE)
			shape->stamp.lane_indexes += shape->indexes[i].relid;
	}
}

void
qshape_get(Relation rel, const TableLayout *def, Shape *shape)
{
	qcache_get(&shapes, rel, build_shape, def, shape);

	/* Our triggers can be put on any table.  None fits two layouts. */
	if (shape->def != def)
		qshape_check_fit(rel, def);
}

void
qshape_forget(Relation rel)
{
	qcache_forget(&shapes, RelationGetRelid(rel));
}

bool
qshape_sees_all_writes(const Shape *shape)
{
	return shape->trigger_firing == TRIGGER_FIRES_ALWAYS ||
		   shape->trigger_firing == TRIGGER_FIRES_ON_ORIGIN;
}
