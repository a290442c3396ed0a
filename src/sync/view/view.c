/*-------------------------------------------------------------------------
 *
 * view.c
 *	  The part of a versioned table that the caller may see, and asks to.
 *
 * The delta and the tombstones are read below the executor, so the privileges and
 * policies that it would apply are applied here.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "rewrite/rowsecurity.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "common/compat.h"
#include "sync/errors.h"
#include "sync/table/row.h"
#include "sync/view/expr.h"
#include "sync/view/view.h"

static void
mix(uint64 *hash, uint64 value)
{
	*hash = hash_bytes_extended((const unsigned char *) &value, sizeof(value), *hash);
}

bool
sync_view_may_read(const SyncView *view, int column)
{
	for (int i = 0; i < view->fields.count; i++)
	{
		if (view->fields.columns[i] == column)
			return true;
	}
	return column >= view->table->ncolumns;
}

/* Returns false if the key is not among them. */
static bool
find_readable_fields(SyncView *view)
{
	const SyncTable *table = view->table;
	int *columns;

	if (pg_class_aclcheck(table->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK)
	{
		view->fields = sync_every_column(table);
		return true;
	}

	view->fields.columns = columns = palloc(table->ncolumns * sizeof(int));
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (pg_attribute_aclcheck(table->relid, table->columns[i].attnum, GetUserId(),
								  ACL_SELECT) == ACLCHECK_OK)
		{
			columns[view->fields.count++] = i;
			mix(&view->hash, table->columns[i].attnum);
		}
		else if (table->columns[i].is_key)
			return false;
	}
	return true;
}

static bool
policy_applies(const RowSecurityPolicy *policy, char command)
{
	const Oid *roles = (const Oid *) ARR_DATA_PTR(policy->roles);

	if (policy->qual == NULL || (policy->polcmd != '*' && policy->polcmd != command))
		return false;
	for (int i = 0; i < ARR_DIMS(policy->roles)[0]; i++)
	{
		if (roles[i] == ACL_ID_PUBLIC || has_privs_of_role(GetUserId(), roles[i]))
			return true;
	}
	return false;
}

/* Combine the policies for a command, as the rewriter does, and mix in their names. */
static Expr *
combine_policies(const SyncTable *table, char command, uint64 *hash)
{
	Relation rel = table_open(table->relid, NoLock);
	List *permissive = NIL;
	List *restrictive = NIL;
	ListCell *cell;

	foreach(cell, rel->rd_rsdesc->policies)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		if (!policy_applies(policy, command))
			continue;
		mix(hash, string_hash(policy->policy_name, NAMEDATALEN));
		if (policy->permissive)
			permissive = lappend(permissive, copyObject(policy->qual));
		else
			restrictive = lappend(restrictive, copyObject(policy->qual));
	}
	table_close(rel, NoLock);
	return sync_expr_all(lappend(restrictive, sync_expr_any(permissive)));
}

static void
find_policy(SyncView *view)
{
	if (check_enable_rls(view->table->relid, InvalidOid, false) != RLS_ENABLED)
		return;

	/* A policy may go by the role's name, which can change. */
	mix(&view->hash, string_hash(GetUserNameFromId(GetUserId(), false), NAMEDATALEN));
	view->policy = combine_policies(view->table, ACL_SELECT_CHR, &view->hash);
}

/* A SyncRow lacks the system columns and the excluded ones.  The policy may be NULL. */
static bool
reads_only_synced(const SyncTable *table, Expr *policy)
{
	List *excluded = table->settings.exclude_columns;
	ListCell *cell;

	foreach(cell, policy != NULL ? pull_vars_of_level((Node *) policy, 0) : NIL)
	{
		AttrNumber attnum = lfirst_node(Var, cell)->varattno;

		if (attnum < 0 ||
			(excluded != NIL &&
			 (attnum == InvalidAttrNumber ||
			  sync_names_contain(excluded, get_attname(table->relid, attnum, false)))))
			return false;
	}
	return true;
}

/* What a policy may read, and still give one answer for a row and a caller. */
typedef enum Caller
{
	CALLER_ROLE,
	CALLER_ROLE_AND_SETTINGS
} Caller;

static Node *
without_caller(Node *node, void *caller)
{
	SQLValueFunction *value = (SQLValueFunction *) node;
	FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return NULL;
	if (IsA(node, SQLValueFunction) &&
		(value->op == SVFOP_CURRENT_USER || value->op == SVFOP_CURRENT_ROLE ||
		 value->op == SVFOP_USER))
		return (Node *) makeNullConst(value->type, -1, InvalidOid);
	if (*(Caller *) caller == CALLER_ROLE_AND_SETTINGS && IsA(node, FuncExpr) &&
		(call->funcid == F_CURRENT_SETTING_TEXT ||
		 call->funcid == F_CURRENT_SETTING_TEXT_BOOL))
		return without_caller(linitial(call->args), caller);
	return expression_tree_mutator(node, without_caller, caller);
}

static bool
reads_beyond(Node *policy, Caller caller)
{
	return checkExprHasSubLink(policy) ||
		   contain_mutable_functions(without_caller(policy, &caller));
}

/* A policy that reads other tables or the clock may pass a row that it hid when live. */
static bool
may_send_last_values(const SyncView *view)
{
	Node *policy = (Node *) view->policy;

	if (view->table->settings.tombstones == TOMBSTONES_KEY)
		return false;

	/* Simplifying the policy shows what its SQL functions read. */
	return policy == NULL || (!checkExprHasSubLink(policy) &&
							  !reads_beyond(eval_const_expressions(NULL, policy),
											CALLER_ROLE_AND_SETTINGS));
}

static SyncView *
try_open(SyncTable *table)
{
	SyncView *view = palloc0(sizeof(SyncView));

	view->table = table;
	view->context = CurrentMemoryContext;
	mix(&view->hash, GetUserId());
	if (!find_readable_fields(view))
		return NULL;
	find_policy(view);
	view->whole_tombstones = may_send_last_values(view);
	return view;
}

SyncFilter
sync_view_filter(const SyncView *view, Jsonb *filter)
{
	SyncFilter compiled = sync_filter_compile(view->table, filter);
	int column = -1;

	while ((column = bms_next_member(compiled.columns, column)) >= 0)
	{
		if (!sync_view_may_read(view, column))
			aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN, view->table->name,
							   view->table->columns[column].name);
	}
	return compiled;
}

SyncView *
sync_view_open(SyncTable *table, Jsonb *filter)
{
	Oid schema = get_rel_namespace(table->relid);
	SyncView *view;

	if (object_aclcheck(NamespaceRelationId, schema, GetUserId(), ACL_USAGE) !=
		ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema));
	if ((view = try_open(table)) == NULL)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, table->name);

	if (!reads_only_synced(table, view->policy))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("a policy on table \"%s\" reads a column that is not synced",
						table->name),
				 errhint("A policy can read neither a system column nor one in "
						 "exclude_columns.")));
	view->filter = sync_view_filter(view, filter);
	if (view->filter.moves)
		ereport(
			ERROR,
			(errbadrequest("filter names a time that moves with the clock"),
			 errdetail("Rows would enter and leave the filter without changing."),
			 errhint("Give a fixed time. The client starts over when that changes.")));
	mix(&view->hash, view->filter.hash);
	return view;
}

void
sync_view_close(SyncView *view)
{
	sync_rowtest_close(view->test);
	view->test = NULL;
}

bool
sync_view_needs_scope(const SyncView *view)
{
	return view->policy != NULL && reads_beyond((Node *) view->policy, CALLER_ROLE);
}

bool
sync_view_is_restricted(const SyncView *view)
{
	return view->policy != NULL || view->filter.expr != NULL;
}

bool
sync_view_holds(SyncView *view, const SyncRow *row)
{
	if (!sync_view_is_restricted(view))
		return true;

	if (view->test == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(view->context);

		/* The policy goes first, so that the filter meets no row that it hides. */
		List *clauses =
			list_delete_ptr(list_make2(view->policy, view->filter.expr), NULL);

		view->test = sync_rowtest_open(view->table, sync_expr_all(clauses));
		MemoryContextSwitchTo(old_context);
	}
	return sync_rowtest_passes(view->test, row);
}

static void
name_old_row(void *table)
{
	errcontext("testing the policies of table \"%s\" on a row that has since been "
			   "changed or deleted",
			   ((const SyncTable *) table)->name);
}

bool
sync_view_held(SyncView *view, const LogEntry *entry)
{
	ErrorContextCallback context = {error_context_stack, name_old_row, view->table};
	bool held;

	if (!sync_entry_has_image(entry) || (entry->draft && sync_view_is_restricted(view)))
		return false;

	error_context_stack = &context;
	held = sync_view_holds(view, &entry->image);
	error_context_stack = context.previous;
	return held;
}

bool
sync_view_forbids(const SyncView *view, char command, const SyncRow *row)
{
	uint64 unused = 0;
	Expr *policy =
		view->policy != NULL ? combine_policies(view->table, command, &unused) : NULL;

	return policy != NULL && reads_only_synced(view->table, policy) &&
		   !sync_rowtest_once(view->table, policy, row);
}

const int *
sync_view_select(const SyncView *view, Statement *statement)
{
	const SyncTable *table = view->table;
	int *map = palloc0(SyncAllColumns(table) * sizeof(int));
	int offset = 0;

	for (int i = 0; i < view->fields.count; i++)
	{
		const SyncColumn *column = &table->columns[view->fields.columns[i]];

		/* Naming the key has the executor treat the statement as one that reads. */
		if (column->is_key)
			appendStringInfoString(&statement->sql, quote_identifier(column->name));
		else
			sync_statement_add(statement, sync_expr_column(column));
		appendStringInfoChar(&statement->sql, ',');
		map[view->fields.columns[i]] = offset++;
	}
	for (int i = table->ncolumns; i < SyncAllColumns(table); i++)
	{
		sync_statement_add(statement, sync_expr_column(&table->columns[i]));
		appendStringInfoChar(&statement->sql, i < SyncAllColumns(table) - 1 ? ',' : ' ');
		map[i] = offset++;
	}
	return map;
}

void
sync_view_append_row(const SyncView *view, StringInfo out, const SyncRow *row)
{
	SyncMeta meta = sync_row_meta(view->table, row);

	sync_item_append(out, view->table, view->fields, row, &meta);
}

void
sync_view_append_tombstone(const SyncView *view, StringInfo out, const LogEntry *entry)
{
	SyncTable *table = view->table;
	SyncMeta meta = sync_entry_tombstone_meta(table, entry);
	bool whole = entry->op == OP_DELETE && view->whole_tombstones;

	sync_item_append(out, table, whole ? view->fields : SyncKeyColumns(table),
					 &entry->image, &meta);
}

char *
sync_view_item(const SyncView *view, const SyncRow *row)
{
	StringInfoData out;

	initStringInfo(&out);
	sync_view_append_row(view, &out, row);
	return out.data;
}

const char *
sync_view_describe(SyncTable *table, const SyncRow *row)
{
	SyncView *view = try_open(table);
	bool visible;

	if (view == NULL)
		return "null";
	visible = reads_only_synced(table, view->policy) && sync_view_holds(view, row);
	sync_view_close(view);
	return visible ? sync_view_item(view, row) : "null";
}
