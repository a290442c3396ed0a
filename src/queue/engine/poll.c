/*-------------------------------------------------------------------------
 *
 * poll.c
 *	  Reading, with a long poll and a batch window.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "common/wakeup.h"
#include "queue/engine/poll.h"

typedef struct Poll
{
	const char *name;
	int flags;
	ReadRequest request;
	QueueClaimer claimer;
	TimestampTz deadline; /* for the first message */
	Oid listening_to;
	MemoryContext context; /* of the last look */
	Claim claim;           /* its outcome */
} Poll;

/*
 * A look that may be followed by sleep gives up where it would have to bury a message
 * or end a lease.  If there is something to be had behind those, we look again, for
 * the last time; if not, they are left to the worker or to the poll's last look.
 */
static void
claim_without_idle_writes(Poll *poll, Queue *queue, bool only_count)
{
	poll->claimer(queue, &poll->request, only_count, &poll->claim);
	if (!poll->claim.untidy)
		return;

	poll->claimer(queue, &poll->request, true, &poll->claim);
	if (poll->claim.count == 0)
		return;

	poll->deadline = DT_NOBEGIN;
	poll->request.will_wait = false;
	poll->claimer(queue, &poll->request, false, &poll->claim);
}

/* Returns how many messages were taken, or could be. */
static int
look(Poll *poll, bool only_count)
{
	MemoryContext caller_context;
	Queue *queue;

	MemoryContextReset(poll->context);
	caller_context = MemoryContextSwitchTo(poll->context);

	queue = queue_open(poll->name, poll->flags);
	if (poll->listening_to != queue->relid)
	{
		poll->listening_to = queue->relid;
		wakeup_listen(&poll->listening_to, 1);
	}
	poll->request.will_wait = GetCurrentTimestamp() < poll->deadline;
	claim_without_idle_writes(poll, queue, only_count);
	queue_close(queue);

	MemoryContextSwitchTo(caller_context);
	return poll->claim.count;
}

/* Sleep until it is worth looking again.  Returns false at the deadline. */
static bool
pause_until(const Poll *poll, TimestampTz deadline)
{
	if (GetCurrentTimestamp() >= deadline)
		return false;
	wakeup_sleep(Min(deadline, poll->claim.next_due));
	return true;
}

/*
 * Messages are only counted until the window closes.  So they stay free for other
 * readers meanwhile, and their visibility timeout starts when we return.
 */
static int
look_after_window(Poll *poll, int64 window)
{
	int count = look(poll, true);
	TimestampTz deadline = GetCurrentTimestamp() + window;
	bool opened = count > 0;

	while (opened && count < poll->claim.most && pause_until(poll, deadline))
		count = look(poll, true);

	/* A count tidies nothing, so a look that is known to be the last is a real one. */
	return opened || !poll->request.will_wait ? look(poll, false) : 0;
}

List *
queue_read(const char *name, int flags, const ReadRequest *request, QueueClaimer claimer,
		   int64 wait, int64 window)
{
	Poll poll = {name, flags, *request, claimer};

	if (wait > 0 || window > 0)
	{
		if (!request->wait_at_any_isolation)
			visibility_check_can_wait();
		poll.deadline = GetCurrentTimestamp() + wait;
	}

	/* A busy queue needs none of the machinery. */
	if (window == 0)
	{
		Queue *queue = queue_open(name, flags);

		poll.request.will_wait = wait > 0;
		claim_without_idle_writes(&poll, queue, false);
		queue_close(queue);
		if (poll.claim.count > 0 || !poll.request.will_wait)
			return poll.claim.deliveries;
	}

	poll.context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext poll",
										 ALLOCSET_DEFAULT_SIZES);
	while ((window > 0 ? look_after_window(&poll, window) : look(&poll, false)) == 0 &&
		   pause_until(&poll, poll.deadline))
		;
	wakeup_unlisten();
	return poll.claim.deliveries;
}
