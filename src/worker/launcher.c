/*-------------------------------------------------------------------------
 *
 * launcher.c
 *	  The process that starts each database's workers, and evicts them.
 *
 * It is connected to no database, and so is in nobody's way.  See README.md.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/guc.h"
#include "common/notify.h"
#include "common/process.h"
#include "common/shared.h"
#include "worker/round.h"

PGDLLEXPORT void worker_launcher_main(Datum arg);

/* DROP DATABASE and its like give other processes five seconds to leave. */
#define EVICTION_CHECK_MS 100
#define LIST_DATABASES_MS 10000
#define SLOT_RETRY_MS 1000
#define FAILURE_RETRY_MS 500

/* Waits double, after a failure or a visit in vain, this many times at most. */
#define MAX_DOUBLINGS 6

static const struct
{
	const char *type;
	const char *function;
	int max_running; /* in the whole cluster */
} kinds[NUM_WORKER_KINDS] = {
	[WORKER_CHORES] = {"chores", "worker_chores_main", 2},
	[WORKER_DISPATCHER] = {"dispatcher", "consumer_dispatcher_main", PG_INT32_MAX},
	[WORKER_NOTIFIER] = {"notifier", "worker_notifier_main", PG_INT32_MAX},
	[WORKER_RELAY] = {"relay", "topic_relay_main", PG_INT32_MAX},
};

/* Our side of a WorkerPost. */
typedef struct Duty
{
	Oid dboid;
	WorkerKind kind;
	DatabaseDemand *database;
	BackgroundWorkerHandle *handle; /* NULL while no worker runs */
	int failures;                   /* in a row */
	TimestampTz not_before;
} Duty;

typedef struct Database
{
	Oid dboid; /* hash key */
	bool exists;
	bool connectable;
	Duty duties[NUM_WORKER_KINDS];
} Database;

static ClusterDemand *cluster;
static HTAB *databases;
static int running[NUM_WORKER_KINDS];

/* Set while no slot is free: when to ask for one even if none of ours has left. */
static TimestampTz slot_retry_at;

static TimestampTz
after_doubling(TimestampTz start, int64 milliseconds, int times)
{
	return TimestampTzPlusMilliseconds(start,
									   milliseconds << Min(Max(times, 0), MAX_DOUBLINGS));
}

static void
step_down(int code, Datum arg)
{
	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	cluster->launcher = NULL;
	cluster->expected_since = GetCurrentTimestamp();
	LWLockRelease(&cluster->lock);
}

/* Returns false if there is a launcher already. */
static bool
take_office(void)
{
	bool vacant;

	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	vacant = cluster->launcher == NULL;
	if (vacant)
		cluster->launcher = MyLatch;
	cluster->registered = true;
	LWLockRelease(&cluster->lock);

	if (vacant)
		before_shmem_exit(step_down, 0);
	return vacant;
}

static Database *
find_or_add_database(Oid dboid)
{
	bool found;
	Database *entry = hash_search(databases, &dboid, HASH_ENTER, &found);
	DatabaseDemand *database;

	if (found)
		return entry;

	database = demand_database(dboid);
	*entry = (Database){.dboid = dboid};
	for (int kind = 0; kind < NUM_WORKER_KINDS; kind++)
		entry->duties[kind] = (Duty){.dboid = dboid, .kind = kind, .database = database};

	/* A launcher that keeps dying must not keep putting off the complaint. */
	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	if (!database->listed)
		database->expected_since = GetCurrentTimestamp();
	database->listed = true;
	LWLockRelease(&database->lock);
	return entry;
}

static void
release_worker(Duty *duty)
{
	pfree(duty->handle);
	duty->handle = NULL;
	running[duty->kind]--;
	slot_retry_at = 0;
}

static void
forget_database(Database *entry)
{
	for (int kind = 0; kind < NUM_WORKER_KINDS; kind++)
	{
		if (entry->duties[kind].handle != NULL)
			release_worker(&entry->duties[kind]);
	}
	notify_discard(entry->dboid);
	round_set_failures(entry->dboid, NIL);
	shared_free_database(entry->dboid);
	elog(DEBUG1, "freed the shared memory of dropped database %u", entry->dboid);
	hash_search(databases, &entry->dboid, HASH_REMOVE, NULL);
}

/*
 * Learn of one database or, given none, of all.  The system cache is not for us: it
 * would fetch a long ACL from TOAST, which takes a connection to a database.
 */
static void
scan_pg_database(Oid dboid)
{
	Relation relation = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan;
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_database_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(dboid));
	scan = table_beginscan_catalog(relation, OidIsValid(dboid) ? 1 : 0, &key);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);
		Database *entry = find_or_add_database(form->oid);

		entry->exists = true;
		entry->connectable =
			form->datallowconn && form->datconnlimit != DATCONNLIMIT_INVALID_DB;
	}
	table_endscan(scan);
	table_close(relation, AccessShareLock);
}

/* Learn of new databases, and free the shared memory of dropped ones. */
static void
list_databases(void)
{
	List *with_areas;
	ListCell *cell;
	HASH_SEQ_STATUS status;
	Database *entry;

	StartTransactionCommand();

	/* A database that had areas before the scan cannot be too new for it. */
	with_areas = shared_databases();
	foreach(cell, with_areas)
		find_or_add_database(lfirst_oid(cell))->exists = false;
	InvalidateCatalogSnapshot();
	scan_pg_database(InvalidOid);

	hash_seq_init(&status, databases);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (!entry->exists)
			forget_database(entry);
	}

	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
}

static bool
take_new_database_flag(void)
{
	bool was_set;

	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	was_set = cluster->new_database;
	cluster->new_database = false;
	LWLockRelease(&cluster->lock);
	return was_set;
}

/*
 * A command that needs a database to itself first locks out new connections,
 * and then waits for the old ones to end.  So try the lock that they take.
 */
static bool
database_is_claimed(Oid dboid)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, dboid, 0);
	if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowExclusiveLock, true);
	return false;
}

/* Terminate the workers in claimed databases.  Returns whether any worker runs. */
static bool
evict_workers(void)
{
	bool any = false;

	/* While we hold the lock no worker can exit, so its pid is still its own. */
	LWLockAcquire(&cluster->lock, LW_SHARED);
	for (int i = 0; i < max_worker_processes; i++)
	{
		ConnectedWorker *worker = &cluster->connected[i];

		any |= worker->pid != 0;
		if (worker->pid != 0 && database_is_claimed(worker->dboid))
		{
			worker->evicted = true;
			kill(worker->pid, SIGTERM);
		}
	}
	LWLockRelease(&cluster->lock);
	return any;
}

/* Notice that the duty's worker has exited, and whether it left work undone. */
static void
reap_worker(Duty *duty, TimestampTz now)
{
	WorkerPost *post = &duty->database->posts[duty->kind];
	pid_t pid;

	if (duty->handle == NULL ||
		GetBackgroundWorkerPid(duty->handle, &pid) != BGWH_STOPPED)
		return;
	release_worker(duty);

	LWLockAcquire(&duty->database->lock, LW_SHARED);
	if (post->unfinished)
		duty->not_before = after_doubling(now, FAILURE_RETRY_MS, duty->failures++);
	else
		duty->failures = 0;
	LWLockRelease(&duty->database->lock);
}

/* When the duty, whose worker is not ours to wait for, next needs one. */
static TimestampTz
duty_due_at(const Duty *duty)
{
	DatabaseDemand *database = duty->database;
	const WorkerPost *post = &database->posts[duty->kind];
	TimestampTz due_at;

	LWLockAcquire(&database->lock, LW_SHARED);
	due_at = post->unfinished ? 0 : post->due_at;

	if (duty->kind == WORKER_CHORES && sync_ext_purge_interval > 0)
	{
		/* Where the extension was missing, look again less and less often. */
		due_at =
			Min(due_at, after_doubling(database->last_round_at, sync_ext_purge_interval,
									   database->absences - 1));

		/* The clock has been set back, and that must not put the next round off. */
		if (database->last_round_at > GetCurrentTimestamp())
			due_at = 0;
	}

	/* An earlier launcher's worker is still at it. */
	if (post->latch != NULL)
		due_at = DT_NOEND;
	LWLockRelease(&database->lock);

	if (duty->kind == WORKER_DISPATCHER)
		due_at = Max(due_at, cluster->reserved_until);
	return Max(due_at, duty->not_before);
}

/* The duty that is due first, among those that may start; sets *due_at. */
static Duty *
next_duty(TimestampTz now, TimestampTz *due_at)
{
	HASH_SEQ_STATUS status;
	Database *entry;
	Duty *first = NULL;

	hash_seq_init(&status, databases);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		for (int kind = 0; kind < NUM_WORKER_KINDS; kind++)
			reap_worker(&entry->duties[kind], now);
	}

	*due_at = DT_NOEND;
	hash_seq_init(&status, databases);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		for (int kind = 0; kind < NUM_WORKER_KINDS && entry->connectable; kind++)
		{
			Duty *duty = &entry->duties[kind];
			TimestampTz time;

			if (duty->handle != NULL || running[kind] >= kinds[kind].max_running)
				continue;
			time = duty_due_at(duty);
			if (time < *due_at)
			{
				*due_at = time;
				first = duty;
			}
		}
	}
	return first;
}

static void
set_unfinished(const Duty *duty)
{
	LWLockAcquire(&duty->database->lock, LW_EXCLUSIVE);
	duty->database->posts[duty->kind].unfinished = true;
	LWLockRelease(&duty->database->lock);
}

static bool
accepts_connections(Oid dboid)
{
	Database *entry = find_or_add_database(dboid);

	entry->connectable = false;
	StartTransactionCommand();
	InvalidateCatalogSnapshot();
	scan_pg_database(dboid);
	CommitTransactionCommand();
	MemoryContextSwitchTo(TopMemoryContext);
	return entry->connectable;
}

/* Returns false if our list of databases proves out of date. */
static bool
start_duty(Duty *duty, TimestampTz now)
{
	WorkerTask task = {.dboid = duty->dboid};

	if (database_is_claimed(duty->dboid))
	{
		duty->not_before = TimestampTzPlusMilliseconds(now, EVICTION_CHECK_MS);
		return true;
	}
	if (!accepts_connections(duty->dboid))
		return false;

	set_unfinished(duty);
	if (worker_start(kinds[duty->kind].type, kinds[duty->kind].function, &task,
					 &duty->handle))
		running[duty->kind]++;
	else
		slot_retry_at = TimestampTzPlusMilliseconds(now, SLOT_RETRY_MS);
	return true;
}

void
worker_launcher_main(Datum arg)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Database)};
	TimestampTz list_at = 0;

	worker_handle_signals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	cluster = demand_cluster();
	if (!take_office())
		return;
	databases = hash_create("sync_ext databases", 16, &control, HASH_ELEM | HASH_BLOBS);

	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		TimestampTz wake_at;
		Duty *duty;

		if (take_new_database_flag() || list_at <= now)
		{
			list_databases();
			list_at = TimestampTzPlusMilliseconds(now, LIST_DATABASES_MS);
		}

		duty = next_duty(now, &wake_at);
		wake_at = Max(wake_at, slot_retry_at);
		if (wake_at <= now && !start_duty(duty, now))
			list_at = now;

		if (evict_workers())
			wake_at = Min(wake_at, TimestampTzPlusMilliseconds(now, EVICTION_CHECK_MS));
		worker_sleep_until(Min(wake_at, list_at));
	}
}
