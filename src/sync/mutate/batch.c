/*-------------------------------------------------------------------------
 *
 * batch.c
 *	  Running steps in order, so that each fails alone.
 *
 * A subtransaction for each step would overflow every snapshot in the cluster.  So we
 * run all that are left in one.  If one fails, we run those before it again, and then
 * meet it as the first of a run.
 *
 * Deferred constraints are checked after the last step.  Left to the commit, one
 * violation would fail the whole batch on every retry.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/attempt.h"
#include "sync/mutate/batch.h"
#include "sync/mutate/deferred.h"

/* How many broken constraints we take one by one, before we take them all. */
#define MAX_SINGLED_OUT 3

/* Backwards and forwards in turn: one pass settles a chain that runs its way. */
#define MAX_RETRIALS 10

typedef struct Runner
{
	const Batch *batch;
	List *constraints;  /* the deferrable ones */
	List *broken;       /* those of them that the steps are known to break */
	ErrorData **errors; /* by step: why it is rejected untried; or NULL */
	ErrorData **suspects;
	int next;
	int end;
} Runner;

/* These are for attempt_call(), which rolls back those that return false. */

static bool
check_constraints(void *runner)
{
	sync_deferred_check(((Runner *) runner)->constraints);
	return false;
}

static bool
run_range(void *arg)
{
	Runner *runner = arg;
	const Batch *batch = runner->batch;

	for (; runner->next < runner->end; runner->next++)
	{
		CHECK_FOR_INTERRUPTS();
		if (runner->errors[runner->next] != NULL)
			batch->reject(batch->arg, runner->next, runner->errors[runner->next]);
		else
			batch->apply(batch->arg, runner->next);
	}
	return true;
}

static void
run_all(Runner *runner)
{
	const Batch *batch = runner->batch;

	runner->next = 0;
	runner->end = batch->count;
	while (runner->next < batch->count)
	{
		int first = runner->next;
		const ErrorData *error = attempt_call(run_range, runner);

		runner->end = batch->count;
		if (error != NULL && runner->next == first)
			batch->reject(batch->arg, runner->next++, error);
		else if (error != NULL)
		{
			runner->end = runner->next;
			runner->next = first;
		}
	}
}

static bool
run_and_check(void *runner)
{
	ErrorData *error;

	run_all(runner);
	if ((error = attempt_call(check_constraints, runner)) != NULL)
		ReThrowError(error);
	return true;
}

static bool
run_step(void *arg)
{
	const Runner *runner = arg;

	runner->batch->apply(runner->batch->arg, runner->next);
	return true;
}

/*
 * The suspects are the steps that fail when the broken constraints are not deferred.
 * One may only have come too early, as a child before its parent: the culprits are
 * those that still fail after all the others.
 */
static bool
find_culprits(void *arg)
{
	Runner *runner = arg;
	int count = runner->batch->count;
	bool progress = true;

	sync_deferred_check(runner->broken);
	for (runner->next = 0; runner->next < count; runner->next++)
		runner->errors[runner->next] = runner->suspects[runner->next] =
			attempt_call(run_step, runner);

	for (int retrial = 0; retrial < MAX_RETRIALS && progress; retrial++)
	{
		progress = false;
		for (int i = 0; i < count; i++)
		{
			runner->next = retrial % 2 == 0 ? count - 1 - i : i;
			if (runner->errors[runner->next] != NULL &&
				attempt_call(run_step, runner) == NULL)
			{
				runner->errors[runner->next] = NULL;
				progress = true;
			}
		}
	}
	return false;
}

void
sync_batch_run(const Batch *batch)
{
	Runner runner = {.batch = batch,
					 .constraints = sync_deferred_list(batch->relids),
					 .errors = palloc0(batch->count * sizeof(ErrorData *))};
	ErrorData *error;

	/* What the caller has left to be put right later is not ours to judge. */
	if (runner.constraints == NIL || attempt_call(check_constraints, &runner) != NULL)
	{
		run_all(&runner);
		return;
	}

	/* The others stay deferred, so that steps which hold only together still do. */
	runner.suspects = palloc0(batch->count * sizeof(ErrorData *));
	for (int round = 0; (error = attempt_call(run_and_check, &runner)) != NULL; round++)
	{
		RangeVar *broken = sync_deferred_named(runner.constraints, error);

		if (runner.broken == runner.constraints)
		{
			/* They held only in another order.  With no suspect they held in this. */
			runner.errors = runner.suspects;
			(void) run_and_check(&runner);
			return;
		}
		runner.broken = broken != NULL && round < MAX_SINGLED_OUT
							? list_append_unique_ptr(runner.broken, broken)
							: runner.constraints;
		if ((error = attempt_call(find_culprits, &runner)) != NULL)
			ReThrowError(error);
	}
}
