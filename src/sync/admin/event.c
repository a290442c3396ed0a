/*-------------------------------------------------------------------------
 *
 * event.c
 *	  The event triggers, which tell migrate.c and restore.c what DDL has done.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/role.h"
#include "sync/admin/ddl.h"
#include "sync/admin/former.h"
#include "sync/admin/migrate.h"
#include "sync/admin/restore.h"
#include "sync/admin/sides.h"
#include "sync/log/state.h"
#include "sync/table/catalog.h"

PG_FUNCTION_INFO_V1(sync_follow_ddl);

typedef struct DdlObject
{
	Oid classid;
	Oid objid;
	Oid table;  /* that a column, constraint, policy or trigger is on, if still there */
	char *name; /* of a dropped column or a new trigger, or NULL */
} DdlObject;

/* The queries read only catalogs, and must work whoever is running the DDL. */
static List *
list_objects(const char *query)
{
	MemoryContext context = CurrentMemoryContext;
	List *objects = NIL;
	SavedRole saved;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	SPI_connect();
	if (SPI_execute(query, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not execute \"%s\"", query);

	MemoryContextSwitchTo(context);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		DdlObject *object = palloc(sizeof(DdlObject));
		HeapTuple row = SPI_tuptable->vals[i];
		bool isnull;

		object->classid =
			DatumGetObjectId(SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &isnull));
		object->objid =
			DatumGetObjectId(SPI_getbinval(row, SPI_tuptable->tupdesc, 2, &isnull));
		object->table =
			DatumGetObjectId(SPI_getbinval(row, SPI_tuptable->tupdesc, 3, &isnull));
		object->name = SPI_getvalue(row, SPI_tuptable->tupdesc, 4);
		objects = lappend(objects, object);
	}
	SPI_finish();
	role_leave(&saved);
	return objects;
}

/* A type's labels or attributes show in the rows of every table that uses it. */
static void
follow_type(Oid type)
{
	ListCell *cell;

	foreach(cell, list_objects(
					  psprintf("SELECT * FROM sync_ext.tables_using_type('%u')", type)))
		sync_migrate_reset(((DdlObject *) lfirst(cell))->objid, "type changed");
}

/* Only the root's policies apply to a sync. */
static void
follow_policy(Oid relid)
{
	if (!get_rel_relispartition(relid))
		sync_migrate_reset(relid, "policy changed");
}

static bool
changes_columns(const Node *statement)
{
	ListCell *cell;

	if (IsA(statement, RenameStmt))
		return ((const RenameStmt *) statement)->renameType == OBJECT_COLUMN;
	if (!IsA(statement, AlterTableStmt))
		return false;
	foreach(cell, ((const AlterTableStmt *) statement)->cmds)
	{
		AlterTableType subtype = lfirst_node(AlterTableCmd, cell)->subtype;

		if (subtype == AT_AddColumn || subtype == AT_DropColumn)
			return true;
	}
	return false;
}

static void
follow_function(Oid function)
{
	ListCell *cell;

	foreach(cell, list_objects(psprintf("SELECT * FROM sync_ext.policies_calling('%u')",
										function)))
		follow_policy(((DdlObject *) lfirst(cell))->table);
}

static void
follow_object(const DdlObject *object, Node *statement)
{
	char relkind =
		object->classid == RelationRelationId ? get_rel_relkind(object->objid) : '\0';

	/* Any relation's row type may be that of a column. */
	if (relkind == RELKIND_COMPOSITE_TYPE ||
		(relkind != '\0' && changes_columns(statement)))
		follow_type(get_rel_type_id(object->objid));

	if (object->classid == PolicyRelationId)
		follow_policy(object->table);
	else if (IsA(statement, CreateFunctionStmt) &&
			 castNode(CreateFunctionStmt, statement)->replace)
		follow_function(object->objid);
	else if (object->classid == TriggerRelationId)
		sync_restore_trigger(object->table, object->name);
	else if (relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE ||
			 relkind == RELKIND_FOREIGN_TABLE)
		sync_migrate(object->objid, statement);
	else if ((relkind == RELKIND_INDEX || relkind == RELKIND_PARTITIONED_INDEX) &&
			 IsA(statement, IndexStmt))
		sync_migrate(IndexGetRelation(object->objid, false), statement);
	else if (IsA(statement, AlterEnumStmt) &&
			 castNode(AlterEnumStmt, statement)->oldVal != NULL)
		follow_type(object->objid);
}

static void
follow_dropped(const DdlObject *object)
{
	if (object->classid == TriggerRelationId)
	{
		const VersioningTrigger *trigger = sync_former_trigger(object->objid);

		if (trigger != NULL && trigger->has_settings &&
			get_rel_name(trigger->relid) == NULL)
			sync_sides_drop(trigger->relid, trigger->args[0]);
	}
	else if (object->classid == RelationRelationId && object->name == NULL)
	{
		sync_migrate_reset(sync_former_parent(object->objid), "partition dropped");
		sync_state_remove(object->objid); /* if it was a delta */
	}
	else if (object->classid == RelationRelationId)
		sync_migrate_dropped_column(object->objid, object->name);
	else if (object->classid == ConstraintRelationId)
		sync_migrate_dropped_constraint(object->table);
	else if (object->classid == PolicyRelationId)
		follow_policy(object->table);
}

Datum
sync_follow_ddl(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function \"%s\" was not called by an event trigger",
							   "follow_ddl")));

	if (sync_ddl_is_running() || IsBinaryUpgrade)
		PG_RETURN_VOID();

	if (strcmp(event->event, "ddl_command_end") == 0)
	{
		foreach(cell, list_objects("SELECT * FROM sync_ext.changed_objects()"))
			follow_object(lfirst(cell), event->parsetree);
	}
	else if (strcmp(event->event, "table_rewrite") == 0)
		sync_migrate_reset(
			DatumGetObjectId(OidFunctionCall0(F_PG_EVENT_TRIGGER_TABLE_REWRITE_OID)),
			"table rewritten");
	else if (strcmp(event->event, "sql_drop") == 0)
	{
		foreach(cell, list_objects("SELECT * FROM sync_ext.dropped_objects()"))
			follow_dropped(lfirst(cell));
	}
	else if (IsA(event->parsetree, AlterTableStmt))
		sync_migrate_prepare(castNode(AlterTableStmt, event->parsetree));
	PG_RETURN_VOID();
}
