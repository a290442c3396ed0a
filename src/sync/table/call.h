/*-------------------------------------------------------------------------
 *
 * call.h
 *	  What the SQL-callable functions of sync have in common.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CALL_H
#define SYNC_EXT_SYNC_CALL_H

#include "fmgr.h"
#include "utils/jsonb.h"
#include "utils/snapshot.h"

#include "sync/table/table.h"

/* Raise an error if the argument is null. */
extern void sync_require_argument(FunctionCallInfo fcinfo, int argno, const char *name);

extern Oid sync_table_argument(FunctionCallInfo fcinfo, int argno);
extern List *sync_tables_argument(FunctionCallInfo fcinfo, int argno); /* distinct OIDs */
extern int64 sync_max_items_argument(FunctionCallInfo fcinfo, int argno);
extern Jsonb *sync_jsonb_argument(FunctionCallInfo fcinfo, int argno); /* or NULL */
extern char *sync_text_argument(FunctionCallInfo fcinfo, int argno);   /* or NULL */

/* What a table is called in JSON: its bare name, unless another of them has it too. */
extern char *sync_table_label(const List *tables, const SyncTable *table);

/* The index of the table with that label or qualified name.  Raises BadRequest. */
extern int sync_table_named(const List *tables, const char *name);

/* Check ownership before locking, as DDL does, and again after.  Returns relid. */
extern Oid sync_lock_as_owner(Oid relid, LOCKMODE lockmode);

/* Push a snapshot that sees the caller's own writes, as a new statement's would. */
extern Snapshot sync_push_snapshot(void);

#endif /* SYNC_EXT_SYNC_CALL_H */
