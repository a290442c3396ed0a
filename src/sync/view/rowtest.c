/*-------------------------------------------------------------------------
 *
 * rowtest.c
 *	  Testing a condition on rows that are not, or are no longer, in the table.
 *
 * A policy may hold subqueries, and those take the planner and the executor.  We
 * then start "SELECT condition FROM candidate" once, where the candidate is a
 * tuplestore with the table's row type, and rescan it with one row at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/visibility.h"
#include "sync/view/rowtest.h"

#define CANDIDATE "candidate"

struct SyncRowTest
{
	const SyncTable *table;
	TupleTableSlot *slot;

	/* Without subqueries */
	EState *estate;
	ExprState *condition;

	/* With them */
	Tuplestorestate *candidate;
	QueryDesc *query;
};

static PlannedStmt *
plan_test(Expr *condition, QueryEnvironment *environment)
{
	ParseState *pstate = make_parsestate(NULL);
	Query *query = makeNode(Query);
	RangeTblRef *candidate = makeNode(RangeTblRef);

	pstate->p_queryEnv = environment;
	candidate->rtindex =
		addRangeTableEntryForENR(pstate, makeRangeVar(NULL, CANDIDATE, -1), true)
			->p_rtindex;

	query->commandType = CMD_SELECT;
	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;
	query->rtable = pstate->p_rtable;
	query->jointree = makeFromExpr(list_make1(candidate), NULL);
	query->targetList =
		list_make1(makeTargetEntry(copyObject(condition), 1, "passes", false));
	query->hasSubLinks = true;

	AcquireRewriteLocks(query, true, false);
	return pg_plan_query(linitial(QueryRewrite(query)), "", 0, NULL);
}

static void
start_query(SyncRowTest *test, Expr *condition)
{
	QueryEnvironment *environment = create_queryEnv();
	EphemeralNamedRelation named = palloc0(sizeof(EphemeralNamedRelationData));

	test->candidate = tuplestore_begin_heap(false, false, MAX_KILOBYTES);
	named->md.name = CANDIDATE;
	named->md.reliddesc = test->table->relid;
	named->md.enrtype = ENR_NAMED_TUPLESTORE;
	named->md.enrtuples = 1;
	named->reldata = test->candidate;
	register_ENR(environment, named);

	test->query =
		CreateQueryDesc(plan_test(condition, environment), "", GetActiveSnapshot(),
						InvalidSnapshot, None_Receiver, NULL, environment, 0);
	ExecutorStart(test->query, EXEC_FLAG_SKIP_TRIGGERS | EXEC_FLAG_REWIND);
	test->estate = test->query->estate;
}

SyncRowTest *
sync_rowtest_open(const SyncTable *table, Expr *condition)
{
	SyncRowTest *test = palloc0(sizeof(SyncRowTest));
	Relation rel = table_open(table->relid, NoLock);

	test->table = table;
	test->slot = MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)),
										  &TTSOpsVirtual);
	ExecStoreAllNullTuple(test->slot);
	table_close(rel, NoLock);

	if (checkExprHasSubLink((Node *) condition))
		start_query(test, condition);
	else
	{
		test->estate = CreateExecutorState();
		test->condition = ExecPrepareExpr(condition, test->estate);
	}
	return test;
}

static Datum
evaluate(SyncRowTest *test, bool *isnull)
{
	if (test->query == NULL)
	{
		ExprContext *econtext = GetPerTupleExprContext(test->estate);

		ResetExprContext(econtext);
		econtext->ecxt_scantuple = test->slot;
		return ExecEvalExprSwitchContext(test->condition, econtext, isnull);
	}

	tuplestore_clear(test->candidate);
	tuplestore_puttupleslot(test->candidate, test->slot);
	ExecReScan(test->query->planstate);
	return slot_getattr(ExecProcNode(test->query->planstate), 1, isnull);
}

bool
sync_rowtest_passes(SyncRowTest *test, const SyncRow *row)
{
	const SyncTable *table = test->table;
	MemoryContext old_context = MemoryContextSwitchTo(test->estate->es_query_cxt);
	Datum result;
	bool isnull;

	for (int i = 0; i < SyncAllColumns(table); i++)
	{
		test->slot->tts_values[table->map[i]] = SyncRowValue(row, i);
		test->slot->tts_isnull[table->map[i]] = SyncRowIsNull(row, i);
	}
	result = evaluate(test, &isnull);
	MemoryContextSwitchTo(old_context);
	return !isnull && DatumGetBool(result);
}

void
sync_rowtest_close(SyncRowTest *test)
{
	if (test == NULL)
		return;
	if (test->query == NULL)
		FreeExecutorState(test->estate);
	else
	{
		ExecutorFinish(test->query);
		ExecutorEnd(test->query);
		FreeQueryDesc(test->query);
		tuplestore_end(test->candidate);
	}
	ExecDropSingleTupleTableSlot(test->slot);
}

bool
sync_rowtest_once(const SyncTable *table, Expr *condition, const SyncRow *row)
{
	SyncRowTest *test;
	bool passes;

	visibility_push_snapshot();
	test = sync_rowtest_open(table, condition);
	passes = sync_rowtest_passes(test, row);
	sync_rowtest_close(test);
	PopActiveSnapshot();
	return passes;
}
