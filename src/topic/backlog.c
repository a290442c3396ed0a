/*-------------------------------------------------------------------------
 *
 * backlog.c
 *	  The changes that queues could not take from the table's writer.
 *
 * They are rows of one table, to which only superusers have access.  It is made
 * with the first link from a table to a topic, and so is no member of the
 * extension: pg_dump dumps it, and DROP EXTENSION leaves it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/catalog.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "common/demand.h"
#include "common/role.h"
#include "topic/backlog.h"

#define BACKLOG "backlog"
#define BY_ID BACKLOG "_pkey"
#define BY_GROUP BACKLOG "_by_group"
#define SEQUENCE BACKLOG "_id_seq"

enum
{
	BACKLOG_QUEUE,
	BACKLOG_ID,
	BACKLOG_SINCE,
	BACKLOG_GROUP,
	BACKLOG_HEADERS,
	BACKLOG_MESSAGE,
	BACKLOG_ERROR,
	NUM_COLUMNS
};

static const Oid column_types[NUM_COLUMNS] = {
	REGCLASSOID, INT8OID, TIMESTAMPTZOID, TEXTOID, JSONBOID, JSONBOID, TEXTOID};

typedef struct BacklogScan
{
	Relation rel;
	Relation index;
	SysScanDesc scan;
	HeapTuple tuple;
	Datum values[NUM_COLUMNS];
	bool isnull[NUM_COLUMNS];
} BacklogScan;

/*
 * A queue's owner brings this about, so we do without ALTER TABLE, whose lock would
 * let that role hold up writers.  They ask no policy, and need not hear of the change.
 */
static void
set_secured(Oid relid, bool secured)
{
	Relation catalog;
	HeapTuple tuple;

	LockRelationOid(relid, ShareUpdateExclusiveLock);
	tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(tuple))
		return;

	catalog = table_open(RelationRelationId, RowExclusiveLock);
	((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity = secured;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

void
topic_backlog_secure(void)
{
	Oid relid = catalog_own_relation(BACKLOG);

	if (!OidIsValid(relid))
		return;

	/* This keeps it from being lifted before our queue shows as secured. */
	LockRelationOid(relid, RowShareLock);
	if (!catalog_has_row_security(relid))
		set_secured(relid, true);
}

static bool
any_queue_is_secured(void)
{
	List *queues = queue_list_by_trigger(qlayout_tables[TABLE_MESSAGES].trigger, false);
	ListCell *cell;

	foreach(cell, queues)
	{
		if (catalog_has_row_security(lfirst_oid(cell)))
			return true;
	}
	return false;
}

static bool
needs_security(void)
{
	return any_queue_is_secured() || topic_backlog_list() != NIL;
}

void
topic_backlog_lift_security(void)
{
	Oid relid = catalog_own_relation(BACKLOG);

	if (!catalog_has_row_security(relid) || needs_security() ||
		!ConditionalLockRelationOid(relid, ExclusiveLock))
		return;

	PushActiveSnapshot(GetLatestSnapshot());
	if (!needs_security())
		set_secured(relid, false);
	PopActiveSnapshot();
}

void
topic_backlog_create(void)
{
	SavedRole saved;

	if (OidIsValid(catalog_own_relation(BACKLOG)))
		return;
	queue_lock_name("sync_ext." BACKLOG);
	if (OidIsValid(catalog_own_relation(BACKLOG)))
		return;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_execute("CREATE TABLE sync_ext." BACKLOG " ("
				"queue regclass, "
				"id bigint GENERATED ALWAYS AS IDENTITY, "
				"since timestamptz NOT NULL, "
				"group_id text COLLATE \"C\" NOT NULL, "
				"headers jsonb NOT NULL, "
				"message jsonb NOT NULL, "
				"error text, "
				"PRIMARY KEY (queue, id)) USING heap");
	ddl_execute("CREATE INDEX " BY_GROUP " ON sync_ext." BACKLOG " (queue, group_id)");
	ddl_execute("COMMENT ON TABLE sync_ext." BACKLOG " IS "
				"'changes of versioned tables that have yet to reach a queue'");
	role_make_private(catalog_own_relation(BACKLOG));
	role_leave(&saved);

	if (any_queue_is_secured())
		topic_backlog_secure();
}

static Relation
open_backlog(LOCKMODE lockmode)
{
	Oid relid = catalog_own_relation(BACKLOG);
	Relation rel = OidIsValid(relid) ? table_open(relid, lockmode) : NULL;
	bool sound = rel != NULL && RelationGetNumberOfAttributes(rel) == NUM_COLUMNS;

	for (int i = 0; sound && i < NUM_COLUMNS; i++)
		sound = TupleDescAttr(RelationGetDescr(rel), i)->atttypid == column_types[i];
	if (!sound)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table sync_ext." BACKLOG " is missing or has been altered"),
				 errhint("If it is missing, sync.configure() of a table that has a "
						 "topic makes it again.")));
	return rel;
}

void
topic_backlog_add(Oid queue, const NewMessage *message)
{
	Relation rel = open_backlog(RowExclusiveLock);
	Datum values[NUM_COLUMNS] = {
		[BACKLOG_QUEUE] = ObjectIdGetDatum(queue),
		[BACKLOG_ID] =
			Int64GetDatum(nextval_internal(catalog_own_relation(SEQUENCE), false)),
		[BACKLOG_SINCE] = TimestampTzGetDatum(GetCurrentTimestamp()),
		[BACKLOG_GROUP] = PointerGetDatum(message->group_id),
		[BACKLOG_HEADERS] = PointerGetDatum(message->headers),
		[BACKLOG_MESSAGE] = PointerGetDatum(message->message)};
	bool isnull[NUM_COLUMNS] = {[BACKLOG_ERROR] = true};

	CatalogTupleInsert(rel, heap_form_tuple(RelationGetDescr(rel), values, isnull));
	table_close(rel, NoLock);
	demand_worker_at_end(WORKER_RELAY);
}

/* Returns false if there is no backlog, or a restore has yet to index it. */
static bool
begin_scan(BacklogScan *scan, const char *index_name, LOCKMODE lockmode,
		   Snapshot snapshot, int nkeys, ScanKey keys)
{
	if (!OidIsValid(catalog_own_relation(index_name)))
		return false;

	/* Until we have the table's lock, REINDEX CONCURRENTLY can replace the index. */
	scan->rel = open_backlog(lockmode);
	scan->index = index_open(catalog_own_relation(index_name), AccessShareLock);
	scan->scan =
		systable_beginscan_ordered(scan->rel, scan->index, snapshot, nkeys, keys);
	return true;
}

static bool
next_row(BacklogScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	scan->tuple = systable_getnext_ordered(scan->scan, ForwardScanDirection);
	if (scan->tuple != NULL)
		heap_deform_tuple(scan->tuple, RelationGetDescr(scan->rel), scan->values,
						  scan->isnull);
	return scan->tuple != NULL;
}

static void
end_scan(BacklogScan *scan)
{
	systable_endscan_ordered(scan->scan);
	index_close(scan->index, AccessShareLock);
	table_close(scan->rel, NoLock);
}

static void
init_queue_key(ScanKey key, StrategyNumber strategy, Oid queue)
{
	ScanKeyInit(key, BACKLOG_QUEUE + 1, strategy,
				strategy == BTEqualStrategyNumber ? F_OIDEQ : F_OIDGT,
				ObjectIdGetDatum(queue));
}

/* Scan one queue's rows in order, to change them. */
static bool
begin_queue_scan(BacklogScan *scan, Oid queue)
{
	ScanKeyData key;

	init_queue_key(&key, BTEqualStrategyNumber, queue);
	return begin_scan(scan, BY_ID, RowExclusiveLock, GetActiveSnapshot(), 1, &key);
}

/* Mostly it is, and then no index need be opened. */
static bool
is_unused(void)
{
	Relation rel = try_table_open(catalog_own_relation(BACKLOG), AccessShareLock);
	bool unused = rel == NULL || RelationGetNumberOfBlocks(rel) == 0;

	if (rel != NULL)
		table_close(rel, NoLock);
	return unused;
}

bool
topic_backlog_has_group(Oid queue, const text *group)
{
	ScanKeyData keys[2];
	BacklogScan scan;
	bool found;

	if (is_unused())
		return false;
	init_queue_key(&keys[0], BTEqualStrategyNumber, queue);
	ScanKeyInit(&keys[1], BACKLOG_GROUP + 1, BTEqualStrategyNumber, F_TEXTEQ,
				PointerGetDatum(group));
	if (!begin_scan(&scan, BY_GROUP, AccessShareLock, SnapshotSelf, 2, keys))
		return false;
	found = next_row(&scan);
	end_scan(&scan);
	return found;
}

static char *
error_of(const BacklogScan *scan)
{
	return scan->isnull[BACKLOG_ERROR] ? NULL
									   : TextDatumGetCString(scan->values[BACKLOG_ERROR]);
}

/* One descent for each queue, however long its backlog. */
static Backlog *
backlog_after(Oid queue)
{
	Backlog *backlog = NULL;
	BacklogScan scan;
	ScanKeyData key;

	init_queue_key(&key, BTGreaterStrategyNumber, queue);
	if (!begin_scan(&scan, BY_ID, AccessShareLock, GetActiveSnapshot(), 1, &key))
		return NULL;
	if (next_row(&scan))
	{
		backlog = palloc(sizeof(Backlog));
		*backlog =
			(Backlog){DatumGetObjectId(scan.values[BACKLOG_QUEUE]),
					  DatumGetTimestampTz(scan.values[BACKLOG_SINCE]), error_of(&scan)};
	}
	end_scan(&scan);
	return backlog;
}

List *
topic_backlog_list(void)
{
	List *backlogs = NIL;

	for (Backlog *backlog = backlog_after(InvalidOid); backlog != NULL;
		 backlog = backlog_after(backlog->queue))
		backlogs = lappend(backlogs, backlog);
	return backlogs;
}

bool
topic_backlog_take(Oid queue, BacklogTaker taker, void *arg)
{
	BacklogScan scan;
	bool more = true;

	if (!begin_queue_scan(&scan, queue))
		return true;
	while (more && next_row(&scan))
	{
		NewMessage message = {DatumGetJsonbPCopy(scan.values[BACKLOG_MESSAGE]),
							  DatumGetJsonbPCopy(scan.values[BACKLOG_HEADERS]),
							  DatumGetTextPCopy(scan.values[BACKLOG_GROUP])};

		CatalogTupleDelete(scan.rel, &scan.tuple->t_self);
		more = taker(&message, arg);
	}
	end_scan(&scan);
	return more;
}

bool
topic_backlog_set_error(Oid queue, const char *error)
{
	BacklogScan scan;
	bool is_news;

	if (!begin_queue_scan(&scan, queue))
		return false;
	is_news = next_row(&scan) &&
			  (error_of(&scan) == NULL || strcmp(error_of(&scan), error) != 0);
	if (is_news)
	{
		scan.values[BACKLOG_ERROR] = CStringGetTextDatum(error);
		scan.isnull[BACKLOG_ERROR] = false;
		CatalogTupleUpdate(
			scan.rel, &scan.tuple->t_self,
			heap_form_tuple(RelationGetDescr(scan.rel), scan.values, scan.isnull));
	}
	end_scan(&scan);
	return is_news;
}
