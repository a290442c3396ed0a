/*-------------------------------------------------------------------------
 *
 * triggers.c
 *	  Finding the versioning triggers, and by them the versioned tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "common/catalog.h"
#include "sync/table/triggers.h"

const char *const sync_trigger_functions[] = {
	[SYNC_TRIGGER_BEFORE_DELETE] = "before_delete",
	[SYNC_TRIGGER_BEFORE_ROW] = "before_row",
	[SYNC_TRIGGER_AFTER_ROW] = "after_row",
	[SYNC_TRIGGER_AFTER_STATEMENT] = "after_statement",
};

/* The parser's lookup would demand USAGE on our schema of anyone who runs DDL. */
static Oid
function_of(SyncTrigger kind)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
						   CStringGetDatum(sync_trigger_functions[kind]),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid("sync_ext", true)));
}

VersioningTrigger *
sync_recognize_trigger(Oid relid, const Trigger *trigger)
{
	for (SyncTrigger kind = 0; kind < NUM_SYNC_TRIGGERS; kind++)
	{
		VersioningTrigger *ours;

		if (trigger->tgfoid != function_of(kind))
			continue;
		ours = palloc(sizeof(VersioningTrigger));
		*ours = (VersioningTrigger){
			.kind = kind,
			.relid = relid,
			.name = trigger->tgname,
			.enabled = trigger->tgenabled,
			.has_settings = kind == SYNC_TRIGGER_AFTER_STATEMENT && trigger->tgnargs > 0,
			.nargs = trigger->tgnargs,
			.args = trigger->tgargs,
		};
		return ours;
	}
	return NULL;
}

List *
sync_triggers_of(Oid relid)
{
	List *triggers = NIL;
	ListCell *cell;

	foreach(cell, catalog_triggers(relid))
	{
		VersioningTrigger *trigger = sync_recognize_trigger(relid, lfirst(cell));

		if (trigger != NULL)
			triggers = lappend(triggers, trigger);
	}
	return triggers;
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
	Relation pg_trigger = table_open(TriggerRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgfoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(function_of(SYNC_TRIGGER_AFTER_STATEMENT)));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgnargs, BTGreaterStrategyNumber, F_INT2GT,
				Int16GetDatum(0));
	scan = systable_beginscan(pg_trigger, InvalidOid, false, NULL, lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		tables = lappend_oid(tables, ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid);
	systable_endscan(scan);
	table_close(pg_trigger, AccessShareLock);

	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}
