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

/* Clauses for after < key <= up_to, where either bound may be NULL. */
extern List *sync_expr_key_range(const SyncTable *table, const SyncKey *after,
								 const SyncKey *up_to);

/* NOT, where null counts as false. */
extern Expr *sync_expr_not(Expr *expr);

/* Of any number of clauses, none included. */
extern Expr *sync_expr_all(List *clauses);
extern Expr *sync_expr_any(List *clauses);

#endif /* SYNC_EXT_SYNC_EXPR_H */
