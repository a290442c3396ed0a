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
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/process.h"
#include "common/role.h"
#include "queue/store.h"
#include "topic/backlog.h"
#include "topic/relay.h"

/* The pause after each pass, in which a burst gathers into one demand. */
#define COALESCE_MS 5
#define LINGER_MS 10000

/* A queue's turn ends after this long, and fails if one message takes the second. */
#define TURN_MS 100
#define MESSAGE_TIMEOUT_MS 5000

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
	enable_timeout_after(STATEMENT_TIMEOUT, MESSAGE_TIMEOUT_MS);
	if ((error = attempt_call(store, turn)) != NULL)
	{
		if (error->sqlerrcode == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			ReThrowError(error);
		turn->error = error->message;
		store(turn);
	}
	disable_timeout(STATEMENT_TIMEOUT, false);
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
		ereport(LOG, (errmsg("could not deliver changes to \"%s\": %s",
							 get_rel_name(turn->queue), turn->error)));
}

static void
serve(Oid queue)
{
	Turn turn = {queue};
	ErrorData *error = worker_try(take_turn, &turn);
	MemoryContext old_context;

	disable_timeout(STATEMENT_TIMEOUT, false);
	if (error == NULL)
		return;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
	{
		look_again_in(LOCKED_RETRY_MS);
		return;
	}

	turn.error = error->message;
	worker_log(worker_try(record_error, &turn));

	old_context = MemoryContextSwitchTo(TopMemoryContext);
	failed = lappend_oid(failed, queue);
	MemoryContextSwitchTo(old_context);
	failed_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FAILED_RETRY_MS);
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
make_pass(void)
{
	List *queues = worker_list(list_queues);
	ListCell *cell;

	if (failed_until <= GetCurrentTimestamp())
	{
		list_free(failed);
		failed = NIL;
	}
	foreach(cell, queues)
	{
		if (!list_member_oid(failed, lfirst_oid(cell)))
			serve(lfirst_oid(cell));
	}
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
demand_relay(void)
{
	if (list_queues() != NIL)
		look_again_in(0);
	return NIL;
}

const Chore topic_relay_chore = {
	.name = "relaying changes",
	.list = demand_relay,
};
