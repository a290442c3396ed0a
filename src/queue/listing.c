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
#include "utils/syscache.h"

#include "common/compat.h"
#include "queue/queue.h"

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
queue_list(void)
{
	return queue_list_by_trigger(qlayout_tables[TABLE_MESSAGES].trigger, false);
}

/* Only the arguments are filled in.  Each ends with a zero byte. */
static Trigger
read_arguments(const TriggerScan *triggers)
{
	Trigger trigger = {.tgnargs = triggers->form->tgnargs};
	bool isnull;
	Datum bytes = heap_getattr(triggers->tuple, Anum_pg_trigger_tgargs,
							   RelationGetDescr(triggers->catalog), &isnull);
	bytea *arguments = DatumGetByteaPP(bytes);
	char *next = VARDATA_ANY(arguments);

	trigger.tgargs = palloc(trigger.tgnargs * sizeof(char *));
	for (int i = 0; i < trigger.tgnargs; i++, next += strlen(next) + 1)
		trigger.tgargs[i] = next;
	return trigger;
}

/* Add the trigger's table, unless it has just gone or is no queue. */
static List *
add_listing(List *listings, Oid relid, const Trigger *trigger)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	QueueListing *listing;
	Form_pg_class table;

	if (!HeapTupleIsValid(tuple))
		return listings;

	table = (Form_pg_class) GETSTRUCT(tuple);
	listing = palloc(sizeof(QueueListing));
	*listing = (QueueListing){relid, table->relowner};
	if (queue_describe(table, trigger, &listing->info))
		listings = lappend(listings, listing);
	ReleaseSysCache(tuple);
	return listings;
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
		Trigger trigger = read_arguments(&triggers);

		all = add_listing(all, triggers.form->tgrelid, &trigger);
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
		Trigger trigger = read_arguments(&triggers);
		const char *named = queue_setting_in_trigger(&trigger, "dead_letter_queue");

		if (named != NULL && strcmp(named, dead_letter_queue) == 0)
			relids = lappend_oid(relids, triggers.form->tgrelid);
		pfree(trigger.tgargs);
	}
	return relids;
}
