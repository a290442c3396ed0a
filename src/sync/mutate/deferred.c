/*-------------------------------------------------------------------------
 *
 * deferred.c
 *	  Checking some tables' deferred constraints before the commit does.
 *
 * We name them.  SET CONSTRAINTS ALL would also fire what the caller has queued on its
 * own tables, and under a SECURITY DEFINER function with that function's rights.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "sync/mutate/deferred.h"
#include "sync/table/catalog.h"

/* A deferrable constraint that has a trigger on this table, or on a partition of it. */
typedef struct Deferrable
{
	Oid root;
	Oid constraint;
} Deferrable;

/* The database's, as of a generation.  That rises whenever any constraint changes. */
static List *deferrables;
static uint64 known_at;
static uint64 generation = 1;

/* A name stands for all the constraints that have it in the schema. */
static bool
stranger_has_its_name(Form_pg_constraint form)
{
	Relation pg_constraint = table_open(ConstraintRelationId, AccessShareLock);
	Oid owner = sync_relation_owner(form->conrelid);
	bool found = false;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_constraint_conname, BTEqualStrategyNumber, F_NAMEEQ,
				NameGetDatum(&form->conname));
	ScanKeyInit(&keys[1], Anum_pg_constraint_connamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(form->connamespace));
	scan = systable_beginscan(pg_constraint, ConstraintNameNspIndexId, true, NULL,
							  lengthof(keys), keys);
	while (!found && (tuple = systable_getnext(scan)) != NULL)
		found = sync_relation_owner(((Form_pg_constraint) GETSTRUCT(tuple))->conrelid) !=
				owner;
	systable_endscan(scan);
	table_close(pg_constraint, AccessShareLock);
	return found;
}

static List *
add_constraint(List *names, Oid constraint)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	RangeVar *name;

	if (!HeapTupleIsValid(tuple))
		return names;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	name =
		makeRangeVar(get_namespace_name(form->connamespace), NameStr(form->conname), -1);

	if (list_member(names, name) ||
		object_aclcheck(NamespaceRelationId, form->connamespace, GetUserId(),
						ACL_USAGE) != ACLCHECK_OK ||
		(InLocalUserIdChange() && stranger_has_its_name(form)))
		return names;
	return lappend(names, name);
}

static void
invalidate(Datum arg, int cache, uint32 hash)
{
	generation++;
}

/* Opening each table and partition for its triggers would cost every push far more. */
static void
find_deferrables(void)
{
	static bool registered;
	Relation pg_trigger = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!registered)
		CacheRegisterSyscacheCallback(CONSTROID, invalidate, 0);
	registered = true;

	list_free_deep(deferrables);
	deferrables = NIL;
	ScanKeyInit(&key, Anum_pg_trigger_tgdeferrable, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(true));
	scan = systable_beginscan(pg_trigger, InvalidOid, false, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
		Deferrable found = {sync_partition_root(form->tgrelid), form->tgconstraint};
		MemoryContext old_context = MemoryContextSwitchTo(CacheMemoryContext);
		Deferrable *kept = palloc(sizeof(Deferrable));

		*kept = found;
		deferrables = lappend(deferrables, kept);
		MemoryContextSwitchTo(old_context);
	}
	systable_endscan(scan);
	table_close(pg_trigger, AccessShareLock);
}

List *
sync_deferred_list(const List *relids)
{
	List *names = NIL;
	ListCell *cell;

	if (known_at != generation)
	{
		uint64 began_at = generation;

		find_deferrables();
		known_at = began_at;
	}
	foreach(cell, deferrables)
	{
		const Deferrable *deferrable = lfirst(cell);

		if (list_member_oid(relids, deferrable->root))
			names = add_constraint(names, deferrable->constraint);
	}
	return names;
}

RangeVar *
sync_deferred_named(const List *constraints, const ErrorData *error)
{
	ListCell *cell;

	if (error->schema_name == NULL || error->constraint_name == NULL)
		return NULL;
	foreach(cell, constraints)
	{
		RangeVar *name = lfirst(cell);

		if (strcmp(name->schemaname, error->schema_name) == 0 &&
			strcmp(name->relname, error->constraint_name) == 0)
			return name;
	}
	return NULL;
}

void
sync_deferred_check(List *constraints)
{
	ConstraintsSetStmt *statement = makeNode(ConstraintsSetStmt);

	Assert(constraints != NIL);
	statement->constraints = constraints;
	AfterTriggerSetState(statement);
}
