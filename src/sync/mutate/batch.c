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

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_namespace.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/attempt.h"
#include "common/compat.h"
#include "sync/mutate/batch.h"

/* How long a chain of steps may be, in which each waits for a later one. */
#define MAX_RETRIALS 10

typedef struct Runner
{
	const Batch *batch;
	List *constraints;  /* of RangeVar: the deferrable ones */
	ErrorData **errors; /* by step: why it is rejected untried; or NULL */
	ErrorData **suspects;
	int next;
	int end;
} Runner;

static List *
add_if_deferrable(List *names, Oid constraint)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return names;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (!form->condeferrable || object_aclcheck(NamespaceRelationId, form->connamespace,
												GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		return names;
	return list_append_unique(names, makeRangeVar(get_namespace_name(form->connamespace),
												  NameStr(form->conname), -1));
}

/*
 * SET CONSTRAINTS ALL would also fire what the caller has queued elsewhere, and
 * under a SECURITY DEFINER function it would do so with that function's rights.
 */
static List *
deferrable_constraints(const List *relids)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Relation rel = table_open(lfirst_oid(cell), NoLock);
		ListCell *index;

		for (int i = 0; i < rel->trigdesc->numtriggers; i++)
		{
			if (rel->trigdesc->triggers[i].tgdeferrable)
				names = add_if_deferrable(names, rel->trigdesc->triggers[i].tgconstraint);
		}

		/* A partitioned table's unique constraints have triggers only in its leaves. */
		if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		{
			foreach(index, RelationGetIndexList(rel))
				names = add_if_deferrable(names, get_index_constraint(lfirst_oid(index)));
		}
		table_close(rel, NoLock);
	}
	return names;
}

/* These are for attempt_call(), which rolls back those that return false. */

static bool
check_constraints(void *arg)
{
	ConstraintsSetStmt *statement = makeNode(ConstraintsSetStmt);

	statement->constraints = ((Runner *) arg)->constraints;
	AfterTriggerSetState(statement);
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
 * The suspects are the steps that fail when no constraint is deferred.  One may
 * only have come too early, as a child before its parent: the culprits are those
 * that still fail after all the others.
 */
static bool
find_culprits(void *arg)
{
	Runner *runner = arg;
	int count = runner->batch->count;
	bool progress = true;

	(void) check_constraints(runner);
	for (runner->next = 0; runner->next < count; runner->next++)
		runner->errors[runner->next] = runner->suspects[runner->next] =
			attempt_call(run_step, runner);

	for (int retrial = 0; retrial < MAX_RETRIALS && progress; retrial++)
	{
		progress = false;
		for (runner->next = 0; runner->next < count; runner->next++)
		{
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
					 .constraints = deferrable_constraints(batch->relids),
					 .errors = palloc0(batch->count * sizeof(ErrorData *))};
	ErrorData *error;

	/* What the caller has left to be put right later is not ours to judge. */
	if (runner.constraints == NIL || attempt_call(check_constraints, &runner) != NULL)
	{
		run_all(&runner);
		return;
	}
	if (attempt_call(run_and_check, &runner) == NULL)
		return;

	runner.suspects = palloc0(batch->count * sizeof(ErrorData *));
	if ((error = attempt_call(find_culprits, &runner)) != NULL)
		ReThrowError(error);
	if (attempt_call(run_and_check, &runner) == NULL)
		return;

	/* The others held only in another order.  Without any suspect they held in this. */
	runner.errors = runner.suspects;
	(void) run_and_check(&runner);
}
