/*-------------------------------------------------------------------------
 *
 * dispatcher.c
 *	  The process that starts runners where there is work for them.
 *
 * It runs as a superuser, so it only counts messages, and never touches one.
 * A demand does not say for which queue, so those found idle are watched, and are
 * passed over until they change.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/invalidation.h"
#include "common/process.h"
#include "common/wakeup.h"
#include "consumer/dispatcher.h"
#include "consumer/seat.h"
#include "consumer/tally.h"
#include "queue/engine/claim.h"
#include "queue/sql/args.h"

/* The pause after each look, in which a burst gathers into one demand. */
#define COALESCE_MS 20
#define LINGER_MS 5000

/* How long we keep our own slot while waiting for a runner to give one up. */
#define PATIENCE (2 * TIME_SLICE)

/* A watch does not see COMMIT PREPARED, so it is trusted only for so long. */
#define LONGEST_WATCH USECS_PER_SEC

typedef enum Outcome
{
	NOTHING_STARTED,
	RUNNER_STARTED,
	NO_SLOT
} Outcome;

/* A queue that has a consumer. */
typedef struct Visit
{
	Oid relid;
	Outcome outcome;

	/* If it had neither a runner nor a ready message */
	WakeupWatch watch;
	TimestampTz idle_until;
	TimestampTz next_due;
} Visit;

static Visit *visits; /* in TopMemoryContext */
static int nvisits;
static bool queues_are_known;

static void
look_again_at(TimestampTz time)
{
	demand_worker(WORKER_DISPATCHER, time);
}

static void
look_again_soon(void)
{
	look_again_at(GetCurrentTimestamp() + RETRY_PAUSE);
}

/*
 * A queue may always have one runner.  More are a luxury, which must leave half of
 * the server's worker slots to others.
 */
static bool
has_room(const Consumer *consumer, const Census *census)
{
	return census->runners == 0 ||
		   (census->runners < consumer->max_concurrency &&
			census->runners_in_cluster < max_worker_processes / 2);
}

static bool
needs_runner(Visit *visit, Queue *queue, const Consumer *consumer)
{
	Census census = seat_census(queue->relid);
	ReadRequest request = {.qty = 1, .vt = QUEUE_DEFAULT};
	Claim claim;

	if (census.abandoned > 0)
		return census.runners < consumer->max_concurrency;
	if (census.idle > 0 || !has_room(consumer, &census))
		return false;

	queue_claim(queue, &request, true, &claim);
	if (claim.count > 0)
		return true;

	look_again_at(claim.next_due);
	visit->next_due = claim.next_due;
	if (census.runners == 0)
		visit->idle_until = Min(claim.next_due, claim.now + LONGEST_WATCH);
	return false;
}

static Outcome
serve(Visit *visit, Queue *queue, const Consumer *consumer)
{
	WorkerTask task = {MyDatabaseId, consumer->roleid, queue->relid};
	Oid function;

	if (!needs_runner(visit, queue, consumer))
		return NOTHING_STARTED;

	/* Nothing tells us that an obstacle has gone, or that a runner never arrived. */
	look_again_soon();
	if (tally_is_holding_off(consumer) || consumer_obstacle(consumer, &function) != NULL)
		return NOTHING_STARTED;

	tally_hold_off(consumer, true);
	if (worker_start("consumer", "consumer_runner_main", &task, NULL))
		return RUNNER_STARTED;
	tally_hold_off(consumer, false);
	return NO_SLOT;
}

static void
make_visit(void *arg)
{
	Visit *visit = arg;
	Queue *queue = queue_open_relid(visit->relid, QUEUE_MISSING_OK | QUEUE_NO_WAIT);
	Consumer *consumer = queue != NULL ? consumer_get(queue, false) : NULL;

	/* Either is locked, or not yet restored. */
	if (consumer == NULL)
		look_again_soon();
	else
		visit->outcome = serve(visit, queue, consumer);

	if (queue != NULL)
		queue_close(queue);
}

/* A queue that is broken must not keep the others from their turn. */
static Outcome
visit_unless_idle(Visit *visit, TimestampTz now)
{
	ErrorData *error;

	if (now < visit->idle_until && !wakeup_has_changed(visit->relid, visit->watch))
	{
		look_again_at(visit->next_due);
		return NOTHING_STARTED;
	}

	*visit = (Visit){visit->relid, NOTHING_STARTED, wakeup_watch(visit->relid)};
	error = worker_try(make_visit, visit);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		worker_log(error);
	if (error != NULL)
		look_again_soon();
	return visit->outcome;
}

static void
forget_queues(Datum arg, Oid relid)
{
	queues_are_known = false;
}

/* Starting the transaction has brought us the invalidations. */
static void
learn_queues(void *arg)
{
	List *relids;

	if (queues_are_known)
		return;
	queues_are_known = true;
	relids = consumer_list_queues();

	if (visits != NULL)
		pfree(visits);
	nvisits = list_length(relids);
	visits = MemoryContextAlloc(TopMemoryContext, nvisits * sizeof(Visit));
	for (int i = 0; i < nvisits; i++)
		visits[i] = (Visit){list_nth_oid(relids, i)};
}

/*
 * Visit each queue once, beginning after the last that got a runner.  Returns false
 * at the first that finds no slot, which is then first in line.
 */
static bool
dispatch(void)
{
	int *next = &demand_database(MyDatabaseId)->next_consumer;
	int first = *next;
	TimestampTz now = GetCurrentTimestamp();

	worker_run(learn_queues, NULL);
	for (int i = 0; i < nvisits; i++)
	{
		int position = (first + i) % nvisits;
		Outcome outcome = visit_unless_idle(&visits[position], now);

		if (outcome == RUNNER_STARTED)
			*next = position + 1;
		else if (outcome == NO_SLOT)
		{
			*next = position;
			return false;
		}
	}
	return true;
}

/* One dispatcher at a time waits for a slot.  The others leave, and so free theirs. */
static void
make_pass(void)
{
	TimestampTz give_up_at = GetCurrentTimestamp() + PATIENCE;

	if (dispatch() || !demand_reserve_slot(give_up_at))
		return;
	do
		worker_pause(COALESCE_MS);
	while (!dispatch() && GetCurrentTimestamp() < give_up_at);
	demand_end_reservation();
}

void
consumer_dispatcher_main(Datum arg)
{
	invalidation_subscribe(forget_queues, (Datum) 0);
	worker_serve(WORKER_DISPATCHER, make_pass, COALESCE_MS, LINGER_MS);
}

static List *
demand_dispatcher(void)
{
	if (consumer_list_queues() != NIL)
		look_again_at(GetCurrentTimestamp());
	return NIL;
}

const Chore consumer_dispatch_chore = {
	.name = "waking consumers",
	.list = demand_dispatcher,
};
