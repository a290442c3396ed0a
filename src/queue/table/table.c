/*-------------------------------------------------------------------------
 *
 * table.c
 *	  Writing the rows of a queue's tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"

#include "common/compat.h"
#include "queue/table/lane.h"
#include "queue/table/spot.h"
#include "queue/table/table.h"

/* Rows per call of heap_multi_insert() */
#define INSERT_CHUNK 128

void
qtable_check_readable(Relation rel)
{
	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot access an unlogged queue during recovery")));
}

Table *
qtable_open(Relation rel, const TableLayout *def, LOCKMODE lockmode)
{
	Table *table = palloc0(sizeof(Table));

	qtable_check_readable(rel);

	table->rel = rel;
	table->def = def;
	table->lockmode = lockmode;
	qshape_get(rel, def, &table->shape);
	return table;
}

void
qtable_close(Table *table)
{
	for (int i = 0; i < MAX_INDEXES; i++)
	{
		if (table->indexes[i] != NULL)
			index_close(table->indexes[i], table->lockmode);
	}
	table_close(table->rel, table->keep_lock ? NoLock : table->lockmode);
	if (table->keep_lock)
		CommandCounterIncrement();
	pfree(table);
}

bool
qtable_has_index(const Table *table, int number)
{
	return OidIsValid(table->shape.indexes[number].relid);
}

Relation
qtable_index(Table *table, int number)
{
	if (table->indexes[number] != NULL)
		return table->indexes[number];

	if (!qtable_has_index(table, number))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("table \"%s\" lacks an index that its queue needs",
							   RelationGetRelationName(table->rel)),
						errhint("Call mq.configure() to rebuild it.")));

	table->indexes[number] =
		index_open(table->shape.indexes[number].relid, table->lockmode);
	return table->indexes[number];
}

void
qtable_read_slot(const Table *table, TupleTableSlot *slot, Row *row)
{
	HeapTuple tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	int ncolumns = table->def->ncolumns;

	slot_getsomeattrs(slot, ncolumns);
	memcpy(row->values, slot->tts_values, ncolumns * sizeof(Datum));
	memcpy(row->isnull, slot->tts_isnull, ncolumns * sizeof(bool));
	row->tid = slot->tts_tid;
	row->seen_at =
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data))
			? InvalidCommandId
			: GetCurrentCommandId(false);
}

void
qtable_detach_row(const Table *table, Row *row)
{
	for (int i = 0; i < table->def->ncolumns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table->rel), i);

		if (!row->isnull[i] && !attribute->attbyval)
			row->values[i] = datumCopy(row->values[i], false, attribute->attlen);
	}
}

/* The executor also words the complaint about a column that must not be null. */
static bool
needs_executor(const Table *table, const Row *rows, int nrows)
{
	uint32 nulls = 0;

	for (int i = 0; i < nrows; i++)
	{
		for (int column = 0; column < table->def->ncolumns; column++)
			nulls |= (uint32) rows[i].isnull[column] << column;
	}
	return table->shape.needs_executor || table->caller_policies ||
		   (nulls & table->shape.not_null) != 0;
}

static HeapTuple
form_tuple(const Table *table, const Row *row)
{
	return heap_form_tuple(RelationGetDescr(table->rel), unconstify(Row *, row)->values,
						   unconstify(Row *, row)->isnull);
}

static void
insert_index_entry(Table *table, int number, const Row *row, ItemPointer tid,
				   bool is_update)
{
	Relation index = qtable_index(table, number);
	Form_pg_index form = index->rd_index;
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];

	/* We never change a primary key, and the old version still vouches for it. */
	bool same_key =
		is_update && number < table->def->nindexes && table->def->indexes[number].primary;

	for (int i = 0; i < form->indnatts; i++)
	{
		values[i] = row->values[form->indkey.values[i] - 1];
		isnull[i] = row->isnull[form->indkey.values[i] - 1];
	}
	index_insert(index, values, isnull, tid, table->rel,
				 form->indisunique && !same_key ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO,
				 false, NULL);
}

static void
insert_index_entries(Table *table, const Row *row, ItemPointer tid, bool is_update)
{
	for (int i = 0; i < MAX_INDEXES; i++)
	{
		if (qtable_has_index(table, i) &&
			row_passes(row, &table->shape.indexes[i].predicate))
			insert_index_entry(table, i, row, tid, is_update);
	}
}

static void
insert_one(Table *table, Row *row)
{
	HeapTuple tuple = form_tuple(table, row);

	heap_insert(table->rel, tuple, GetCurrentCommandId(true), 0, NULL);
	insert_index_entries(table, row, &tuple->t_self, false);
	heap_freetuple(tuple);
}

static void
insert_many(Table *table, Row *rows, int nrows)
{
	/* Each slot would pin the relation's own descriptor, through the resource owner. */
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(table->rel));
	TupleTableSlot *slots[INSERT_CHUNK];
	int nslots = Min(nrows, INSERT_CHUNK);

	for (int i = 0; i < nslots; i++)
		slots[i] = MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple);

	for (int done = 0; done < nrows; done += nslots)
	{
		int count = Min(nrows - done, nslots);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
			ExecStoreHeapTuple(form_tuple(table, &rows[done + i]), slots[i], true);
		heap_multi_insert(table->rel, slots, count, GetCurrentCommandId(true), 0, NULL);
		for (int i = 0; i < count; i++)
			insert_index_entries(table, &rows[done + i], &slots[i]->tts_tid, false);
	}

	for (int i = 0; i < nslots; i++)
		ExecDropSingleTupleTableSlot(slots[i]);
	FreeTupleDesc(desc);
}

bool
qtable_insert(Table *table, Row *rows, int nrows)
{
	table->keep_lock = true;
	if (needs_executor(table, rows, nrows))
	{
		bool complete = true;

		for (int i = 0; i < nrows; i++)
			complete &= qtable_execute(table, STATEMENT_INSERT, &rows[i]);
		return complete;
	}

	if (nrows == 1)
		insert_one(table, rows);
	else
		insert_many(table, rows, nrows);
	qlane_note_rows(table, rows, nrows);
	return true;
}

/* The id of a command that may change the row. */
static CommandId
command_for(Table *table, const Row *row)
{
	table->keep_lock = true;
	if (row->seen_at == InvalidCommandId)
		CommandCounterIncrement();
	return GetCurrentCommandId(true);
}

bool
qtable_lock(Table *table, const Row *row, LockWaitPolicy policy)
{
	HeapTupleData tuple = {.t_self = row->tid};
	TM_FailureData failure;
	Buffer buffer;
	TM_Result result =
		heap_lock_tuple(table->rel, &tuple, command_for(table, row), LockTupleExclusive,
						policy, false, &buffer, &failure);

	ReleaseBuffer(buffer);
	return result == TM_Ok;
}

bool
qtable_shows(Table *table, const Row *row)
{
	return !table->caller_policies || qtable_execute(table, STATEMENT_SELECT, row);
}

static bool
acquire(Table *table, const Row *row, WriteWait wait)
{
	return wait == WRITE_LOCKED ||
		   (qtable_shows(table, row) && qtable_lock(table, row, LockWaitSkip));
}

bool
qtable_update(Table *table, const Row *row, WriteWait wait)
{
	ItemPointerData tid = row->tid;
	TM_FailureData failure;
	LockTupleMode mode;
	TU_UpdateIndexes update_indexes;
	HeapTuple tuple;
	bool updated;

	if (!acquire(table, row, wait))
		return false;
	if (needs_executor(table, row, 1))
		return qtable_execute(table, STATEMENT_UPDATE, row);

	tuple = form_tuple(table, row);
	updated =
		heap_update(table->rel, &tid, tuple, command_for(table, row), InvalidSnapshot,
					true, &failure, &mode, &update_indexes) == TM_Ok;
	if (updated && !HeapTupleIsHeapOnly(tuple))
	{
		insert_index_entries(table, row, &tuple->t_self, true);
		qlane_note_rows(table, row, 1);
		if (table->def == &qlayout_tables[TABLE_MESSAGES])
			qspot_note(RelationGetRelid(table->rel), row_int64(row, MSG_ID),
					   &tuple->t_self);
	}
	heap_freetuple(tuple);
	return updated;
}

static TM_Result
delete_from_heap(Table *table, const Row *row, bool wait)
{
	ItemPointerData tid = row->tid;
	TM_FailureData failure;

	return heap_delete(table->rel, &tid, command_for(table, row), InvalidSnapshot, wait,
					   &failure, false);
}

bool
qtable_delete(Table *table, const Row *row, WriteWait wait)
{
	if (needs_executor(table, NULL, 0))
		return acquire(table, row, wait) && qtable_execute(table, STATEMENT_DELETE, row);

	/*
	 * Locking first costs a WAL record, so we try the delete itself.  But that raises
	 * an error if an earlier command of ours has changed the row since we saw it, and
	 * it declines a row whose only lock is our own.
	 */
	if (wait == WRITE_OR_SKIP && row->seen_at == GetCurrentCommandId(false))
	{
		TM_Result result = delete_from_heap(table, row, false);

		if (result != TM_BeingModified)
			return result == TM_Ok;
	}
	return acquire(table, row, wait) && delete_from_heap(table, row, true) == TM_Ok;
}
