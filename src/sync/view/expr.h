/*-------------------------------------------------------------------------
 *
 * expr.h
 *	  Expressions on a versioned table's columns, as the first relation of a query.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_EXPR_H
#define SYNC_EXT_SYNC_EXPR_H

#include "access/stratnum.h"
#include "nodes/primnodes.h"

#include "sync/table/table.h"

extern Expr *sync_expr_column(const SyncColumn *column);

/* Compare in the order of the column's default operator class, which it must have. */
extern Expr *sync_expr_compare(const SyncColumn *column, StrategyNumber strategy,
							   Datum value);

/* Whether the column equals one of these. */
extern Expr *sync_expr_one_of(const SyncColumn *column, Datum *values, int count);

extern Expr *sync_expr_key_equals(const SyncTable *table, const SyncKey *key);

/* The strategy is BTGreaterStrategyNumber, or its negation. */
extern Expr *sync_expr_key_compare(const SyncTable *table, StrategyNumber strategy,
								   const SyncKey *key);

/* NOT, where null counts as false. */
extern Expr *sync_expr_not(Expr *expr);

/* Of any number of clauses, none included. */
extern Expr *sync_expr_all(List *clauses);
extern Expr *sync_expr_any(List *clauses);

#endif /* SYNC_EXT_SYNC_EXPR_H */
