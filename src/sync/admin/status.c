/*-------------------------------------------------------------------------
 *
 * status.c
 *	  The rows of sync.tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/args.h"
#include "common/attempt.h"
#include "common/catalog.h"
#include "common/chore.h"
#include "common/compat.h"
#include "sync/access/probe.h"
#include "sync/log/state.h"
#include "sync/table/catalog.h"
#include "sync/table/triggers.h"

/* A delta of up to this size is counted; a larger one is estimated. */
#define MAX_COUNTED_BLOCKS 256

#define NUM_STATUS_COLUMNS 25

PG_FUNCTION_INFO_V1(sync_table_status);

/* A row of the result, filled from left to right. */
typedef struct StatusRow
{
	int count;
	Datum values[NUM_STATUS_COLUMNS];
	bool isnull[NUM_STATUS_COLUMNS];
} StatusRow;

static void
add_if(StatusRow *row, bool known, Datum value)
{
	row->values[row->count] = value;
	row->isnull[row->count++] = !known;
}

static void
add(StatusRow *row, Datum value)
{
	add_if(row, true, value);
}

static void
add_nulls(StatusRow *row, int count)
{
	while (count-- > 0)
		add_if(row, false, 0);
}

static void
add_text(StatusRow *row, const char *text)
{
	add_if(row, text != NULL, text != NULL ? CStringGetTextDatum(text) : 0);
}

static Datum
name_datum(const char *name)
{
	return DirectFunctionCall1(namein, CStringGetDatum(name ? name : ""));
}

static void
add_names(StatusRow *row, const List *names)
{
	Datum *elements = palloc(list_length(names) * sizeof(Datum));

	for (int i = 0; i < list_length(names); i++)
		elements[i] = name_datum(list_nth(names, i));
	add(row, PointerGetDatum(construct_array(elements, list_length(names), NAMEOID,
											 NAMEDATALEN, false, TYPALIGN_CHAR)));
}

static void
add_settings(StatusRow *row, const SyncSettings *settings)
{
	add(row, duration_to_interval(settings->base_ttl));
	add(row, duration_to_interval(settings->delta_ttl));
	add_text(row, sync_tombstone_modes[settings->tombstones]);
	add_text(row, sync_conflict_handlers[settings->conflict]);
	add_text(row, settings->resolver);
	add_names(row, settings->set_columns);
	add_names(row, settings->exclude_columns);
	add_if(row, settings->partition_by != NULL, name_datum(settings->partition_by));
	add(row, BoolGetDatum(settings->notify));
	add_text(row, settings->topic);
	add_text(row, sync_side_name(settings->log_name, SIDE_DELTA));
}

static int64
count_rows(Relation delta)
{
	Oid relid = RelationGetRelid(delta);

	if (RelationGetNumberOfBlocks(delta) <= MAX_COUNTED_BLOCKS)
		return sync_count_rows(relid, GetActiveSnapshot(), PG_INT64_MAX);
	return DatumGetInt64(
		DirectFunctionCall1(pg_stat_get_live_tuples, ObjectIdGetDatum(relid)));
}

/* The time of the first entry in the delta's order, which is the next to be purged. */
static void
add_oldest(StatusRow *row, Relation delta)
{
	Oid index = sync_side_find_index(delta, DELTA_BY_POSITION, NIL);
	Datum at = 0;
	bool isnull = true;

	if (OidIsValid(index))
	{
		Probe *probe = sync_probe_open(RelationGetRelid(delta), index, NoLock, 0);

		sync_probe_start(probe, GetActiveSnapshot());
		if (sync_probe_next(probe, ForwardScanDirection))
			at = slot_getattr(probe->slot, LOG_AT + 1, &isnull);
		sync_probe_close(probe);
	}
	add_if(row, !isnull, at);
}

static void
add_delta(StatusRow *row, Oid relid)
{
	Relation delta = OidIsValid(relid) ? try_relation_open(relid, AccessShareLock) : NULL;

	if (delta != NULL && sync_side_is_sound(delta, SIDE_DELTA))
	{
		add(row, Int64GetDatum(count_rows(delta)));
		add(row, DirectFunctionCall1(pg_total_relation_size, ObjectIdGetDatum(relid)));
		add_oldest(row, delta);
	}
	else
		add_nulls(row, 3);
	if (delta != NULL)
		relation_close(delta, NoLock);
}

static void
add_counters(StatusRow *row, SyncShared *shared)
{
	TimestampTz purged_at = (TimestampTz) pg_atomic_read_u64(&shared->purged_at);

	for (SyncCounter counter = 0; counter < NUM_SYNC_COUNTERS; counter++)
	{
		int64 value = (int64) pg_atomic_read_u64(&shared->counters[counter]);

		add(row, counter == COUNT_SYNC_USECS ? Float8GetDatum((double) value / 1000)
											 : Int64GetDatum(value));
	}
	add_if(row, purged_at != 0, TimestampTzGetDatum(purged_at));
}

/* Returns false, rather than wait behind another's DDL. */
static bool
try_lock(Oid relid, Oid delta)
{
	Relation rel;
	bool locked = true;
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	if (!OidIsValid(delta))
		return true;
	if (!ConditionalLockRelationOid(delta, AccessShareLock) ||
		(rel = try_relation_open(delta, NoLock)) == NULL)
		return false;
	foreach(cell, RelationGetIndexList(rel))
		locked &= ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock);
	relation_close(rel, NoLock);
	return locked;
}

typedef struct Listing
{
	ReturnSetInfo *result;
	Oid relid;
} Listing;

/* For attempt_call(), whose rollback gives up the locks: there may be many tables. */
static bool
list_table(void *arg)
{
	const Listing *listing = arg;
	const SyncSettings *settings = sync_settings_of(listing->relid);
	StatusRow row = {0};
	Oid delta;
	LogState state;

	if (settings == NULL)
		return false;
	delta = sync_own_side_relid(listing->relid, settings, SIDE_DELTA);
	state = sync_state_read(delta, GetActiveSnapshot());

	add(&row, ObjectIdGetDatum(listing->relid));
	add_settings(&row, settings);
	if (try_lock(listing->relid, delta))
	{
		add_delta(&row, delta);
		add_counters(&row, sync_shared(listing->relid));
	}
	else
		add_nulls(&row, 3 + NUM_SYNC_COUNTERS + 1);
	add(&row, Int64GetDatum(state.purged_rows));
	add_if(&row, state.reset_reason != NULL, TimestampTzGetDatum(state.reset_at));
	add_text(&row, state.reset_reason);

	tuplestore_putvalues(listing->result->setResult, listing->result->setDesc, row.values,
						 row.isnull);
	return false;
}

/* The figures count every row, so are not for a role that policies confine. */
static bool
may_watch(Oid relid)
{
	bool is_missing = false;

	return has_privs_of_role(GetUserId(), sync_relation_owner(relid)) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT, &is_missing) ==
				ACLCHECK_OK &&
			!catalog_has_row_security(relid));
}

Datum
sync_table_status(PG_FUNCTION_ARGS)
{
	Listing listing = {(ReturnSetInfo *) fcinfo->resultinfo};
	ListCell *cell;

	chore_ensure_worker();
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, sync_list_tables())
	{
		ErrorData *error;

		listing.relid = lfirst_oid(cell);
		if (may_watch(listing.relid) &&
			(error = attempt_call(list_table, &listing)) != NULL)
			ReThrowError(error);
	}
	return (Datum) 0;
}
