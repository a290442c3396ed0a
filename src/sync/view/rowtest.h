/*-------------------------------------------------------------------------
 *
 * rowtest.h
 *	  Testing a condition on rows that are not, or are no longer, in the table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_ROWTEST_H
#define SYNC_EXT_SYNC_ROWTEST_H

#include "nodes/primnodes.h"

#include "sync/table/table.h"

typedef struct SyncRowTest SyncRowTest;

/* Subqueries run as the caller, under the active snapshot. */
extern SyncRowTest *sync_rowtest_open(const SyncTable *table, Expr *condition);
extern void sync_rowtest_close(SyncRowTest *test); /* accepts NULL */

extern bool sync_rowtest_passes(SyncRowTest *test, const SyncRow *row);

/* All three, under a snapshot of its own. */
extern bool sync_rowtest_once(const SyncTable *table, Expr *condition,
							  const SyncRow *row);

#endif /* SYNC_EXT_SYNC_ROWTEST_H */
