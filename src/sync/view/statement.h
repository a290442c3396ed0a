/*-------------------------------------------------------------------------
 *
 * statement.h
 *	  Running SQL on a versioned table, as the caller, with cached plans.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_STATEMENT_H
#define SYNC_EXT_SYNC_STATEMENT_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "sync/table/table.h"

typedef struct Statement
{
	StringInfoData sql;
	List *exprs; /* what $1, $2 and so on stand for */
	Oid relid;   /* its first relation, if it has any */
} Statement;

/* Gets each row of the result; returns false to stop. */
typedef bool (*RowCallback)(TupleTableSlot *slot, void *arg);

extern void sync_statement_init(Statement *statement, const char *start);
extern void sync_statement_add_table(Statement *statement, Oid relid);
extern void sync_statement_where_key(Statement *statement, const SyncTable *table,
									 const SyncKey *key);

/* The columns that the expression reads need no privilege: the caller checks those. */
extern void sync_statement_add(Statement *statement, Expr *expr);

/*
 * A read-only statement runs under the active snapshot.  Returns the number of
 * rows processed.
 */
extern uint64 sync_statement_run(const Statement *statement, bool read_only,
								 RowCallback callback, void *arg);

#endif /* SYNC_EXT_SYNC_STATEMENT_H */
