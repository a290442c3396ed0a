/*-------------------------------------------------------------------------
 *
 * purge.c
 *	  Removing history, tombstones and receipts whose time is up.
 *
 * Rows are deleted through the access method, so no trigger fires, and one that
 * a writer is using is left for next time, so no writer waits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/attempt.h"
#include "common/compat.h"
#include "common/role.h"
#include "sync/access/finder.h"
#include "sync/admin/purge.h"
#include "sync/clock.h"
#include "sync/log/log.h"
#include "sync/log/marks.h"
#include "sync/log/runs.h"
#include "sync/table/call.h"
#include "sync/table/catalog.h"
#include "sync/table/row.h"
#include "sync/table/triggers.h"

/* Of each kind of row, in one of the worker's transactions. */
#define ROWS_PER_STEP 20000

/* The delta is in xid order, which is nearly by age: this many young ones end a pass. */
#define MAX_YOUNG_TRANSACTIONS 100

PG_FUNCTION_INFO_V1(sync_purge);

typedef struct Purge
{
	SyncTable *table;
	Snapshot snapshot;
	TimestampTz now;
	int64 limit;
	int64 removed;
	bool more;
} Purge;

static void
purge_delta(Purge *purge, Losses *losses)
{
	const SyncTable *table = purge->table;
	const Horizon nothing = {0};
	Horizon committed = sync_horizon_of(purge->snapshot);
	Horizon spared = committed;
	LogWindow window = {
		.table = table,
		.from = &nothing,
		.to = &committed,
		.snapshot = purge->snapshot,
		.with_leaves = true,
		.next = table->shared->purge_from,
	};
	LogPosition last = {0};
	int64 removed = 0;
	int young = 0;
	LogEntry entry;

	sync_horizon_reserve(&spared, MAX_YOUNG_TRANSACTIONS);
	sync_losses_begin(losses, spared.nopen + MAX_YOUNG_TRANSACTIONS);

	while (removed < purge->limit && young < MAX_YOUNG_TRANSACTIONS &&
		   sync_window_next(&window, &entry))
	{
		if (entry.position.at > purge->now - table->settings.delta_ttl)
		{
			sync_horizon_open(&spared, entry.position.xid);
			sync_window_skip(&window, entry.position.xid);
			young++;
		}
		else if (sync_probe_delete(window.probe, false))
		{
			if (entry.position.xid != last.xid)
				sync_losses_add(losses, &spared, entry.position.xid);
			last = entry.position;
			removed++;
		}
	}
	sync_window_close(&window);
	sync_losses_end(losses);

	/* The next step need not wade through the index entries of what we removed. */
	table->shared->purge_from = removed == purge->limit ? last : (LogPosition){0};
	purge->more |= removed == purge->limit;
	purge->removed += removed;
}

static bool
remove_from_table(const Purge *purge, RowFinder *finder, TupleTableSlot *tombstone)
{
	SyncRow row = sync_slot_row(tombstone, purge->table->tombstones.map);
	SyncKey key;

	sync_row_key(purge->table, &row, &key);
	return !sync_finder_find(finder, &key, purge->snapshot) ||
		   !sync_row_meta(purge->table, &finder->row).deleted ||
		   sync_probe_delete(finder->probe, false);
}

/* With a finder, the rows are tombstones that the table has too. */
static int64
purge_expired(Purge *purge, Oid relid, Oid by_expiry, RowFinder *finder)
{
	Probe *probe = sync_probe_open(relid, by_expiry, RowExclusiveLock, 1);
	int64 removed = 0;

	sync_probe_where(probe, 0, 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
					 TimestampTzGetDatum(purge->now));
	sync_probe_start(probe, purge->snapshot);
	while (removed < purge->limit && sync_probe_next(probe, ForwardScanDirection))
	{
		if ((finder == NULL || remove_from_table(purge, finder, probe->slot)) &&
			sync_probe_delete(probe, false))
			removed++;
	}
	sync_probe_close(probe);

	purge->more |= removed == purge->limit;
	return removed;
}

static Purge
purge_table(Oid relid, int64 limit)
{
	SyncTable *table = sync_table_open_with_receipts(relid);
	Purge purge = {.table = table, .limit = limit};
	RowFinder *finder = NULL;
	LogState state;

	LockRelationOid(table->delta.relid, RowExclusiveLock);
	sync_state_lock(table->delta.relid);
	state = sync_state_read(table->delta.relid, SnapshotSelf);
	purge.snapshot = RegisterSnapshot(GetLatestSnapshot());
	purge.now = GetCurrentTimestamp();

	purge_delta(&purge, &state.losses);

	if (table->settings.tombstones == TOMBSTONES_IN_TABLE)
		finder = sync_finder_open(table, RowExclusiveLock);
	purge.removed +=
		purge_expired(&purge, table->tombstones.relid, table->tombstones.by_time, finder);
	sync_finder_close(finder);

	(void) purge_expired(&purge, table->receipts, table->receipts_by_expiry, NULL);
	UnregisterSnapshot(purge.snapshot);

	state.purged_rows += purge.removed;
	if (purge.removed > 0)
		sync_state_write(table->delta.relid, &state);
	pg_atomic_write_u64(&table->shared->purged_at, purge.now);
	return purge;
}

static bool
lock_if_versioned(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	return sync_settings_of(relid) != NULL;
}

/* No code of the owner's should run here; but if any does, it gains nothing. */
static bool
purge_step(Oid relid)
{
	SavedRole saved;
	SyncTable *table;
	bool more;

	if (!lock_if_versioned(relid))
		return false;

	role_enter(sync_relation_owner(relid), &saved);
	table = sync_table_open(relid);
	(void) sync_run_current(table); /* while we can still tell how the last one ended */
	sync_marks_refresh(table);
	more = purge_table(relid, ROWS_PER_STEP).more;
	role_leave(&saved);
	return more;
}

const Chore sync_purge_chore = {
	.name = "purging",
	.list = sync_list_tables,
	.step = purge_step,
};

static List *
list_marks(void)
{
	return list_make1_oid(sync_own_relid("marks"));
}

static bool
marks_step(Oid relid)
{
	int64 longest_ttl = 0;
	ListCell *cell;

	foreach(cell, sync_list_tables())
	{
		const SyncSettings *settings = sync_settings_of(lfirst_oid(cell));

		if (settings != NULL)
			longest_ttl = Max(longest_ttl, settings->delta_ttl);
	}
	return sync_marks_purge(sync_epoch_ms(GetCurrentTimestamp() - longest_ttl));
}

const Chore sync_marks_chore = {
	.name = "purging marks",
	.list = list_marks,
	.step = marks_step,
};

typedef struct PurgeCall
{
	Oid relid;
	int64 removed;
} PurgeCall;

static bool
purge_now(void *arg)
{
	PurgeCall *call = arg;

	(void) sync_lock_as_owner(call->relid, AccessShareLock);
	CommandCounterIncrement();
	call->removed += purge_table(call->relid, PG_INT64_MAX).removed;
	return true;
}

static void
purge_own_tables(PurgeCall *call)
{
	ListCell *cell;

	foreach(cell, sync_list_tables())
	{
		const ErrorData *error;

		call->relid = lfirst_oid(cell);
		if (has_privs_of_role(GetUserId(), sync_relation_owner(call->relid)) &&
			lock_if_versioned(call->relid) &&
			(error = attempt_call(purge_now, call)) != NULL)
			ereport(WARNING, (errcode(error->sqlerrcode),
							  errmsg("could not purge table \"%s\": %s",
									 get_rel_name(call->relid), error->message)));
	}
}

Datum
sync_purge(PG_FUNCTION_ARGS)
{
	PurgeCall call = {0};

	PreventCommandIfReadOnly("sync.purge()");
	if (PG_ARGISNULL(0))
		purge_own_tables(&call);
	else
	{
		call.relid = PG_GETARG_OID(0);
		(void) purge_now(&call);
	}
	PG_RETURN_INT64(call.removed);
}
