/*-------------------------------------------------------------------------
 *
 * returning.c
 *	  What the statement whose AFTER triggers are firing has already shown.
 *
 * RETURNING is computed before those triggers, and they are not told of their
 * statement.  They fire in ExecutorFinish, so we note it there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "sync/table/catalog.h"
#include "sync/write/returning.h"

static ExecutorFinish_hook_type next_finish;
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

void
sync_returning_install_hook(void)
{
	next_finish = ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_query;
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
sync_returning_shows_version(const SyncTable *table)
{
	ListCell *cell;

	/* COPY fires triggers with no executor, and returns nothing. */
	if (finishing == NULL)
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
