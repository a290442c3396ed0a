/*-------------------------------------------------------------------------
 *
 * call.c
 *	  What the SQL-callable functions of sync have in common.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "common/chore.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "sync/errors.h"
#include "sync/table/call.h"
#include "sync/table/catalog.h"

#define MAX_TABLES_PER_CALL 1000
#define MAX_PAGE_ITEMS 10000

Oid
sync_table_argument(FunctionCallInfo fcinfo, int argno)
{
	return DatumGetObjectId(arg_required(fcinfo, argno, "tbl"));
}

List *
sync_tables_argument(FunctionCallInfo fcinfo, int argno)
{
	List *relids = NIL;
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(arg_required(fcinfo, argno, "tables")),
					  REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT, &elements, NULL,
					  &count);
	if (count < 1 || count > MAX_TABLES_PER_CALL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("tables must list between 1 and %d tables",
							   MAX_TABLES_PER_CALL)));

	for (int i = 0; i < count; i++)
		relids = list_append_unique_oid(relids, DatumGetObjectId(elements[i]));
	return relids;
}

int64
sync_max_items_argument(FunctionCallInfo fcinfo, int argno)
{
	if (PG_ARGISNULL(argno) || PG_GETARG_INT32(argno) < 1 ||
		PG_GETARG_INT32(argno) > MAX_PAGE_ITEMS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("max_items must be between 1 and %d", MAX_PAGE_ITEMS)));
	return PG_GETARG_INT32(argno);
}

char *
sync_table_label(const List *tables, const SyncTable *table)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		const SyncTable *other = lfirst(cell);

		if (other != table && strcmp(other->name, table->name) == 0)
			return ddl_relation_name(table->relid);
	}
	return table->name;
}

int
sync_table_named(const List *tables, const char *name)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		SyncTable *table = lfirst(cell);

		if (strcmp(name, table->name) == 0 &&
			sync_table_label(tables, table) == table->name)
			return foreach_current_index(cell);
	}
	foreach(cell, tables)
	{
		if (strcmp(name, ddl_relation_name(((SyncTable *) lfirst(cell))->relid)) == 0)
			return foreach_current_index(cell);
	}
	ereport(ERROR, (errbadrequest("\"%s\" is not one of the tables of this call", name)));
}

static void
check_owner(Oid relid)
{
	if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

Oid
sync_lock_as_owner(Oid relid, LOCKMODE lockmode)
{
	chore_ensure_worker();
	check_owner(relid);
	relation_close(sync_relation_open(relid, lockmode), NoLock);
	check_owner(relid);
	return relid;
}
