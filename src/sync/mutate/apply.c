/*-------------------------------------------------------------------------
 *
 * apply.c
 *	  Writing an edit, with an ordinary statement under the caller's rights.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "sync/log/activity.h"
#include "sync/mutate/apply.h"
#include "sync/table/row.h"
#include "sync/write/client.h"

typedef struct Returning
{
	const SyncView *view;
	const Edit *edit;
	const int *map;
	MemoryContext context;
	Written written;
	SyncKey *key;
	int64 version;
} Returning;

static void
add_value(Statement *statement, const SyncTable *table, const SyncRow *row, int index)
{
	const SyncColumn *column = &table->columns[index];

	sync_statement_add(
		statement,
		(Expr *) makeConst(column->type, column->typmod, column->operators->typcollation,
						   column->operators->typlen, SyncRowValue(row, index),
						   SyncRowIsNull(row, index), column->operators->typbyval));
}

static bool
receive_item(TupleTableSlot *slot, void *arg)
{
	Returning *returning = arg;
	const SyncView *view = returning->view;
	MemoryContext old_context = MemoryContextSwitchTo(returning->context);
	SyncRow row = sync_slot_row(slot, returning->map);
	int column = -1;
	SyncKey key;

	sync_row_key(view->table, &row, &key);
	returning->key = sync_key_copy(view->table, &key);
	returning->version = sync_row_meta(view->table, &row).version;
	returning->written = (Written){sync_view_item(view, &row)};
	while ((column = bms_next_member(returning->edit->fields, column)) >= 0)
	{
		if (sync_view_may_read(view, column) &&
			!sync_item_fields_equal(view->table, column, &returning->edit->row, &row))
			returning->written.overridden =
				bms_add_member(returning->written.overridden, column);
	}
	MemoryContextSwitchTo(old_context);
	return true;
}

/*
 * That of our last delete of the key, past a version; or NULL.  It is read from the
 * delta, because with no base_ttl none is kept.
 */
static char *
own_tombstone(const SyncView *view, const SyncKey *key, int64 version)
{
	const SyncTable *table = view->table;
	Probe *history = sync_history_open(table);
	StringInfoData item;
	LogEntry entry;

	initStringInfo(&item);
	sync_history_start(history, table, key, sync_own_xid(), sync_own_xid(), SnapshotSelf);
	for (TimestampTz latest = 0; sync_history_next(history, table, key, &entry);)
	{
		if (entry.op == OP_DELETE && entry.version > version &&
			entry.position.at > latest)
		{
			latest = entry.position.at;
			resetStringInfo(&item);
			sync_view_append_tombstone(view, &item, &entry);
		}
	}
	sync_probe_close(history);
	return item.len > 0 ? item.data : NULL;
}

static void
read_back(Returning *returning)
{
	const SyncTable *table = returning->view->table;
	Statement statement;
	char *tombstone;

	sync_statement_init(&statement, "SELECT ");
	returning->map = sync_view_select(returning->view, &statement);
	appendStringInfoString(&statement.sql, " FROM ");
	sync_statement_add_table(&statement, table->relid);
	sync_statement_where_key(&statement, table, returning->key);
	if (sync_statement_run(&statement, false, receive_item, returning) == 0 &&
		(tombstone =
			 own_tombstone(returning->view, returning->key, returning->version)) != NULL)
		returning->written.item = tombstone;
}

static Written
run_returning(Statement *statement, const SyncView *view, const Edit *edit)
{
	Returning returning = {.view = view, .edit = edit, .context = CurrentMemoryContext};
	const TableActivity *activity = sync_activity(view->table->relid);
	uint64 nentries = activity->nentries;

	appendStringInfoString(&statement->sql, " RETURNING ");
	returning.map = sync_view_select(view, statement);
	(void) sync_statement_run(statement, false, receive_item, &returning);

	/* An AFTER trigger may have changed the row again. */
	if (returning.key != NULL && activity->nentries > nentries + 1)
		read_back(&returning);
	return returning.written;
}

/* A trigger's own mutation has no ClientWrite: it is a side effect of the outer one. */
static Written
run_for_client(Statement *statement, const SyncView *view, const Edit *edit,
			   const ClientWrite *write)
{
	const ClientWrite *outer = sync_current_write;
	Written written;

	if (write == NULL)
		return run_returning(statement, view, edit);

	sync_current_write = write;
	PG_TRY();
	{
		written = run_returning(statement, view, edit);
	}
	PG_FINALLY();
	{
		sync_current_write = outer;
	}
	PG_END_TRY();
	return written;
}

static void
append_names(StringInfo sql, const SyncTable *table, ColumnList list)
{
	for (int i = 0; i < list.count; i++)
		appendStringInfo(sql, "%c%s", i == 0 ? '(' : ',',
						 quote_identifier(table->columns[list.columns[i]].name));
	appendStringInfoChar(sql, ')');
}

Written
sync_apply_insert(const SyncView *view, const Edit *edit, bool by_client)
{
	const SyncTable *table = view->table;
	ClientWrite write = {table->relid, edit->key, .row = &edit->row,
						 .given = edit->fields};
	Edit whole = {.fields = bms_copy(edit->fields)};
	ColumnList list;
	Statement statement;

	sync_edit_require_key(table, edit, true);
	for (int i = 0; i < table->nkeys; i++)
	{
		const SyncColumn *column = &table->columns[table->keys[i]];

		if (!SyncRowIsNull(&edit->row, table->keys[i]) &&
			(column->is_identity || !column->is_computed))
			whole.fields = bms_add_member(whole.fields, table->keys[i]);
	}
	list = sync_edit_columns(&whole);

	sync_statement_init(&statement, "INSERT INTO ");
	sync_statement_add_table(&statement, table->relid);
	if (list.count == 0)
		appendStringInfoString(&statement.sql, " DEFAULT VALUES");
	else
	{
		append_names(&statement.sql, table, list);
		for (int i = 0; i < list.count; i++)
		{
			appendStringInfoString(&statement.sql, i == 0 ? " VALUES (" : ",");
			add_value(&statement, table, &edit->row, list.columns[i]);
		}
		appendStringInfoChar(&statement.sql, ')');
	}
	if (edit->has_key)
	{
		appendStringInfoString(&statement.sql, " ON CONFLICT ");
		append_names(&statement.sql, table, SyncKeyColumns(table));
		appendStringInfoString(&statement.sql, " DO NOTHING");
	}
	return run_for_client(&statement, view, edit,
						  by_client && edit->has_key ? &write : NULL);
}

static bool
may_update(const SyncTable *table, int index)
{
	return pg_class_aclcheck(table->relid, GetUserId(), ACL_UPDATE) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(table->relid, table->columns[index].attnum, GetUserId(),
								 ACL_UPDATE) == ACLCHECK_OK;
}

/* A replace sets what it leaves out back to its default. */
static bool
is_defaulted(const SyncView *view, const Edit *edit, int index)
{
	const SyncColumn *column = &view->table->columns[index];

	return edit->replaces && !bms_is_member(index, edit->fields) && !column->is_key &&
		   !column->is_computed && !column->is_identity &&
		   sync_view_may_read(view, index);
}

bool
sync_apply_sets_defaults(const SyncView *view, const Edit *edit)
{
	for (int i = 0; i < view->table->ncolumns; i++)
	{
		if (is_defaulted(view, edit, i))
			return true;
	}
	return false;
}

/* An item that is sent back whole may echo fields that the caller cannot set. */
static bool
is_harmless_echo(const SyncView *view, const Edit *edit, const SyncRow *stored, int index)
{
	return sync_view_may_read(view, index) && !may_update(view->table, index) &&
		   sync_item_fields_equal(view->table, index, &edit->row, stored);
}

/* For an edit that sets nothing, but still makes a new version. */
static void
set_something(Statement *statement, const SyncTable *table, const SyncRow *stored)
{
	int index = SyncMetaIndex(table, META_VERSION);

	while (index > 0 && (table->columns[index].is_computed || !may_update(table, index)))
		index--;
	appendStringInfo(&statement->sql,
					 " SET %s=", quote_identifier(table->columns[index].name));
	add_value(statement, table, stored, index);
}

Written
sync_apply_update(const SyncView *view, const Edit *edit, const SyncRow *stored,
				  bool by_client)
{
	const SyncTable *table = view->table;
	ClientWrite write = {table->relid, .version = sync_row_meta(table, stored).version,
						 .row = &edit->row, .given = edit->fields};
	const char *separator = " SET ";
	Statement statement;

	sync_statement_init(&statement, "UPDATE ");
	sync_statement_add_table(&statement, table->relid);

	for (int i = 0; i < table->ncolumns; i++)
	{
		const SyncColumn *column = &table->columns[i];
		bool given = bms_is_member(i, edit->fields);

		if (given ? is_harmless_echo(view, edit, stored, i)
				  : !is_defaulted(view, edit, i))
			continue;

		appendStringInfoString(&statement.sql, separator);
		appendStringInfoString(&statement.sql, quote_identifier(column->name));
		appendStringInfoString(&statement.sql, given ? "=" : "=DEFAULT");
		if (given)
			add_value(&statement, table, &edit->row, i);
		else
			write.defaulted = bms_add_member(write.defaulted, i);
		separator = ",";
	}
	if (separator[0] != ',')
		set_something(&statement, table, stored);

	sync_row_key(table, stored, &write.key);
	sync_statement_where_key(&statement, table, &write.key);
	return run_for_client(&statement, view, edit, by_client ? &write : NULL);
}

Written
sync_apply_delete(const SyncView *view, const SyncRow *stored)
{
	const SyncTable *table = view->table;
	Statement statement;
	char *tombstone;
	SyncKey key;

	sync_statement_init(&statement, "DELETE FROM ");
	sync_statement_add_table(&statement, table->relid);
	sync_row_key(table, stored, &key);
	sync_statement_where_key(&statement, table, &key);
	if (sync_statement_run(&statement, false, NULL, NULL) == 0)
		return (Written){0};

	tombstone = own_tombstone(view, &key, sync_row_meta(table, stored).version);
	return (Written){tombstone != NULL ? tombstone : "null"};
}
