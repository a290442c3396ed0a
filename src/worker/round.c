/*-------------------------------------------------------------------------
 *
 * round.c
 *	  One round of the chores in a database, and what went wrong in it.
 *
 * Every relation gets a step.  Those with more to do then take further steps in
 * turn, until they are done or the round's time is up.
 *
 * A user's trigger can end the process.  The next then goes on after that step, so
 * that the relations behind it are still served.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/guc.h"
#include "common/notify.h"
#include "common/process.h"
#include "common/shared.h"
#include "consumer/dispatcher.h"
#include "queue/admin/maintenance.h"
#include "sync/admin/purge.h"
#include "topic/relay.h"
#include "worker/round.h"

PGDLLEXPORT void worker_chores_main(Datum arg);

/* After this long, a round ends so that other databases get their turn. */
#define ROUND_MS 5000

/* Bounds the shared memory that a database's failures take. */
#define MAX_FAILURES 100

/* The catalog caches never shrink by themselves, and a queue takes 50 kB of them. */
#define CALLS_PER_CACHE_RESET 200

static const Chore *const chores[] = {
	&notify_prepared_chore,   &consumer_dispatch_chore, &topic_relay_chore,
	&queue_maintenance_chore, &sync_purge_chore,        &sync_marks_chore,
	&shared_reclaim_chore,
};

/* A call of a chore: a step on a relation or, with none, its listing. */
typedef struct Call
{
	int chore; /* its place in chores[] */
	Oid relid;
	List *next; /* the OIDs of the relations that it found to need a step */
} Call;

/* These live in TopMemoryContext, as the process ends with its round. */
static List *old_failures;
static List *new_failures;

static int calls_made;

List *
round_failures(void)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	const ChoreFailure *stored;
	List *failures = NIL;

	LWLockAcquire(&database->lock, LW_SHARED);
	stored = dsa_get_address(shared_heap(), database->failures);
	for (int i = 0; i < database->nfailures; i++)
	{
		ChoreFailure *copy = palloc(sizeof(ChoreFailure));

		*copy = stored[i];
		failures = lappend(failures, copy);
	}
	LWLockRelease(&database->lock);
	return failures;
}

void
round_set_failures(Oid dboid, const List *failures)
{
	DatabaseDemand *database = demand_database(dboid);
	int count = Min(list_length(failures), MAX_FAILURES);
	dsa_pointer pointer = InvalidDsaPointer;
	ChoreFailure *stored;

	if (count > 0)
		pointer = dsa_allocate(shared_heap(), count * sizeof(ChoreFailure));
	stored = dsa_get_address(shared_heap(), pointer);
	for (int i = 0; i < count; i++)
		stored[i] = *(const ChoreFailure *) list_nth(failures, i);

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(database->failures))
		dsa_free(shared_heap(), database->failures);
	database->failures = pointer;
	database->nfailures = count;
	LWLockRelease(&database->lock);
}

static bool
failed_before(const ChoreFailure *failure)
{
	ListCell *cell;

	foreach(cell, old_failures)
	{
		if (memcmp(lfirst(cell), failure, sizeof(ChoreFailure)) == 0)
			return true;
	}
	return false;
}

/* Keep a failure for the health view.  Returns whether it is new. */
static bool
add_failure(const Call *call, const char *message)
{
	ChoreFailure *failure = palloc0(sizeof(ChoreFailure));

	failure->relid = call->relid;
	strlcpy(failure->chore, chores[call->chore]->name, sizeof(failure->chore));
	memcpy(failure->message, message,
		   pg_mbcliplen(message, (int) strlen(message), sizeof(failure->message) - 1));
	new_failures = lappend(new_failures, failure);
	return !failed_before(failure);
}

static void
describe_call(void *arg)
{
	const Call *call = arg;

	errcontext("sync_ext chore \"%s\", relation %u in database %u",
			   chores[call->chore]->name, call->relid, MyDatabaseId);
}

static List *
add_call(List *calls, int chore, Oid relid)
{
	Call *call = palloc(sizeof(Call));

	*call = (Call){chore, relid};
	return lappend(calls, call);
}

static void
make_call(void *arg)
{
	Call *call = arg;
	List *next;

	if (++calls_made % CALLS_PER_CACHE_RESET == 0)
		InvalidateSystemCaches();
	pgstat_report_activity(STATE_RUNNING, chores[call->chore]->name);

	if (OidIsValid(call->relid))
		next = chores[call->chore]->step(call->relid) ? list_make1_oid(call->relid) : NIL;
	else
		next = chores[call->chore]->list();

	MemoryContextSwitchTo(TopMemoryContext);
	call->next = list_copy(next);
}

/* Rises in the order in which calls are made. */
static uint64
position_of(const Call *call)
{
	return (uint64) call->chore << 32 | call->relid;
}

/* Make each call, whatever becomes of the others, and return those that follow. */
static List *
make_calls(List *calls)
{
	List *next = NIL;
	ListCell *cell;

	foreach(cell, calls)
	{
		Call *call = lfirst(cell);
		ErrorContextCallback context = {error_context_stack, describe_call, call};
		ErrorData *error;

		error_context_stack = &context;
		(void) worker_swap_progress(position_of(call));
		error = worker_try(make_call, call);
		(void) worker_swap_progress(0);
		error_context_stack = context.previous;

		/* That someone else is using the relation is no fault. */
		if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
			add_failure(call, error->message))
			worker_log(error);
		for (int i = 0; error == NULL && i < list_length(call->next); i++)
			next = add_call(next, call->chore, list_nth_oid(call->next, i));
		list_free(call->next);
	}
	list_free_deep(calls);
	return next;
}

/* Leave out the steps up to the one at which the last process died. */
static List *
resume_after(List *calls, uint64 died_at)
{
	List *left = NIL;
	ListCell *cell;

	foreach(cell, calls)
	{
		Call *call = lfirst(cell);

		if (position_of(call) == died_at)
			(void) add_failure(call, "the worker was terminated");
		else if (position_of(call) > died_at)
			left = lappend(left, call);
	}
	return left;
}

/* Returns true if work is left over. */
static bool
run_chores(void)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ROUND_MS);
	uint64 died_at = worker_swap_progress(0);
	List *calls = NIL;

	for (int i = 0; i < lengthof(chores); i++)
		calls = add_call(calls, i, InvalidOid);
	calls = make_calls(calls);
	if (died_at != 0)
		calls = resume_after(calls, died_at);

	do
		calls = make_calls(calls);
	while (calls != NIL && GetCurrentTimestamp() < end);
	return calls != NIL;
}

static bool
extension_is_installed(void)
{
	bool installed;

	StartTransactionCommand();
	installed = OidIsValid(get_extension_oid("sync_ext", true));
	CommitTransactionCommand();
	return installed;
}

void
worker_chores_main(Datum arg)
{
	DatabaseDemand *database;
	bool installed;

	worker_take_post(WORKER_CHORES);
	installed = extension_is_installed();

	MemoryContextSwitchTo(TopMemoryContext);
	old_failures = round_failures();
	if (installed && run_chores() && sync_ext_purge_interval > 0)
		demand_worker(WORKER_CHORES, GetCurrentTimestamp());
	round_set_failures(MyDatabaseId, new_failures);
	elog(DEBUG1, "the round in database %u made %d calls", MyDatabaseId, calls_made);

	database = demand_database(MyDatabaseId);
	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	database->last_round_at = GetCurrentTimestamp();
	database->absences = installed ? 0 : database->absences + 1;
	LWLockRelease(&database->lock);

	worker_leave_post();
}
