/*-------------------------------------------------------------------------
 *
 * visibility.h
 *	  What a call can see of its own transaction's work, and of others'.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_VISIBILITY_H
#define SYNC_EXT_VISIBILITY_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

/* Push what a new statement would see; undo with PopActiveSnapshot(). */
extern Snapshot visibility_push_snapshot(void);

/* Has this transaction deleted or replaced the row version that a scan has found? */
extern bool visibility_deleted_by_us(TupleTableSlot *slot);

/* Refuse to wait in a transaction whose snapshot would never show a change. */
extern void visibility_check_can_wait(void);

#endif /* SYNC_EXT_VISIBILITY_H */
