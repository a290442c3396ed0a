/*-------------------------------------------------------------------------
 *
 * process.c
 *	  The life of a worker process in a database: start, connect, wait, leave.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/compat.h"
#include "common/process.h"
#include "common/time_limit.h"

#define LONGEST_SLEEP_MS 1000

/* A database's owner may set these, but not for our workers. */
static const struct
{
	const char *name;
	const char *value;
	bool housekeeping_only; /* a consumer's handler keeps its role's setting */
} fixed_settings[] = {
	{"role", "none"},
	{"search_path", "pg_catalog, pg_temp"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"exit_on_error", "off"},
#ifdef HAVE_TRANSACTION_TIMEOUT
	{"transaction_timeout", "0"},
#endif
	{"row_security", "off", true},
	/* A relation that is locked can wait for the next round. */
	{"lock_timeout", "100ms", true},
	/* What a standby misses of this work is simply done again there. */
	{"synchronous_commit", "local", true},
};

static ConnectedWorker *my_entry;
static WorkerPost *my_post;
static DatabaseDemand *my_database;

bool
worker_start(const char *type, const char *function, const WorkerTask *task,
			 BackgroundWorkerHandle **handle)
{
	BackgroundWorker worker;

	demand_describe_worker(&worker, type, function);
	memcpy(worker.bgw_extra, task, sizeof(WorkerTask));
	if (handle != NULL)
		worker.bgw_notify_pid = MyProcPid;
	return demand_register_worker(&worker, handle);
}

void
worker_handle_signals(void)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
}

void
worker_check_signals(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

void
worker_sleep_until(TimestampTz time)
{
	TimestampTz now = GetCurrentTimestamp();

	time = Min(time, TimestampTzPlusMilliseconds(now, LONGEST_SLEEP_MS));
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 TimestampDifferenceMilliseconds(now, time), PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	worker_check_signals();
}

void
worker_pause(int milliseconds)
{
	(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
					 PG_WAIT_EXTENSION);
}

static void
withdraw(int code, Datum arg)
{
	ClusterDemand *cluster = demand_cluster();

	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	my_entry->pid = 0;
	LWLockRelease(&cluster->lock);
}

/* There is a free entry, as each worker holds one of as many worker slots. */
static void
enrol(Oid dboid)
{
	ClusterDemand *cluster = demand_cluster();

	LWLockAcquire(&cluster->lock, LW_EXCLUSIVE);
	for (my_entry = cluster->connected; my_entry->pid != 0; my_entry++)
		;
	*my_entry = (ConnectedWorker){MyProcPid, dboid};
	LWLockRelease(&cluster->lock);

	before_shmem_exit(withdraw, 0);
	demand_wake_launcher();
}

WorkerTask
worker_connect(void)
{
	WorkerTask task;

	memcpy(&task, MyBgworkerEntry->bgw_extra, sizeof(WorkerTask));
	worker_handle_signals();
	enrol(task.dboid);
	BackgroundWorkerInitializeConnectionByOid(task.dboid, task.roleid, 0);
	return task;
}

bool
worker_was_evicted(void)
{
	return my_entry->evicted;
}

/*
 * DROP DATABASE WITH (FORCE) fails at once unless its caller may signal every
 * process in the database, which is judged by the role in each PGPROC.  That
 * field grants the process itself nothing.
 */
static void
submit_to_database_owner(void)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	owner = ((Form_pg_database) GETSTRUCT(tuple))->datdba;
	ReleaseSysCache(tuple);

	if (!superuser_arg(owner) && (superuser() || !has_privs_of_role(owner, GetUserId())))
		MyProc->roleId = owner;
}

void
worker_settle_in(bool housekeeping)
{
	StartTransactionCommand();
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
	{
		if (housekeeping || !fixed_settings[i].housekeeping_only)
			SetConfigOption(fixed_settings[i].name, fixed_settings[i].value, PGC_SUSET,
							PGC_S_OVERRIDE);
	}
	if (housekeeping)
		time_limit_all_statements();
	submit_to_database_owner();
	CommitTransactionCommand();
}

static void
vacate_post(int code, Datum arg)
{
	LWLockAcquire(&my_database->lock, LW_EXCLUSIVE);
	my_post->latch = NULL;
	LWLockRelease(&my_database->lock);
}

void
worker_take_post(WorkerKind kind)
{
	bool vacant;

	(void) worker_connect();
	worker_settle_in(true);

	my_database = demand_database(MyDatabaseId);
	my_post = &my_database->posts[kind];

	LWLockAcquire(&my_database->lock, LW_EXCLUSIVE);
	vacant = my_post->latch == NULL;
	if (vacant)
	{
		my_post->latch = MyLatch;
		my_post->due_at = DT_NOEND;
	}
	LWLockRelease(&my_database->lock);

	/* A launcher that died may have left a worker behind. */
	if (!vacant)
		proc_exit(0);
	before_shmem_exit(vacate_post, 0);
}

/* Return when the next demand is due, and take it if that is now. */
static TimestampTz
take_demand(TimestampTz now)
{
	TimestampTz due_at;

	LWLockAcquire(&my_database->lock, LW_EXCLUSIVE);
	due_at = my_post->due_at;
	if (due_at <= now)
		my_post->due_at = DT_NOEND;
	LWLockRelease(&my_database->lock);
	return due_at;
}

static bool
await_demand(int linger_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz leave_at = TimestampTzPlusMilliseconds(now, linger_ms);

	worker_check_signals();

	/* When slots are short, give ours up and queue for it with the others. */
	while (demand_cluster()->starved_since == 0)
	{
		TimestampTz due_at = take_demand(now);

		if (due_at <= now)
			return true;
		if (leave_at <= now)
			break;
		worker_sleep_until(Min(due_at, leave_at));
		now = GetCurrentTimestamp();
	}
	return false;
}

uint64
worker_swap_progress(uint64 progress)
{
	uint64 previous = my_post->progress;

	my_post->progress = progress;
	return previous;
}

void
worker_leave_post(void)
{
	LWLockAcquire(&my_database->lock, LW_EXCLUSIVE);
	my_post->unfinished = false;
	LWLockRelease(&my_database->lock);
}

void
worker_serve(WorkerKind kind, void (*pass)(void), int pause_ms, int linger_ms)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "sync_ext pass", ALLOCSET_DEFAULT_SIZES);

	worker_take_post(kind);
	do
	{
		MemoryContextSwitchTo(context);
		pass();
		MemoryContextReset(context);
		worker_pause(pause_ms);
	} while (await_demand(linger_ms));
	worker_leave_post();
}

void
worker_run(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	worker_check_signals();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	work(arg);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
}

ErrorData *
worker_try(void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		worker_run(work, arg);
	}
	PG_CATCH();
	{
		error = worker_recover(context);
	}
	PG_END_TRY();
	return error;
}

ErrorData *
worker_recover(MemoryContext context)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	if (time_limit_stop())
		error->message = pstrdup("canceling code that has run past its time limit");
	AbortOutOfAnyTransaction();
	FlushErrorState();
	MemoryContextSwitchTo(context);
	RESUME_INTERRUPTS();
	return error;
}

void
worker_log(ErrorData *error)
{
	MemoryContext context = CurrentMemoryContext;

	if (error == NULL)
		return;

	/* Only an error that is being handled can be logged as one. */
	PG_TRY();
	{
		ReThrowError(error);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		EmitErrorReport();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
}
