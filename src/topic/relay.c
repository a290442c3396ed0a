/*-------------------------------------------------------------------------
 *
 * relay.c
 *	  The worker that moves backlogs into their queues.
 *
 * It is a process apart from the chores, because it runs the queues' triggers, as
 * their owners, and because no purge should delay a change.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/process.h"
#include "common/role.h"
#include "common/time_limit.h"
#include "queue/engine/store.h"
#include "topic/backlog.h"
#include "topic/relay.h"

/* The pause after each pass, in which a burst gathers into one demand. */
#define COALESCE_MS 5
#define LINGER_MS 10000

/* One queue is served for so long at a time. */
#define TURN_MS 100

#define LOCKED_RETRY_MS 100
#define FAILED_RETRY_MS 2000

typedef struct Turn
{
	Oid queue;
	TimestampTz end;
	NewMessage *message;
	const char *error;
} Turn;

/* The OIDs of the queues that have failed, and are not tried again until then. */
static List *failed;
static TimestampTz failed_until;

static void
look_again_in(int milliseconds)
{
	demand_worker(WORKER_RELAY,
				  TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds));
}

/* Store the message or, given an error, a dead letter of it. */
static bool
store(void *arg)
{
	Turn *turn = arg;
	Queue *queue = queue_open_relid(turn->queue, QUEUE_MISSING_OK);
	SavedRole saved;

	if (queue == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("table \"%s\" is no longer a queue", get_rel_name(turn->queue))));

	/* The owner's code expects its policies to apply, and not to be errors. */
	role_enter(queue->rel->rd_rel->relowner, &saved);
	(void) set_config_option("row_security", "on", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	if (turn->error != NULL)
		queue_send_dead(queue, turn->message, turn->error);
	else
	{
		turn->message->id = queue_next_id(queue);
		queue_store(queue, turn->message, 1, queue->settings->default_delay);
	}
	queue_close(queue);
	role_leave(&saved);
	return true;
}

/* A message that the queue refuses must not hold back the rest, unless all would be. */
static bool
deliver(NewMessage *message, void *arg)
{
	Turn *turn = arg;
	ErrorData *error;

	turn->message = message;
	turn->error = NULL;
	if ((error = attempt_call(store, turn)) != NULL)
	{
		if (error->sqlerrcode == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			ReThrowError(error);
		(void) time_limit_stop();
		turn->error = error->message;
		store(turn);
	}
	return GetCurrentTimestamp() < turn->end;
}

static bool
discard(NewMessage *message, void *arg)
{
	return GetCurrentTimestamp() < ((Turn *) arg)->end;
}

static void
take_turn(void *arg)
{
	Turn *turn = arg;
	BacklogTaker taker;

	if (!ConditionalLockRelationOid(turn->queue, RowExclusiveLock))
	{
		look_again_in(LOCKED_RETRY_MS);
		return;
	}

	/* A dropped queue takes its backlog along, as it does its messages. */
	taker = get_rel_name(turn->queue) != NULL ? deliver : discard;
	turn->end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TURN_MS);
	if (!topic_backlog_take(turn->queue, taker, turn))
		look_again_in(0);
}

static void
record_error(void *arg)
{
	const Turn *turn = arg;

	if (topic_backlog_set_error(turn->queue, turn->error))
		ereport(LOG, (errmsg("could not deliver changes to %s: %s",
							 DatumGetCString(DirectFunctionCall1(
								 regclassout, ObjectIdGetDatum(turn->queue))),
							 turn->error)));
}

static void
set_aside(Oid queue, const char *error)
{
	Turn turn = {queue, .error = error};
	MemoryContext old_context;

	worker_log(worker_try(record_error, &turn));

	old_context = MemoryContextSwitchTo(TopMemoryContext);
	failed = lappend_oid(failed, queue);
	MemoryContextSwitchTo(old_context);
	failed_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FAILED_RETRY_MS);
}

static void
serve(Oid queue)
{
	Turn turn = {queue};
	ErrorData *error;

	(void) worker_swap_progress(queue);
	error = worker_try(take_turn, &turn);
	(void) worker_swap_progress(InvalidOid);

	if (error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		look_again_in(LOCKED_RETRY_MS);
	else if (error != NULL)
		set_aside(queue, error->message);
}

/* The backlog of a replicated queue is the publisher's to deliver. */
static List *
list_queues(void)
{
	List *backlogs = topic_backlog_list();
	List *queues = NIL;
	ListCell *cell;

	foreach(cell, backlogs)
	{
		Oid queue = ((Backlog *) lfirst(cell))->queue;

		if (!queue_is_replicated(queue))
			queues = lappend_oid(queues, queue);
	}
	return queues;
}

static void
learn_queues(void *arg)
{
	List *found = list_queues();

	MemoryContextSwitchTo(TopMemoryContext);
	*(List **) arg = list_copy(found);
}

static void
make_pass(void)
{
	Oid fatal = (Oid) worker_swap_progress(InvalidOid);
	List *queues;
	ListCell *cell;

	worker_run(learn_queues, &queues);
	if (failed_until <= GetCurrentTimestamp())
	{
		list_free(failed);
		failed = NIL;
	}

	/* If the last relay died, go on from where it did. */
	if (OidIsValid(fatal))
		set_aside(fatal, "the worker was terminated");
	foreach(cell, queues)
	{
		if (lfirst_oid(cell) > fatal && !list_member_oid(failed, lfirst_oid(cell)))
			serve(lfirst_oid(cell));
	}
	list_free(queues);

	if (failed != NIL)
		demand_worker(WORKER_RELAY, failed_until);
}

void
topic_relay_main(Datum arg)
{
	worker_serve(WORKER_RELAY, make_pass, COALESCE_MS, LINGER_MS);
}

/* Nothing else tells of a backlog after a restart, or after COMMIT PREPARED. */
static List *
tend_backlog(void)
{
	topic_backlog_lift_security();
	if (list_queues() != NIL)
		look_again_in(0);
	return NIL;
}

const Chore topic_relay_chore = {
	.name = "relaying changes",
	.list = tend_backlog,
};
