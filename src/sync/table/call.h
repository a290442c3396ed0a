/*-------------------------------------------------------------------------
 *
 * call.h
 *	  What the SQL-callable functions of sync have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CALL_H
#define SYNC_EXT_SYNC_CALL_H

#include "common/args.h"
#include "sync/table/table.h"

extern Oid sync_table_argument(FunctionCallInfo fcinfo, int argno);
extern List *sync_tables_argument(FunctionCallInfo fcinfo, int argno); /* distinct OIDs */
extern int64 sync_max_items_argument(FunctionCallInfo fcinfo, int argno);

/* What a table is called in JSON: its bare name, unless another of them has it too. */
extern char *sync_table_label(const List *tables, const SyncTable *table);

/* The index of the table with that label or qualified name.  Raises BadRequest. */
extern int sync_table_named(const List *tables, const char *name);

/* Check ownership before locking, as DDL does, and again after.  Returns relid. */
extern Oid sync_lock_as_owner(Oid relid, LOCKMODE lockmode);

#endif /* SYNC_EXT_SYNC_CALL_H */
