/*-------------------------------------------------------------------------
 *
 * appender.c
 *	  Adding rows to our own tables, in batches and below the executor.
 *
 * No trigger, constraint or index expression runs, so no user's code does.  The
 * rows are hidden from logical decoding: a subscriber keeps a history of its own,
 * and a FOR ALL TABLES publication must not carry ours.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "utils/rel.h"

#include "sync/access/appender.h"
#include "sync/table/layout.h"

#define BATCH_BYTES ((Size) 128 * 1024)

static void
open_indexes(Appender *appender)
{
	List *oids = RelationGetIndexList(appender->rel);
	ListCell *cell;

	appender->indexes = palloc(list_length(oids) * sizeof(Relation));
	foreach(cell, oids)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		if (index->rd_rel->relam != BTREE_AM_OID || index->rd_index->indisunique ||
			!heap_attisnull(index->rd_indextuple, Anum_pg_index_indexprs, NULL))
			sync_side_refuse_index(appender->rel, lfirst_oid(cell));

		if (index->rd_index->indisready)
			appender->indexes[appender->nindexes++] = index;
		else
			index_close(index, NoLock);
	}
	list_free(oids);
}

Appender *
sync_appender_open(Oid relid)
{
	Appender *appender = palloc(sizeof(Appender));
	int natts;

	memset(appender, 0, offsetof(Appender, slots));
	appender->rel = table_open(relid, RowExclusiveLock);
	appender->options = TABLE_INSERT_NO_LOGICAL;
	appender->context = CurrentMemoryContext;

	natts = RelationGetNumberOfAttributes(appender->rel);
	appender->values = palloc0(natts * sizeof(Datum));
	appender->isnull = palloc(natts * sizeof(bool));
	memset(appender->isnull, true, natts * sizeof(bool));

	open_indexes(appender);
	return appender;
}

Appender *
sync_appender_open_frozen(Oid relid)
{
	Appender *appender = sync_appender_open(relid);

	appender->options |= TABLE_INSERT_FROZEN;
	return appender;
}

bool
sync_appender_add(Appender *appender, bool in_partial_indexes)
{
	MemoryContext old_context = MemoryContextSwitchTo(appender->context);
	TupleDesc desc = RelationGetDescr(appender->rel);
	HeapTuple tuple = heap_form_tuple(desc, appender->values, appender->isnull);

	Assert(appender->nrows < APPENDER_BATCH_ROWS);
	if (appender->nrows == appender->nslots)
		appender->slots[appender->nslots++] =
			MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);
	ExecStoreHeapTuple(tuple, appender->slots[appender->nrows], true);
	appender->in_partial_indexes[appender->nrows++] = in_partial_indexes;
	appender->nbytes += tuple->t_len;

	memset(appender->isnull, true, desc->natts * sizeof(bool));
	MemoryContextSwitchTo(old_context);
	return appender->nrows == APPENDER_BATCH_ROWS || appender->nbytes >= BATCH_BYTES;
}

static void
insert_rows(Appender *appender)
{
	CommandId command = GetCurrentCommandId(true);

	/* table_multi_insert() cannot hide rows from logical decoding. */
	if (appender->nrows > 1 && !RelationIsLogicallyLogged(appender->rel))
	{
		table_multi_insert(appender->rel, appender->slots, appender->nrows, command, 0,
						   NULL);
		return;
	}
	for (int row = 0; row < appender->nrows; row++)
		table_tuple_insert(appender->rel, appender->slots[row], command,
						   appender->options, NULL);
}

static void
insert_index_entries(Appender *appender, Relation index)
{
	bool partial = !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL);
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];

	for (int row = 0; row < appender->nrows; row++)
	{
		TupleTableSlot *slot = appender->slots[row];

		if (partial && !appender->in_partial_indexes[row])
			continue;
		for (int i = 0; i < index->rd_index->indnatts; i++)
			values[i] = slot_getattr(slot, index->rd_index->indkey.values[i], &isnull[i]);

		/* B-trees have no use for an IndexInfo. */
		index_insert(index, values, isnull, &slot->tts_tid, appender->rel,
					 UNIQUE_CHECK_NO, false, NULL);
	}
}

void
sync_appender_flush(Appender *appender)
{
	if (appender->nrows == 0)
		return;

	insert_rows(appender);
	for (int i = 0; i < appender->nindexes; i++)
		insert_index_entries(appender, appender->indexes[i]);

	for (int row = 0; row < appender->nrows; row++)
		ExecClearTuple(appender->slots[row]);
	appender->nrows = 0;
	appender->nbytes = 0;
}

void
sync_appender_close(Appender *appender)
{
	if (appender == NULL)
		return;

	sync_appender_flush(appender);
	for (int i = 0; i < appender->nslots; i++)
		ExecDropSingleTupleTableSlot(appender->slots[i]);
	for (int i = 0; i < appender->nindexes; i++)
		index_close(appender->indexes[i], NoLock);
	table_close(appender->rel, NoLock);
	pfree(appender);
}
