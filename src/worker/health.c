/*-------------------------------------------------------------------------
 *
 * health.c
 *	  The workers' rows in the view sync_ext.health.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/chore.h"
#include "common/compat.h"
#include "common/demand.h"
#include "common/guc.h"
#include "worker/round.h"

/* How late a slot, a launcher and a round may be before that is a problem. */
#define SLOT_GRACE_MS 1000
#define LAUNCHER_GRACE_MS 3000
#define ROUND_GRACE_MS 60000

/* Whoever still wants a slot asks for it well within this time. */
#define SHORTAGE_OVER_MS 10000

PG_FUNCTION_INFO_V1(worker_health);
PG_FUNCTION_INFO_V1(worker_old_transaction_age);
PG_FUNCTION_INFO_V1(worker_request_service);

static void
report(ReturnSetInfo *result, const char *object, const char *problem, const char *hint)
{
	Datum values[] = {CStringGetTextDatum("error"), CStringGetTextDatum(object),
					  CStringGetTextDatum(problem), CStringGetTextDatum(hint)};
	bool nulls[lengthof(values)] = {false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static bool
has_passed(TimestampTz since, int64 milliseconds)
{
	return TimestampTzPlusMilliseconds(since, milliseconds) < GetCurrentTimestamp();
}

static bool
round_is_overdue(void)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	TimestampTz since;

	LWLockAcquire(&database->lock, LW_SHARED);
	since = Max(database->last_round_at, database->expected_since);
	LWLockRelease(&database->lock);

	return has_passed(since, (int64) sync_ext_purge_interval + ROUND_GRACE_MS);
}

static void
report_processes(ReturnSetInfo *result)
{
	ClusterDemand *cluster = demand_cluster();
	bool starved;
	bool launcher_missing;

	LWLockAcquire(&cluster->lock, LW_SHARED);
	starved = cluster->starved_since != 0 &&
			  has_passed(cluster->starved_since, SLOT_GRACE_MS) &&
			  !has_passed(cluster->last_refusal_at, SHORTAGE_OVER_MS);
	launcher_missing = cluster->launcher == NULL &&
					   has_passed(cluster->expected_since, LAUNCHER_GRACE_MS);
	LWLockRelease(&cluster->lock);

	if (starved)
		report(result, "worker", "no background worker slot is free",
			   "Increase max_worker_processes.");
	else if (launcher_missing)
		report(result, "worker", "the background worker is not running",
			   "See the server log, and check that max_worker_processes leaves room for "
			   "it.");
	else if (sync_ext_purge_interval > 0 && round_is_overdue())
		report(result, "worker", "the background worker is overdue in this database",
			   "See the server log, and check that the database allows connections.");
}

/*
 * An error's message may quote a row, so it is for the relation's owner alone.
 * Monitoring roles learn only that there was one.
 */
static void
report_failure(ReturnSetInfo *result, const ChoreFailure *failure)
{
	const char *object = "worker";
	bool is_owner = superuser();

	if (OidIsValid(failure->relid))
	{
		char *name = get_rel_name(failure->relid);
		char *schema = get_namespace_name(get_rel_namespace(failure->relid));

		if (name == NULL || schema == NULL)
			return;
		object = quote_qualified_identifier(schema, name);
		is_owner = object_ownercheck(RelationRelationId, failure->relid, GetUserId());
	}

	if (is_owner)
		report(result, object,
			   psprintf("%s failed: %s", failure->chore, failure->message),
			   "It is tried again in every round. The server log has the details.");
	else if (has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		report(result, object, psprintf("%s failed", failure->chore),
			   "The owner sees the error here, and the server log has the details.");
}

Datum
worker_health(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *failures;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	chore_ensure_worker();
	if (RecoveryInProgress())
		return (Datum) 0;

	report_processes(result);
	failures = round_failures();
	foreach(cell, failures)
		report_failure(result, lfirst(cell));
	return (Datum) 0;
}

/* current_setting() would not load the library, and so not know the parameter. */
Datum
worker_old_transaction_age(PG_FUNCTION_ARGS)
{
	Interval *age = palloc0(sizeof(Interval));

	age->time = sync_ext_old_transaction_age * INT64CONST(1000);
	PG_RETURN_INTERVAL_P(age);
}

Datum
worker_request_service(PG_FUNCTION_ARGS)
{
	demand_service();
	PG_RETURN_VOID();
}
