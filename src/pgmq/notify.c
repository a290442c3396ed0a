/*-------------------------------------------------------------------------
 *
 * notify.c
 *	  pgmq's notification of inserts, and its throttle.
 *
 * pgmq has a trigger that updates a row.  Here a trigger would slow every read and
 * the row would make senders wait for each other, so the engine calls us and the
 * time of the last notification is in shared memory.  The throttle is applied at
 * commit, so that a send that rolls back silences no other.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/async.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/fold.h"
#include "common/notify.h"
#include "common/shared.h"
#include "pgmq/catalog.h"
#include "pgmq/hooks.h"
#include "queue/engine/store.h"
#include "queue/sql/args.h"
#include "queue/table/cache.h"

PG_FUNCTION_INFO_V1(pgmq_set_throttle);
PG_FUNCTION_INFO_V1(pgmq_throttle_changed);
PG_FUNCTION_INFO_V1(pgmq_last_notified_at);

#define THROTTLES "pgmq_throttles"
#define NOT_ENABLED (-1)

/* A queue that this transaction has inserted into. */
typedef struct Pending
{
	SubTransactionId subid;
	Oid relid;
	Oid sequence;
	int64 interval;
	char *channel;
} Pending;

static RelationCache intervals = {"sync_ext pgmq throttles", sizeof(int64)};
static List *pending; /* oldest first, in TopTransactionContext */

static void
init_clock(void *area)
{
	pg_atomic_init_u64(area, 0);
}

/* When the queue last notified, or zero.  The table's area is the lanes'. */
static pg_atomic_uint64 *
clock_of(Oid sequence)
{
	return shared_area(sequence, sizeof(pg_atomic_uint64), init_clock);
}

static bool
pass_throttle(const Pending *entry)
{
	pg_atomic_uint64 *clock = clock_of(entry->sequence);
	uint64 last = pg_atomic_read_u64(clock);
	uint64 now = GetCurrentTimestamp();

	/* Unsigned, so that a clock that was set back does not hold it shut. */
	return now - last >= (uint64) entry->interval &&
		   (pg_atomic_compare_exchange_u64(clock, &last, now) || entry->interval == 0);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	List *entries = pending;
	ListCell *cell;

	pending = NIL;
	foreach(cell, entries)
	{
		const Pending *entry = lfirst(cell);

		/* A transaction that has run NOTIFY cannot be prepared. */
		if (event == XACT_EVENT_PRE_PREPARE)
			notify_after_commit_prepared(entry->channel);
		else if (event == XACT_EVENT_PRE_COMMIT && pass_throttle(entry))
			Async_Notify(entry->channel, NULL);
	}
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subid, SubTransactionId parent,
					  void *arg)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && pending != NIL &&
		   ((Pending *) llast(pending))->subid >= subid)
		pending = list_delete_last(pending);
}

/*
 * A cache outlives the transaction, so this must not use the transaction's
 * snapshot; and so it cannot be an SQL query.
 */
static void
read_interval(Relation rel, const void *arg, void *value)
{
	Oid relid = get_relname_relid(THROTTLES, get_namespace_oid("sync_ext", true));
	Relation catalog = OidIsValid(relid) ? try_table_open(relid, AccessShareLock) : NULL;
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;

	*(int64 *) value = NOT_ENABLED;
	if (catalog == NULL)
		return;

	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = systable_beginscan(catalog, InvalidOid, false, snapshot, 0, NULL);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		TupleDesc desc = RelationGetDescr(catalog);

		if (strcmp(fold_case(SPI_getvalue(tuple, desc, 1)), arg) == 0)
			*(int64 *) value = (int64) 1000 * pg_strtoint32(SPI_getvalue(tuple, desc, 2));
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(catalog, AccessShareLock);
}

void
pgmq_announce_insert(Queue *queue)
{
	static bool registered = false;
	MemoryContext old_context;
	Pending *entry;
	int64 interval;
	ListCell *cell;

	qcache_get(&intervals, queue->rel, read_interval, queue->name, &interval);
	if (interval == NOT_ENABLED)
		return;

	foreach(cell, pending)
	{
		if (((Pending *) lfirst(cell))->relid == queue->relid)
			return;
	}

	if (!registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		registered = true;
	}

	old_context = MemoryContextSwitchTo(TopTransactionContext);
	entry = palloc(sizeof(Pending));
	*entry = (Pending){GetCurrentSubTransactionId(), queue->relid, queue_sequence(queue),
					   interval, psprintf("pgmq.q_%s.INSERT", queue->name)};
	pending = lappend(pending, entry);
	MemoryContextSwitchTo(old_context);
}

/* Enable notifications or, given a null interval, disable them. */
Datum
pgmq_set_throttle(PG_FUNCTION_ARGS)
{
	static CatalogQuery enable = {"INSERT INTO sync_ext." THROTTLES
								  " VALUES ($1, $2) ON CONFLICT (queue_name) "
								  "DO UPDATE SET throttle_interval_ms = $2",
								  {TEXTOID, INT4OID},
								  .writes = true};
	static CatalogQuery disable = {"DELETE FROM sync_ext." THROTTLES
								   " WHERE queue_name = $1",
								   {TEXTOID},
								   .writes = true};
	Queue *queue = queue_open(arg_string(fcinfo, 0, "queue_name"), QUEUE_OWN);

	/* Until we commit, a drop would not find the row to remove. */
	LockRelationOid(queue->relid, AccessShareLock);
	queue_close(queue);
	pgmq_query(PG_ARGISNULL(1) ? &disable : &enable, PG_GETARG_DATUM(0),
			   PG_GETARG_DATUM(1));
	PG_RETURN_VOID();
}

/* The trigger on the table of throttles. */
Datum
pgmq_throttle_changed(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	Queue *queue;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(data->tg_event))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("the throttles' trigger must be fired for each row")));

	queue = queue_open(
		SPI_getvalue(data->tg_trigtuple, RelationGetDescr(data->tg_relation), 1),
		QUEUE_LOOK_ONLY);
	if (queue != NULL)
	{
		CacheInvalidateRelcache(queue->rel);
		pg_atomic_write_u64(clock_of(queue_sequence(queue)), 0);
		queue_close(queue);
	}
	return PointerGetDatum(NULL);
}

/* The Unix epoch stands for never, and for a queue that is not the caller's business. */
Datum
pgmq_last_notified_at(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(arg_string(fcinfo, 0, "queue_name"), QUEUE_LOOK_ONLY);
	TimestampTz last = 0;

	if (queue != NULL)
	{
		if (queue_allows(queue, GetUserId(), QUEUE_ANY_RIGHT))
			last = (TimestampTz) pg_atomic_read_u64(clock_of(queue_sequence(queue)));
		queue_close(queue);
	}
	PG_RETURN_TIMESTAMPTZ(last != 0 ? last : time_t_to_timestamptz(0));
}
