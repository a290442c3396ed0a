/*-------------------------------------------------------------------------
 *
 * runs.c
 *	  Telling a server that was restarted from an older copy of it.
 *
 * A disk snapshot or a base backup that is simply started stays on its timeline,
 * and uses the xids and LSNs that it lost again.  So we keep a history of our own.
 * A run lasts from one start of the primary to the next, and is known by the time
 * of its first use.  Each row of sync_ext.runs begins one, and says how much of the
 * one before it is here.  Like a mark, it is written frozen and flushed at once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/shared.h"
#include "sync/access/appender.h"
#include "sync/access/probe.h"
#include "sync/log/runs.h"
#include "sync/table/catalog.h"
#include "sync/wal.h"

typedef enum RunColumn
{
	RUN_BEGAN_AT,
	RUN_ORIGIN,
	RUN_PREVIOUS_END
} RunColumn;

static Datum
run_field(const Probe *runs, RunColumn column)
{
	slot_getallattrs(runs->slot);
	return runs->slot->tts_values[column];
}

/* Logical replication may have copied another database's runs in among ours. */
static bool
find_run(Probe *runs, StrategyNumber strategy, RegProcedure function, TimestampTz run)
{
	ScanDirection direction =
		strategy == BTLessStrategyNumber ? BackwardScanDirection : ForwardScanDirection;

	sync_probe_where(runs, 0, 1, strategy, function, TimestampTzGetDatum(run));
	sync_probe_start(runs, SnapshotSelf);
	while (sync_probe_next(runs, direction))
	{
		if (DatumGetInt64(run_field(runs, RUN_ORIGIN)) == sync_origin())
			return true;
	}
	return false;
}

/* 0 if there has been none. */
static TimestampTz
last_run(Probe *runs)
{
	return find_run(runs, BTLessStrategyNumber, F_TIMESTAMPTZ_LT, DT_NOEND)
			   ? DatumGetTimestampTz(run_field(runs, RUN_BEGAN_AT))
			   : 0;
}

/*
 * A copy that was taken during the last run has been through recovery, which ends
 * where the copy does.  But there may have been another start since, in which
 * nobody called us.  Recovery also empties the canary, so we can at least tell
 * that it happened; we then vouch for nothing on this timeline.  Only two recoveries
 * with no call between them pass for one.
 */
static XLogRecPtr
end_of_last_run(bool canary_lives)
{
	XLogRecPtr recovered = GetXLogReplayRecPtr(NULL);

	if (!XLogRecPtrIsInvalid(recovered))
		return recovered;
	return canary_lives ? sync_wal_end().lsn : sync_wal_end().fork;
}

static TimestampTz
begin_run(Probe *runs)
{
	Appender *canary = sync_appender_open_frozen(sync_own_relid("canary"));
	Appender *appender = sync_appender_open_frozen(RelationGetRelid(runs->heap));
	bool canary_lives = RelationGetNumberOfBlocks(canary->rel) > 0;
	TimestampTz earliest = last_run(runs) + 1;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz run = Max(now, earliest);

	sync_appender_set(appender, RUN_BEGAN_AT, TimestampTzGetDatum(run));
	sync_appender_set(appender, RUN_ORIGIN, Int64GetDatum(sync_origin()));
	sync_appender_set(appender, RUN_PREVIOUS_END,
					  LSNGetDatum(end_of_last_run(canary_lives)));
	(void) sync_appender_add(appender, true);
	sync_appender_close(appender);
	XLogFlush(XactLastRecEnd);

	if (!canary_lives)
		(void) sync_appender_add(canary, true);
	sync_appender_close(canary);
	return run;
}

static TimestampTz
primary_run(Probe *runs)
{
	Oid relid = RelationGetRelid(runs->heap);
	TimestampTz *shared = shared_area(relid, sizeof(TimestampTz), NULL);
	TimestampTz run;

	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	if (*shared == 0)
		*shared = begin_run(runs);
	run = *shared;
	UnlockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	return run;
}

TimestampTz
sync_run_current(SyncTable *table)
{
	Probe *runs;
	TimestampTz run;

	if (likely(table->run != 0))
		return table->run;

	runs = sync_probe_own_table("runs", AccessShareLock);
	if (RecoveryInProgress())
		run = last_run(runs);
	else
		run = table->run = primary_run(runs);
	sync_probe_close(runs);
	return run;
}

bool
sync_run_reached(SyncTable *table, TimestampTz run, XLogRecPtr lsn)
{
	Probe *runs;
	bool reached;

	if (run == sync_run_current(table))
		return true;

	runs = sync_probe_own_table("runs", AccessShareLock);
	reached = find_run(runs, BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ, run) &&
			  find_run(runs, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT, run) &&
			  lsn <= DatumGetLSN(run_field(runs, RUN_PREVIOUS_END));
	sync_probe_close(runs);
	return reached;
}
