/*-------------------------------------------------------------------------
 *
 * table.h
 *	  Writing the rows of a queue's tables.
 *
 * A table that is as we made it is written through the heap and B-tree code.
 * One that its owner has added to is written with SQL (table_sql.c).  Callers
 * need not know which.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_TABLE_H
#define SYNC_EXT_QUEUE_TABLE_H

#include "executor/tuptable.h"
#include "nodes/lockoptions.h"
#include "storage/lockdefs.h"

#include "queue/table/shape.h"

typedef struct Table
{
	Relation rel;
	const TableLayout *def;
	Shape shape;
	LOCKMODE lockmode;
	bool caller_policies;          /* is the current user under row-level security? */
	bool keep_lock;                /* have we written or locked a row? */
	Relation indexes[MAX_INDEXES]; /* opened on demand */
	struct LaneArea *lanes;        /* likewise */
} Table;

typedef enum WriteWait
{
	WRITE_OR_SKIP, /* give up if another transaction has, or has changed, the row */
	WRITE_LOCKED   /* the caller has locked the row */
} WriteWait;

/*
 * Take over an open relation.  The lock goes on closing unless something was
 * written, so that a sleeping long poll does not stand in the way of DDL.
 */
extern Table *qtable_open(Relation rel, const TableLayout *def, LOCKMODE lockmode);
extern void qtable_close(Table *table);

/* A standby does not have the rows of an unlogged table. */
extern void qtable_check_readable(Relation rel);

extern bool qtable_has_index(const Table *table, int number);
extern Relation qtable_index(Table *table, int number);

/* These return false if a trigger or a policy, or WRITE_OR_SKIP, left a row out. */
extern bool qtable_insert(Table *table, Row *rows, int nrows);
extern bool qtable_update(Table *table, const Row *row, WriteWait wait);
extern bool qtable_delete(Table *table, const Row *row, WriteWait wait);

/* Do the policies, if any apply, show the row to the current user? */
extern bool qtable_shows(Table *table, const Row *row);

/* Lock a row.  Returns false if that version of it is no longer the latest. */
extern bool qtable_lock(Table *table, const Row *row, LockWaitPolicy policy);

/* Read a row from a slot, or make one independent of the buffer it lies in. */
extern void qtable_read_slot(const Table *table, TupleTableSlot *slot, Row *row);
extern void qtable_detach_row(const Table *table, Row *row);

/* table_sql.c */
typedef enum Statement
{
	STATEMENT_SELECT,
	STATEMENT_INSERT,
	STATEMENT_UPDATE,
	STATEMENT_DELETE
} Statement;

extern bool qtable_execute(Table *table, Statement statement, const Row *row);

#endif /* SYNC_EXT_QUEUE_TABLE_H */
