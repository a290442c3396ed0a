/*-------------------------------------------------------------------------
 *
 * finishing.c
 *	  The query whose AFTER triggers are firing.
 *
 * Triggers are not told of their query, and none of them knows that it is the last:
 * a query has a statement trigger for each thing that it does.  But they fire in
 * ExecutorFinish, so we hook that.  A cascade may load the library when its parent is
 * already there, so we learn that a query is over from ExecutorEnd.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/table/catalog.h"
#include "sync/write/finishing.h"
#include "sync/write/sequencer.h"

static ExecutorFinish_hook_type next_finish;
static ExecutorEnd_hook_type next_end;
static const EState *finishing;

static void
finish_query(QueryDesc *query)
{
	const EState *outer = finishing;

	finishing = query->estate;
	PG_TRY();
	{
		next_finish(query);
	}
	PG_FINALLY();
	{
		finishing = outer;
	}
	PG_END_TRY();
}

static void
end_query(QueryDesc *query)
{
	const EState *estate = query->estate;

	/* The triggers of a cascade fire with its parent's. */
	if (estate->es_finished && !(estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS))
		sync_sequencer_end_statement(estate->es_snapshot->curcid);
	next_end(query);
}

void
sync_finishing_install_hooks(void)
{
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_query;
	next_end = ExecutorEnd_hook ? ExecutorEnd_hook : standard_ExecutorEnd;
	ExecutorEnd_hook = end_query;
}

bool
sync_finishing_is_query(void)
{
	return finishing != NULL &&
		   finishing->es_snapshot->curcid == GetActiveSnapshot()->curcid;
}

static bool
returns_version(const ResultRelInfo *target)
{
	AttrNumber version = get_attnum(RelationGetRelid(target->ri_RelationDesc),
									sync_meta_names[META_VERSION]);
	Bitmapset *used = NULL;

	pull_varattnos((Node *) target->ri_returningList, target->ri_RangeTableIndex, &used);
	return bms_is_member(version - FirstLowInvalidHeapAttributeNumber, used) ||
		   bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used);
}

bool
sync_finishing_returns_version(const SyncTable *table)
{
	ListCell *cell;

	if (!sync_finishing_is_query())
		return false;

	foreach(cell, finishing->es_opened_result_relations)
	{
		const ResultRelInfo *target = lfirst(cell);

		if (sync_partition_root(RelationGetRelid(target->ri_RelationDesc)) ==
				table->relid &&
			returns_version(target))
			return true;
	}
	return false;
}
