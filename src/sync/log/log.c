/*-------------------------------------------------------------------------
 *
 * log.c
 *	  Reading the delta and the tombstones.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/xid8.h"

#include "sync/clock.h"
#include "sync/log/log.h"
#include "sync/table/layout.h"
#include "sync/table/row.h"

static Datum
xid_datum(uint64 xid)
{
	return FullTransactionIdGetDatum(FullTransactionIdFromU64(xid));
}

/* Takes two scan keys, and the index's column that follows those before them. */
static void
where_xid_between(Probe *probe, int keyno, uint64 low, uint64 high)
{
	AttrNumber attnum = (AttrNumber) (keyno + 1);

	sync_probe_where(probe, keyno, attnum, BTGreaterEqualStrategyNumber, F_XID8GE,
					 xid_datum(low));
	sync_probe_where(probe, keyno + 1, attnum, BTLessEqualStrategyNumber, F_XID8LE,
					 xid_datum(high));
}

static int64
number_at(TupleTableSlot *slot, LogColumn column)
{
	return slot->tts_isnull[column] ? 0 : DatumGetInt64(slot->tts_values[column]);
}

SyncMeta
sync_entry_tombstone_meta(const SyncTable *table, const LogEntry *entry)
{
	TimestampTz expires_at = entry->op == OP_DELETE
								 ? entry->expires_at
								 : entry->position.at + table->settings.base_ttl;

	return (SyncMeta){entry->version, entry->changed, true,
					  sync_epoch_ms(expires_at) / 1000};
}

static LogEntry
read_entry(const SyncSide *side, TupleTableSlot *slot)
{
	SyncRow image = sync_slot_row(slot, side->map);

	return (LogEntry){
		.position = {(uint64) number_at(slot, LOG_XID), number_at(slot, LOG_AT)},
		.op = (LogOp) DatumGetChar(slot->tts_values[LOG_OP]),
		.version = number_at(slot, LOG_VERSION),
		.changed = number_at(slot, LOG_CHANGED),
		.expires_at = number_at(slot, LOG_EXPIRES_AT),
		.client = number_at(slot, LOG_CLIENT),
		.side_effects =
			slot->tts_isnull[LOG_SIDE_EFFECTS] ? 0 : slot->tts_values[LOG_SIDE_EFFECTS],
		.tid = slot->tts_isnull[LOG_TID]
				   ? NULL
				   : (ItemPointer) DatumGetPointer(slot->tts_values[LOG_TID]),
		.draft = DatumGetBool(slot->tts_values[LOG_DRAFT]),
		.image = image,
	};
}

bool
sync_log_next(Probe *probe, const SyncSide *side, ScanDirection direction,
			  LogEntry *entry)
{
	if (!sync_probe_next(probe, direction))
		return false;
	*entry = read_entry(side, probe->slot);
	return true;
}

Probe *
sync_history_open(const SyncTable *table)
{
	return sync_probe_open(table->delta.relid, table->delta.by_key, AccessShareLock,
						   table->nkeys + 2);
}

void
sync_history_start(Probe *probe, const SyncTable *table, const SyncKey *key,
				   uint64 first_xid, uint64 last_xid, Snapshot snapshot)
{
	sync_probe_where_key(probe, table, key);
	where_xid_between(probe, table->nkeys, first_xid, last_xid);
	sync_probe_start(probe, snapshot);
}

bool
sync_history_next(Probe *probe, const SyncTable *table, const SyncKey *key,
				  LogEntry *entry)
{
	while (sync_log_next(probe, &table->delta, BackwardScanDirection, entry))
	{
		if (sync_row_has_this_key(table, &entry->image, key))
			return true;
	}
	return false;
}

Probe *
sync_tombstones_open(const SyncTable *table, LOCKMODE lockmode)
{
	return sync_probe_open(table->tombstones.relid, table->tombstones.by_key, lockmode,
						   table->nkeys);
}

/*
 * Each run of xids gets an index scan of its own, so that the rows of a big open
 * transaction cost nothing to pass.
 */
static bool
start_run(LogWindow *window)
{
	const SyncTable *table = window->table;
	int keyno = window->tenant != NULL ? 1 : 0;
	AttrNumber xid_attnum = (AttrNumber) (keyno + 1);
	uint64 low = window->next.xid;
	uint64 high;
	TimestampTz after;

	if (!sync_horizon_next_run(window->from, window->to, &low, &high))
		return false;

	after = low == window->next.xid ? window->next.at : 0;
	if (low == window->from->own.xid)
		after = Max(after, window->from->own.at);

	if (window->probe == NULL)
		window->probe = sync_probe_open(table->delta.relid,
										window->tenant ? table->delta.by_tenant
													   : table->delta.by_time,
										AccessShareLock, keyno + 2);
	if (window->tenant != NULL)
		sync_probe_where_equal(window->probe, 0, &table->columns[table->tenant],
							   *window->tenant);

	if (after != 0)
	{
		high = low;
		sync_probe_where(window->probe, keyno, xid_attnum, BTEqualStrategyNumber,
						 F_XID8EQ, xid_datum(low));
		sync_probe_where(window->probe, keyno + 1, (AttrNumber) (xid_attnum + 1),
						 BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
						 TimestampTzGetDatum(after));
	}
	else
		where_xid_between(window->probe, keyno, low, high);
	sync_probe_start(window->probe, window->snapshot);
	window->next = (LogPosition){high + 1, 0};
	return true;
}

static bool
lies_between(const LogWindow *window, const LogEntry *entry)
{
	return sync_horizon_sees(window->to, &entry->position) &&
		   !sync_horizon_sees(window->from, &entry->position);
}

bool
sync_window_holds(const LogWindow *window, const LogEntry *entry)
{
	const SyncTable *table = window->table;
	int tenant = table->delta.tenant;

	if (!lies_between(window, entry))
		return false;
	if (window->tenant == NULL)
		return entry->op != OP_LEAVE || window->with_leaves;
	return !entry->image.isnull[tenant] &&
		   sync_values_compare(&table->columns[table->tenant],
							   entry->image.values[tenant], *window->tenant) == 0;
}

bool
sync_window_next(LogWindow *window, LogEntry *entry)
{
	for (;;)
	{
		if (!window->in_run && !start_run(window))
			return false;
		window->in_run = sync_log_next(window->probe, &window->table->delta,
									   ForwardScanDirection, entry);
		if (window->in_run && sync_window_holds(window, entry))
			return true;
	}
}

void
sync_window_skip(LogWindow *window, uint64 xid)
{
	window->next = (LogPosition){xid + 1, 0};
	window->in_run = false;
}

void
sync_window_close(LogWindow *window)
{
	sync_probe_close(window->probe);
}

bool
sync_log_has_changes(const SyncTable *table, const Horizon *from, const Horizon *to,
					 Snapshot snapshot)
{
	LogWindow window = {.table = table, .from = from, .to = to, .snapshot = snapshot};
	LogEntry entry;
	bool found = sync_window_next(&window, &entry);

	sync_window_close(&window);
	return found;
}

/*
 * Comparing the horizons alone would not do: they may differ in transactions that
 * never touched this table, and a standby's lists subtransactions as well.
 */
bool
sync_log_is_behind(const SyncTable *table, const Horizon *here, const Horizon *there)
{
	Horizon whole = *there;
	LogWindow window = {
		.table = table, .from = here, .to = &whole, .snapshot = SnapshotAny};
	LogEntry entry;
	bool behind = false;

	whole.own.xid = 0;
	while (!behind && sync_window_next(&window, &entry))
	{
		TransactionId xid = (TransactionId) entry.position.xid;

		behind = TransactionIdIsInProgress(xid) || TransactionIdDidCommit(xid);
		sync_window_skip(&window, entry.position.xid);
	}
	sync_window_close(&window);
	return behind;
}

LogPosition
sync_log_last_of(const SyncTable *table, uint64 xid, TimestampTz up_to, Snapshot snapshot)
{
	Probe *probe =
		sync_probe_open(table->delta.relid, table->delta.by_time, AccessShareLock, 2);
	LogEntry entry = {0};

	sync_probe_where(probe, 0, 1, BTEqualStrategyNumber, F_XID8EQ, xid_datum(xid));
	sync_probe_where(probe, 1, 2, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
					 TimestampTzGetDatum(up_to));
	sync_probe_start(probe, snapshot);
	(void) sync_log_next(probe, &table->delta, BackwardScanDirection, &entry);
	sync_probe_close(probe);
	return entry.position;
}
