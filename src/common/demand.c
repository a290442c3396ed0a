/*-------------------------------------------------------------------------
 *
 * demand.c
 *	  Asking for background workers, and the state that they share with backends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "common/chore.h"
#include "common/demand.h"
#include "common/shared.h"

/* How soon to try again when the launcher has died, or found no slot. */
#define LAUNCHER_RETRY_SECONDS 1

/* Refusals of a slot this close together are one shortage, and are logged once. */
#define SHORTAGE_MS (60 * 60 * 1000)

static ClusterDemand *cluster;
static DatabaseDemand *my_database;

static bool preloaded;
static bool served;
static bool demanded_at_end[NUM_WORKER_KINDS];

static void
init_cluster(void *area)
{
	ClusterDemand *demand = area;

	LWLockInitialize(&demand->lock, shared_tranche_id());
	demand->registered = preloaded;
	demand->expected_since = GetCurrentTimestamp();
}

static void
init_database(void *area)
{
	DatabaseDemand *demand = area;

	LWLockInitialize(&demand->lock, shared_tranche_id());
	for (int kind = 0; kind < NUM_WORKER_KINDS; kind++)
		demand->posts[kind].due_at = DT_NOEND;
	demand->expected_since = GetCurrentTimestamp();
}

ClusterDemand *
demand_cluster(void)
{
	if (cluster == NULL)
		cluster = shared_cluster_area(SHARED_DEMAND,
									  offsetof(ClusterDemand, connected) +
										  max_worker_processes * sizeof(ConnectedWorker),
									  init_cluster);
	return cluster;
}

DatabaseDemand *
demand_database(Oid dboid)
{
	if (dboid != MyDatabaseId)
		return shared_database_area(dboid, sizeof(DatabaseDemand), init_database);

	if (my_database == NULL)
		my_database = shared_database_area(dboid, sizeof(DatabaseDemand), init_database);
	return my_database;
}

void
demand_describe_worker(BackgroundWorker *worker, const char *type, const char *function)
{
	memset(worker, 0, sizeof(BackgroundWorker));
	snprintf(worker->bgw_type, sizeof(worker->bgw_type), "sync_ext %s", type);
	strlcpy(worker->bgw_name, worker->bgw_type, sizeof(worker->bgw_name));
	strlcpy(worker->bgw_library_name, "sync_ext", sizeof(worker->bgw_library_name));
	strlcpy(worker->bgw_function_name, function, sizeof(worker->bgw_function_name));
	worker->bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
	/* On a standby, the postmaster keeps the request until promotion. */
	worker->bgw_start_time = BgWorkerStart_RecoveryFinished;
	worker->bgw_restart_time = BGW_NEVER_RESTART;
}

static void
describe_launcher(BackgroundWorker *worker)
{
	demand_describe_worker(worker, "launcher", "worker_launcher_main");
	worker->bgw_restart_time = LAUNCHER_RETRY_SECONDS;
}

bool
demand_register_worker(BackgroundWorker *worker, BackgroundWorkerHandle **handle)
{
	bool registered = RegisterDynamicBackgroundWorker(worker, handle);
	TimestampTz now = GetCurrentTimestamp();
	bool is_news = false;

	LWLockAcquire(&demand_cluster()->lock, LW_EXCLUSIVE);
	if (registered)
		cluster->starved_since = 0;
	else
	{
		is_news = TimestampDifferenceExceeds(cluster->last_refusal_at, now, SHORTAGE_MS);
		cluster->last_refusal_at = now;
		if (cluster->starved_since == 0)
			cluster->starved_since = now;
	}
	LWLockRelease(&cluster->lock);

	if (is_news)
		ereport(LOG_SERVER_ONLY,
				(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				 errmsg("no background worker slot is free for %s", worker->bgw_type),
				 errhint("Consider increasing \"max_worker_processes\"."),
				 errhidestmt(true)));
	return registered;
}

static bool
workers_allowed(void)
{
	return IsPostmasterEnvironment && !IsBinaryUpgrade;
}

void
demand_preload_launcher(void)
{
	BackgroundWorker worker;

	if (!workers_allowed())
		return;
	describe_launcher(&worker);
	RegisterBackgroundWorker(&worker);
	preloaded = true;
}

/*
 * Register the launcher, unless that is done.  Two backends may both do so: the
 * second launcher then finds the first, and leaves.
 */
static bool
ensure_launcher(void)
{
	BackgroundWorker worker;
	bool registered;

	LWLockAcquire(&cluster->lock, LW_SHARED);
	registered = cluster->registered;
	LWLockRelease(&cluster->lock);
	if (registered)
		return true;

	describe_launcher(&worker);
	if (!demand_register_worker(&worker, NULL))
		return false;

	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	cluster->registered = true;
	cluster->expected_since = GetCurrentTimestamp();
	LWLockRelease(&cluster->lock);
	return true;
}

void
demand_wake_launcher(void)
{
	LWLockAcquire(&demand_cluster()->lock, LW_SHARED);
	if (cluster->launcher != NULL)
		SetLatch(cluster->launcher);
	LWLockRelease(&cluster->lock);
}

void
demand_service(void)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	bool is_news;

	(void) demand_cluster();

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	is_news = !database->listed || database->absences > 0;
	if (database->absences > 0)
		database->expected_since = GetCurrentTimestamp();
	database->absences = 0;
	LWLockRelease(&database->lock);

	if (is_news)
	{
		LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
		cluster->new_database = true;
		LWLockRelease(&cluster->lock);
		demand_wake_launcher();
	}
	served = !workers_allowed() || ensure_launcher();
}

void
chore_ensure_worker(void)
{
	static TimestampTz next_attempt;

	if (likely(served) || GetCurrentTimestamp() < next_attempt)
		return;

	demand_service();
	next_attempt = GetCurrentTimestamp() + LAUNCHER_RETRY_SECONDS * USECS_PER_SEC;
}

void
demand_worker(WorkerKind kind, TimestampTz due_at)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	WorkerPost *post = &database->posts[kind];
	Latch *latch;
	bool sooner;

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	sooner = due_at < post->due_at;
	if (sooner)
		post->due_at = due_at;
	latch = post->latch;
	LWLockRelease(&database->lock);

	/* Should that worker be leaving, its exit wakes the launcher. */
	if (sooner && latch != NULL)
		SetLatch(latch);
	else if (sooner)
		demand_wake_launcher();
}

/*
 * A transaction callback would come too soon: the worker could look before our
 * invalidations were sent and our locks released, and find nothing to do.
 */
static void
at_transaction_end(ResourceReleasePhase phase, bool commit, bool top_level, void *arg)
{
	if (phase != RESOURCE_RELEASE_AFTER_LOCKS || !top_level)
		return;

	for (int kind = 0; kind < NUM_WORKER_KINDS; kind++)
	{
		if (demanded_at_end[kind])
			demand_worker(kind, GetCurrentTimestamp());
		demanded_at_end[kind] = false;
	}
}

void
demand_worker_at_end(WorkerKind kind)
{
	static bool registered;

	chore_ensure_worker();
	if (!registered)
		RegisterResourceReleaseCallback(at_transaction_end, NULL);
	registered = true;
	demanded_at_end[kind] = true;
}

bool
demand_reserve_slot(TimestampTz until)
{
	TimestampTz now = GetCurrentTimestamp();
	bool granted;

	LWLockAcquire(&demand_cluster()->lock, LW_EXCLUSIVE);
	granted = cluster->reserved_until <= now;
	if (granted)
		cluster->reserved_until = until;
	LWLockRelease(&cluster->lock);
	return granted;
}

void
demand_end_reservation(void)
{
	LWLockAcquire(&demand_cluster()->lock, LW_EXCLUSIVE);
	cluster->reserved_until = 0;
	LWLockRelease(&cluster->lock);
	demand_wake_launcher();
}
