/*-------------------------------------------------------------------------
 *
 * runner.c
 *	  The process that feeds one queue's messages to its handler.
 *
 * It connects as the consumer's role.  A superuser's process that only switched to
 * that role could be switched back, by RESET ROLE or by a deferred trigger.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/process.h"
#include "common/time_limit.h"
#include "common/wakeup.h"
#include "consumer/call.h"
#include "consumer/dispatcher.h"
#include "consumer/tally.h"

#define LINGER (5 * USECS_PER_SEC)

/* What a lease must have left, beyond the timeout, for a failure to be recorded. */
#define LEASE_MARGIN (TIME_LIMIT_GRACE + USECS_PER_SEC)

/* A batch is split rather than grow beyond this. */
#define MAX_CALL_BYTES (64 * 1024 * 1024)

typedef struct Runner
{
	Oid queue_relid;
	Oid consumer_relid;
	Seat *seat;
	MemoryContext claim_context;
	List *deliveries;

	TimestampTz leave_at;   /* unless a message comes */
	TimestampTz window_end; /* 0 while no message waits */

	/* Good for one transaction */
	Call call;
} Runner;

static Runner runner;

static void
end_transaction(void)
{
	if (runner.call.queue != NULL)
		queue_close(runner.call.queue);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(runner.claim_context);
}

/*
 * Lock the queue and the consumer too, either of which may be gone.  Take now the lock
 * that the acks will need, or mq.configure() could come between and deadlock with us.
 */
static Call *
begin_transaction(void)
{
	Call *call = &runner.call;

	worker_check_signals();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	LockRelationOid(runner.queue_relid, RowExclusiveLock);
	PushActiveSnapshot(GetTransactionSnapshot());

	*call = (Call){queue_open_relid(runner.queue_relid, QUEUE_MISSING_OK)};
	if (call->queue != NULL)
		call->consumer = consumer_get(call->queue, true);
	return call;
}

/* Is the consumer the one that we began with, and fit to run? */
static bool
may_run(Call *call)
{
	if (call->consumer == NULL || call->consumer->relid != runner.consumer_relid ||
		call->consumer->roleid != GetSessionUserId() ||
		consumer_obstacle(call->consumer, &call->function) != NULL)
		return false;

	/* From here on, the role's policies apply. */
	queue_close(call->queue);
	call->queue = queue_open_relid(runner.queue_relid, QUEUE_CONSUME);
	return true;
}

/* Return the claim's messages from the first unsettled one up to "end". */
static void
return_messages(int end, const char *error)
{
	Seat *seat = runner.seat;
	Call *call = begin_transaction();

	if (error != NULL && call->consumer != NULL)
		tally_failure(call->consumer, error);
	for (int i = seat->first; i < end && call->queue != NULL; i++)
		call_return_message(call->queue, (Receipt){seat_ids(seat)[i], seat->lease},
							error);
	end_transaction();
	seat->first = seat->end = end;
}

static void
give_up_claim(void)
{
	if (runner.seat->first < runner.seat->count)
		return_messages(runner.seat->count, NULL);
	seat_clear(runner.seat);
}

/* Fail the call in progress, with that reason unless it ran out of time. */
static void
fail_call(const char *reason)
{
	return_messages(runner.seat->end,
					runner.seat->timed_out ? "the handler timed out" : reason);
}

static Size
value_size(const struct varlena *value)
{
	return value == NULL ? 0 : toast_raw_datum_size(PointerGetDatum(value));
}

static bool
is_external(const struct varlena *value)
{
	return value != NULL && VARATT_IS_EXTERNAL(value);
}

/*
 * Choose the next call's messages.  One that has been delivered before goes
 * alone, so that a poison message cannot take its batch with it a second time.
 */
static int
gather_messages(Call *call)
{
	Seat *seat = runner.seat;
	Size bytes = 0;
	int end = seat->first;

	while (end < seat->count && bytes < MAX_CALL_BYTES)
	{
		Delivery *delivery = list_nth(runner.deliveries, end);
		bool alone = !call->consumer->takes_batch || delivery->read_ct > 1;

		if (alone && call->deliveries != NIL)
			break;
		end++;

		/* An earlier call may have returned it, and a TOAST pointer does not keep. */
		if (seat->first > 0 || is_external(delivery->message) ||
			is_external(delivery->headers) || is_external(delivery->group_id))
			delivery = call_refresh(call->queue, delivery->receipt);
		if (delivery == NULL)
			continue;

		call->deliveries = lappend(call->deliveries, delivery);
		bytes += value_size(delivery->message) + value_size(delivery->headers);
		if (alone)
			break;
	}
	return end;
}

static bool
lease_outlasts(int64 timeout)
{
	return GetCurrentTimestamp() + timeout + LEASE_MARGIN <= runner.seat->lease_end;
}

/* Returns false if no more calls should be made on this claim. */
static bool
make_call(void)
{
	Seat *seat = runner.seat;
	Call *call = begin_transaction();
	bool go =
		may_run(call) && (seat->first == 0 || lease_outlasts(call->consumer->timeout));

	if (go)
	{
		seat->timed_out = false;
		seat->end = gather_messages(call);
		pgstat_report_activity(STATE_RUNNING, consumer_handler_name(call->consumer));
		if (call->deliveries != NIL)
			call_handler(call);
	}
	end_transaction();
	seat->first = seat->end;
	return go;
}

/* If the step fails, roll back, log the error and return its message. */
static char *
attempt(bool (*step)(void), bool *result)
{
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		*result = step();
	}
	PG_CATCH();
	{
		error = worker_recover(runner.claim_context);
	}
	PG_END_TRY();
	worker_log(error);
	return error == NULL ? NULL : error->message;
}

static void
work_through_claim(void)
{
	Seat *seat = runner.seat;
	bool go = true;

	while (go && seat->first < seat->count)
	{
		char *error = attempt(make_call, &go);

		/* If no call was made, or a message was taken from it, all go back for free. */
		if (error != NULL && (seat->end == seat->first || runner.call.blameless))
			break;
		if (error != NULL)
			fail_call(error);
	}
	give_up_claim();
}

/*
 * While the window is open, messages are only counted.  So they stay free for
 * others, and their visibility timeout has not begun.
 */
static bool
window_is_open(const Call *call, const ReadRequest *request, Claim *claim)
{
	if (call->consumer->batch_window == 0)
		return false;

	queue_claim(call->queue, request, true, claim);
	if (runner.window_end == 0)
		runner.window_end = claim->now + call->consumer->batch_window;

	/* A count tidies nothing, so even with no message there is a claim. */
	if (claim->count == 0 || claim->count == claim->most ||
		claim->now >= runner.window_end)
		runner.window_end = 0;
	return runner.window_end != 0;
}

/* Claim what there is.  Returns when to look again if that is nothing. */
static TimestampTz
look(const Call *call)
{
	const Consumer *consumer = call->consumer;
	ReadRequest request = {.qty = consumer->batch_size,
						   .vt = Max(call->queue->settings->visibility_timeout,
									 consumer->timeout + 2 * LEASE_MARGIN)};
	MemoryContext old_context = MemoryContextSwitchTo(runner.claim_context);
	Claim claim;

	if (!window_is_open(call, &request, &claim))
		queue_claim(call->queue, &request, false, &claim);
	MemoryContextSwitchTo(old_context);

	runner.deliveries = claim.deliveries;
	if (claim.deliveries != NIL)
		seat_hold(runner.seat, claim.deliveries);
	return Min(claim.next_due,
			   runner.window_end != 0 ? runner.window_end : runner.leave_at);
}

static bool
slots_are_short(void)
{
	return demand_cluster()->starved_since != 0;
}

/* Claim and work, or else sleep a while.  Returns false when it is time to leave. */
static bool
take_turn(void)
{
	TimestampTz wake_at;
	Call *call;

	MemoryContextReset(runner.claim_context);
	runner.deliveries = NIL;

	/* Listen first, so that nothing falls between the look and the sleep. */
	wakeup_listen(&runner.queue_relid, 1);
	call = begin_transaction();
	if (!may_run(call))
	{
		end_transaction();
		return false;
	}
	wake_at = look(call);
	end_transaction();

	if (runner.deliveries != NIL)
	{
		wakeup_unlisten();
		work_through_claim();
		pgstat_report_stat(false);
		runner.leave_at = GetCurrentTimestamp() + LINGER;
		return !slots_are_short() ||
			   GetCurrentTimestamp() < MyStartTimestamp + TIME_SLICE;
	}
	if (runner.window_end == 0 &&
		(slots_are_short() || GetCurrentTimestamp() >= runner.leave_at))
		return false;

	pgstat_report_activity(STATE_IDLE, NULL);
	pgstat_report_stat(true);
	(void) wakeup_sleep(wake_at);
	return true;
}

static bool
take_seat(void)
{
	Call *call = begin_transaction();

	if (call->consumer != NULL)
		runner.consumer_relid = call->consumer->relid;
	if (may_run(call))
		runner.seat = seat_take(runner.queue_relid, call->consumer->max_concurrency);

	/* Let the dispatcher start another runner, should it want one. */
	if (runner.seat != NULL)
		tally_hold_off(call->consumer, false);
	end_transaction();
	return runner.seat != NULL;
}

static bool
run(void)
{
	if (!take_seat())
		return false;
	call_set_up(runner.seat);

	if (runner.seat->first < runner.seat->end)
		fail_call("the handler's process was terminated");
	give_up_claim();

	runner.leave_at = GetCurrentTimestamp() + LINGER;
	while (take_turn())
		;
	return true;
}

/* An error outside any call would only come again, so ask for a pause. */
static void
report_breakdown(const char *error)
{
	Call *call = begin_transaction();

	if (call->consumer != NULL)
	{
		tally_failure(call->consumer, error);
		tally_hold_off(call->consumer, true);
	}
	end_transaction();
}

void
consumer_runner_main(Datum arg)
{
	char *error;
	bool ran;

	runner.queue_relid = worker_connect().relid;
	worker_settle_in(false);
	runner.claim_context =
		AllocSetContextCreate(TopMemoryContext, "sync_ext claim", ALLOCSET_DEFAULT_SIZES);

	if ((error = attempt(run, &ran)) != NULL)
		report_breakdown(error);
}
