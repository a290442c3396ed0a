/*-------------------------------------------------------------------------
 *
 * deferred.h
 *	  Checking some tables' deferred constraints before the commit does.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_DEFERRED_H
#define SYNC_EXT_SYNC_DEFERRED_H

#include "nodes/primnodes.h"

/*
 * The deferrable constraints on these tables and their partitions, as RangeVars.
 */
extern List *sync_deferred_list(const List *relids);

/* The one of them that an error names, or NULL. */
extern RangeVar *sync_deferred_named(const List *constraints, const ErrorData *error);

/* SET CONSTRAINTS ... IMMEDIATE, which lasts until the subtransaction rolls back. */
extern void sync_deferred_check(List *constraints);

#endif /* SYNC_EXT_SYNC_DEFERRED_H */
