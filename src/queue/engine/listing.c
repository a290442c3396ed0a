/*-------------------------------------------------------------------------
 *
 * listing.c
 *	  Listing queues from the catalogs.
 *
 * No queue is opened, so that nobody's lock on one holds up a list of them all.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "common/catalog.h"
#include "common/chore.h"
#include "common/compat.h"
#include "common/rest.h"
#include "queue/engine/queue.h"

typedef struct TriggerScan
{
	Relation catalog;
	SysScanDesc scan;
	HeapTuple tuple;
	Form_pg_trigger form;
} TriggerScan;

static TriggerScan
begin_triggers(const char *function)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;

	chore_ensure_worker();
	ScanKeyInit(&key, Anum_pg_trigger_tgfoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(qshape_function(function)));
	return (TriggerScan){catalog,
						 systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key)};
}

/* Ends the scan when it returns false. */
static bool
next_trigger(TriggerScan *triggers)
{
	CHECK_FOR_INTERRUPTS();
	if (HeapTupleIsValid(triggers->tuple = systable_getnext(triggers->scan)))
	{
		triggers->form = (Form_pg_trigger) GETSTRUCT(triggers->tuple);
		return true;
	}
	systable_endscan(triggers->scan);
	table_close(triggers->catalog, AccessShareLock);
	return false;
}

List *
queue_list_by_trigger(const char *function, bool referenced)
{
	TriggerScan triggers = begin_triggers(function);
	List *relids = NIL;

	while (next_trigger(&triggers))
		relids = lappend_oid(relids, referenced ? triggers.form->tgconstrrelid
												: triggers.form->tgrelid);
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return relids;
}

List *
queue_list_unrested(void)
{
	TriggerScan triggers = begin_triggers(qlayout_tables[TABLE_MESSAGES].trigger);
	TimestampTz now = GetCurrentTimestamp();
	List *relids = NIL;

	/* The trigger's row changes with the settings, and when it is turned off or on. */
	while (next_trigger(&triggers))
	{
		if (rest_is_over(triggers.form->tgrelid,
						 HeapTupleHeaderGetRawXmin(triggers.tuple->t_data), now))
			relids = lappend_oid(relids, triggers.form->tgrelid);
	}
	list_sort(relids, list_oid_cmp);
	return relids;
}

static Trigger *
read_trigger(const TriggerScan *triggers)
{
	return catalog_read_trigger(triggers->tuple, RelationGetDescr(triggers->catalog));
}

/* Returns NULL if the trigger's table has just gone, or is no queue. */
static QueueListing *
make_listing(Oid relid, const Trigger *trigger)
{
	QueueListing *listing = palloc0(sizeof(QueueListing));
	FormData_pg_class table;

	if (!catalog_relation(relid, &table) ||
		!queue_describe(&table, trigger, &listing->info))
		return NULL;
	listing->relid = relid;
	listing->owner = table.relowner;
	return listing;
}

QueueListing *
queue_listing(Oid relid)
{
	return make_listing(
		relid, catalog_find_trigger(
				   relid, qshape_function(qlayout_tables[TABLE_MESSAGES].trigger)));
}

static int
compare_listings(const ListCell *a, const ListCell *b)
{
	return strcmp(NameStr(((const QueueListing *) lfirst(a))->info.name),
				  NameStr(((const QueueListing *) lfirst(b))->info.name));
}

List *
queue_list_allowed(int rights)
{
	TriggerScan triggers = begin_triggers(qlayout_tables[TABLE_MESSAGES].trigger);
	List *all = NIL;
	List *allowed = NIL;
	ListCell *cell;

	while (next_trigger(&triggers))
	{
		Trigger *trigger = read_trigger(&triggers);
		QueueListing *listing = make_listing(triggers.form->tgrelid, trigger);

		if (listing != NULL)
			all = lappend(all, listing);
	}
	foreach(cell, all)
	{
		QueueListing *listing = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (queue_table_allows(listing->relid, listing->owner, GetUserId(), rights))
			allowed = lappend(allowed, listing);
	}
	list_sort(allowed, compare_listings);
	return allowed;
}

/* Every drop asks this, so no settings are parsed. */
List *
queue_list_naming(const char *dead_letter_queue)
{
	TriggerScan triggers = begin_triggers(qlayout_tables[TABLE_MESSAGES].trigger);
	List *relids = NIL;

	while (next_trigger(&triggers))
	{
		Trigger *trigger = read_trigger(&triggers);
		const char *named = catalog_trigger_setting(trigger, "dead_letter_queue");

		if (named != NULL && strcmp(named, dead_letter_queue) == 0)
			relids = lappend_oid(relids, triggers.form->tgrelid);
	}
	return relids;
}
