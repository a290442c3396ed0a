/*-------------------------------------------------------------------------
 *
 * time_limit.c
 *	  Limiting how long a worker runs code that a user controls.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "common/time_limit.h"

#define STATEMENT_LIMIT (5 * USECS_PER_SEC)

static TimeoutId cancel_timer;
static TimeoutId kill_timer;
static volatile sig_atomic_t *volatile running; /* the flag of the limit, if any */
static bool limits_statements;

static void
cancel(void)
{
	*running = true;
	StatementCancelHandler(SIGINT);
}

static void
terminate(void)
{
	die(SIGTERM);
}

void
time_limit_start(int64 duration, volatile sig_atomic_t *expired)
{
	static bool registered;
	TimestampTz end = GetCurrentTimestamp() + duration;

	if (!registered)
	{
		cancel_timer = RegisterTimeout(USER_TIMEOUT, cancel);
		kill_timer = RegisterTimeout(USER_TIMEOUT, terminate);
		registered = true;
	}

	*expired = false;
	running = expired;
	enable_timeout_at(cancel_timer, end);
	enable_timeout_at(kill_timer, end + TIME_LIMIT_GRACE);
}

bool
time_limit_stop(void)
{
	bool expired;

	if (running == NULL)
		return false;

	disable_timeout(cancel_timer, false);
	disable_timeout(kill_timer, false);
	QueryCancelPending = false;
	expired = *running;
	running = NULL;
	return expired;
}

void
time_limit_all_statements(void)
{
	limits_statements = true;
}

bool
time_limit_start_statement(void)
{
	static volatile sig_atomic_t expired;

	if (!limits_statements || running != NULL)
		return false;
	time_limit_start(STATEMENT_LIMIT, &expired);
	return true;
}
