/*-------------------------------------------------------------------------
 *
 * former.c
 *	  What this transaction's DDL has changed or dropped.
 *
 * Event triggers come after the fact, and are not told what was there before.  The
 * catalog rows that the transaction has replaced or deleted still tell.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/catalog.h"
#include "common/visibility.h"
#include "sync/admin/former.h"

/* Copies of those that had an OID in the index's first column. */
static List *
former_rows(Oid catalog, Oid index, AttrNumber attnum, Oid value)
{
	Relation rel = table_open(catalog, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, attnum, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(rel, index, true, SnapshotAny, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		if (visibility_deleted_by_us(scan->slot))
			rows = lappend(rows, heap_copytuple(tuple));
	}
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

static List *
former_triggers(Oid index, AttrNumber attnum, Oid value)
{
	Relation pg_trigger = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ListCell *cell;

	foreach(cell, former_rows(TriggerRelationId, index, attnum, value))
	{
		HeapTuple tuple = lfirst(cell);
		VersioningTrigger *trigger = sync_recognize_trigger(
			((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid,
			catalog_read_trigger(tuple, RelationGetDescr(pg_trigger)));

		if (trigger != NULL)
			triggers = lappend(triggers, trigger);
	}
	table_close(pg_trigger, AccessShareLock);
	return triggers;
}

List *
sync_former_triggers_of(Oid relid)
{
	return former_triggers(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
}

VersioningTrigger *
sync_former_trigger(Oid trigger)
{
	List *versions = former_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, trigger);

	return versions != NIL ? linitial(versions) : NULL;
}

bool
sync_formerly_owned_by(Oid relid, Oid owner)
{
	ListCell *cell;

	foreach(cell,
			former_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, relid))
	{
		if (((Form_pg_class) GETSTRUCT((HeapTuple) lfirst(cell)))->relowner == owner)
			return true;
	}
	return false;
}

Oid
sync_former_parent(Oid relid)
{
	List *rows = former_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							 Anum_pg_inherits_inhrelid, relid);

	return rows != NIL
			   ? ((Form_pg_inherits) GETSTRUCT((HeapTuple) llast(rows)))->inhparent
			   : InvalidOid;
}
