/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  Reading definitions from the catalogs, with no lock on what they define.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/catalog.h"
#include "common/compat.h"

bool
catalog_relation(Oid relid, FormData_pg_class *form)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(form, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	return true;
}

bool
catalog_has_row_security(Oid relid)
{
	FormData_pg_class form;

	return catalog_relation(relid, &form) && form.relrowsecurity;
}

Trigger *
catalog_read_trigger(HeapTuple tuple, TupleDesc desc)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
	Trigger *trigger = palloc(sizeof(Trigger));
	bool isnull;
	Datum packed = heap_getattr(tuple, Anum_pg_trigger_tgargs, desc, &isnull);
	char *arg = VARDATA(DatumGetByteaPCopy(packed));

	*trigger = (Trigger){.tgname = pstrdup(NameStr(form->tgname)),
						 .tgfoid = form->tgfoid,
						 .tgenabled = form->tgenabled,
						 .tgconstrrelid = form->tgconstrrelid,
						 .tgnargs = form->tgnargs,
						 .tgargs = palloc(form->tgnargs * sizeof(char *))};
	for (int i = 0; i < form->tgnargs; i++, arg += strlen(arg) + 1)
		trigger->tgargs[i] = arg;
	return trigger;
}

List *
catalog_triggers(Oid relid)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		triggers =
			lappend(triggers, catalog_read_trigger(tuple, RelationGetDescr(catalog)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

Trigger *
catalog_find_trigger(Oid relid, Oid function)
{
	List *triggers = catalog_triggers(relid);
	ListCell *cell;

	foreach(cell, triggers)
	{
		if (((Trigger *) lfirst(cell))->tgfoid == function)
			return lfirst(cell);
	}
	return NULL;
}

Oid
catalog_own_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid("sync_ext", true));
}

const char *
catalog_trigger_setting(const Trigger *trigger, const char *name)
{
	size_t length = strlen(name);

	for (int i = 0; i < trigger->tgnargs; i++)
	{
		const char *pair = trigger->tgargs[i];

		if (strncmp(pair, name, length) == 0 && pair[length] == '=')
			return pair + length + 1;
	}
	return NULL;
}
