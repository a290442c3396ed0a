/*-------------------------------------------------------------------------
 *
 * state.c
 *	  What voids a table's cursors: resets, and how far purging has gone.
 *
 * The state is a row of sync_ext.states.  It holds xids, so it is not dumped, and
 * is believed only in the database that wrote it.  With no row, all is zero.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/access/appender.h"
#include "sync/access/probe.h"
#include "sync/log/activity.h"
#include "sync/log/state.h"
#include "sync/table/layout.h"
#include "sync/wal.h"

typedef enum StateColumn
{
	STATE_ORIGIN,
	STATE_SERIAL,
	STATE_EPOCH,
	STATE_RESET_XID,
	STATE_ENABLED_MS,
	STATE_RESET_AT,
	STATE_PURGED_ROWS,
	STATE_DELTA,
	STATE_LOSS_BOUND,
	STATE_LATEST_LOSSES,
	STATE_RESET_REASON
} StateColumn;

static Probe *
scan_states(Oid delta, LOCKMODE lockmode, Snapshot snapshot)
{
	Probe *probe = sync_probe_own_table("states", lockmode);

	sync_probe_where(probe, 0, 1, BTEqualStrategyNumber, F_OIDEQ,
					 ObjectIdGetDatum(delta));
	sync_probe_start(probe, snapshot);
	return probe;
}

LogState
sync_state_read(Oid delta, Snapshot snapshot)
{
	Probe *probe = scan_states(delta, AccessShareLock, snapshot);
	const Datum *values = probe->slot->tts_values;
	LogState state = {.losses = NO_LOSSES};

	/* An old snapshot can see both its own transaction's row and an earlier one. */
	while (sync_probe_next(probe, ForwardScanDirection))
	{
		slot_getallattrs(probe->slot);
		if (DatumGetInt64(values[STATE_ORIGIN]) != sync_origin() ||
			DatumGetInt64(values[STATE_SERIAL]) <= state.serial)
			continue;

		state = (LogState){
			.serial = DatumGetInt64(values[STATE_SERIAL]),
			.epoch = DatumGetInt64(values[STATE_EPOCH]),
			.reset_xid = DatumGetUInt64(values[STATE_RESET_XID]),
			.enabled_ms = DatumGetInt64(values[STATE_ENABLED_MS]),
			.reset_at = DatumGetTimestampTz(values[STATE_RESET_AT]),
			.losses.bound = sync_horizon_unpack(values[STATE_LOSS_BOUND]),
			.losses.latest = sync_horizon_unpack(values[STATE_LATEST_LOSSES]),
			.purged_rows = DatumGetInt64(values[STATE_PURGED_ROWS]),
		};
		if (!probe->slot->tts_isnull[STATE_RESET_REASON])
			state.reset_reason = TextDatumGetCString(values[STATE_RESET_REASON]);
	}
	sync_probe_close(probe);
	return state;
}

/* A lock on the delta itself would get in the way of writers or of vacuum. */
void
sync_state_lock(Oid delta)
{
	LockDatabaseObject(RelationRelationId, delta, 0, ExclusiveLock);
}

static Oid
remove_states(Oid delta)
{
	Probe *probe = scan_states(delta, RowExclusiveLock, SnapshotSelf);
	Oid states = RelationGetRelid(probe->heap);

	while (sync_probe_next(probe, ForwardScanDirection))
		(void) sync_probe_delete(probe, true);
	sync_probe_close(probe);
	return states;
}

void
sync_state_remove(Oid delta)
{
	(void) remove_states(delta);
}

void
sync_state_write(Oid delta, const LogState *state)
{
	Appender *appender = sync_appender_open(remove_states(delta));

	sync_appender_set(appender, STATE_ORIGIN, Int64GetDatum(sync_origin()));
	sync_appender_set(appender, STATE_SERIAL, Int64GetDatum(state->serial + 1));
	sync_appender_set(appender, STATE_EPOCH, Int64GetDatum(state->epoch));
	sync_appender_set(appender, STATE_RESET_XID, UInt64GetDatum(state->reset_xid));
	sync_appender_set(appender, STATE_ENABLED_MS, Int64GetDatum(state->enabled_ms));
	sync_appender_set(appender, STATE_RESET_AT, TimestampTzGetDatum(state->reset_at));
	sync_appender_set(appender, STATE_PURGED_ROWS, Int64GetDatum(state->purged_rows));
	sync_appender_set(appender, STATE_DELTA, ObjectIdGetDatum(delta));
	sync_appender_set(appender, STATE_LOSS_BOUND,
					  sync_horizon_pack(&state->losses.bound));
	sync_appender_set(appender, STATE_LATEST_LOSSES,
					  sync_horizon_pack(&state->losses.latest));
	if (state->reset_reason != NULL)
		sync_appender_set(appender, STATE_RESET_REASON,
						  CStringGetTextDatum(state->reset_reason));
	(void) sync_appender_add(appender, true);
	sync_appender_close(appender);
}

static void
start_epoch(Oid relid, const SyncSettings *settings, const char *reason, uint64 reset_xid,
			int64 enabled_ms)
{
	Oid delta = sync_own_side_relid(relid, settings, SIDE_DELTA);
	LogState state;

	/* Without a delta of its own the table serves no client, and may reset none. */
	if (!OidIsValid(delta))
		return;

	/* This locks the table, which comes before the state. */
	sync_activity_change(sync_activity(relid), settings);

	sync_state_lock(delta);
	state = sync_state_read(delta, SnapshotSelf);
	if (!pg_strong_random(&state.epoch, sizeof(state.epoch)))
		ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR),
						errmsg("could not generate random values")));
	state.reset_xid = reset_xid;
	state.enabled_ms = enabled_ms;
	state.reset_at = GetCurrentTimestamp();
	state.reset_reason = pstrdup(reason);
	sync_state_write(delta, &state);
}

void
sync_reset_clients(Oid relid, const SyncSettings *settings, const char *reason)
{
	start_epoch(relid, settings, reason,
				U64FromFullTransactionId(GetTopFullTransactionId()), 0);
}

void
sync_state_begin(Oid relid, const SyncSettings *settings, int64 mark_ms)
{
	start_epoch(relid, settings, "enable", 0, mark_ms);
}
