/*-------------------------------------------------------------------------
 *
 * edit.c
 *	  An item that a client sent, checked and converted; and writing one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "sync/errors.h"
#include "sync/jsonb.h"
#include "sync/mutate/edit.h"
#include "sync/table/row.h"
#include "sync/view/expr.h"

typedef struct Returning
{
	const SyncView *view;
	const Edit *edit;
	const int *map;
	MemoryContext context;
	Written written;
} Returning;

Edit
sync_edit_parse(SyncTable *table, Jsonb *item)
{
	Edit edit = {0};
	List *scalars = NIL;
	ListCell *cell;

	if (!sync_jsonb_is_object(item))
		ereport(ERROR, (errbadrequest("item is not a JSON object")));

	foreach(cell, sync_jsonb_fields(item))
	{
		JsonField *field = lfirst(cell);
		int index = sync_table_column(table, field->name);
		const SyncColumn *column;

		if (index < 0)
			ereport(ERROR, (errbadrequest(
							   "item has field \"%s\", which table \"%s\" does not sync",
							   field->name, table->name)));
		column = &table->columns[index];

		if (index < table->ncolumns && !column->is_key && !column->is_computed)
			edit.fields = bms_add_member(edit.fields, index);
		if (column->is_scalar || column->is_key)
			scalars = lappend(scalars, field);
		else if (!column->is_computed)
			edit.deferred = lappend(edit.deferred, field);
	}

	edit.row = sync_item_parse(table, list_length(scalars) == (int) JB_ROOT_COUNT(item)
										  ? item
										  : sync_jsonb_object(scalars));
	edit.has_key = sync_row_has_key(table, &edit.row, &edit.key);
	edit.version = sync_row_number(table, &edit.row, META_VERSION, 0);
	edit.deleted = sync_row_meta(table, &edit.row).deleted;
	return edit;
}

/* jsonb_populate_record() would take elements that are arrays for more dimensions. */
static Datum
jsonb_array_of(Jsonb *value)
{
	ArrayBuildState *array = initArrayResult(JSONBOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, sync_jsonb_elements(value))
		accumArrayResult(array, PointerGetDatum(lfirst(cell)),
						 sync_jsonb_is_null(lfirst(cell)), JSONBOID,
						 CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}

void
sync_edit_complete(SyncTable *table, Edit *edit, const SyncRow *stored)
{
	ListCell *cell;

	foreach(cell, edit->deferred)
	{
		JsonField *field = lfirst(cell);
		int index = sync_table_column(table, field->name);

		if (stored != NULL &&
			sync_jsonb_equal(field->value, sync_item_field(table, stored, index)))
			sync_field_copy(&edit->row, stored, index);
		else if (table->columns[index].type == JSONBARRAYOID &&
				 sync_jsonb_is_array(field->value))
		{
			SyncRowValue(&edit->row, index) = jsonb_array_of(field->value);
			SyncRowIsNull(&edit->row, index) = false;
		}
		else
		{
			SyncRow parsed = sync_item_parse(table, sync_jsonb_object(list_make1(field)));

			sync_field_copy(&edit->row, &parsed, index);
		}
	}
}

void
sync_edit_require_key(const SyncTable *table, const Edit *edit, bool defaults_will_do)
{
	for (int i = 0; i < table->nkeys; i++)
	{
		const SyncColumn *column = &table->columns[table->keys[i]];

		if (SyncRowIsNull(&edit->row, table->keys[i]) &&
			!(defaults_will_do && column->has_default))
			ereport(ERROR, (errbadrequest("item lacks key field \"%s\"", column->name)));
	}
}

ColumnList
sync_edit_columns(const Edit *edit)
{
	int *columns = palloc(bms_num_members(edit->fields) * sizeof(int));
	int count = 0;
	int column = -1;

	while ((column = bms_next_member(edit->fields, column)) >= 0)
		columns[count++] = column;
	return (ColumnList){count, columns};
}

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

static void
add_key_condition(Statement *statement, const SyncTable *table, const SyncRow *stored)
{
	SyncKey key;

	sync_row_key(table, stored, &key);
	appendStringInfoString(&statement->sql, " WHERE ");
	sync_statement_add(statement, sync_expr_key_equals(table, &key));
}

static bool
receive_item(TupleTableSlot *slot, void *arg)
{
	Returning *returning = arg;
	const SyncView *view = returning->view;
	MemoryContext old_context = MemoryContextSwitchTo(returning->context);
	SyncRow row = sync_slot_row(slot, returning->map);
	int column = -1;

	returning->written.item = sync_view_item(view, &row);
	while ((column = bms_next_member(returning->edit->fields, column)) >= 0)
	{
		if (sync_view_may_read(view, column) &&
			!sync_fields_identical(view->table, column, &returning->edit->row, &row))
			returning->written.overridden =
				bms_add_member(returning->written.overridden, column);
	}
	MemoryContextSwitchTo(old_context);
	return true;
}

static Written
run_returning(Statement *statement, const SyncView *view, const Edit *edit)
{
	Returning returning = {.view = view, .edit = edit, .context = CurrentMemoryContext};

	appendStringInfoString(&statement->sql, " RETURNING ");
	returning.map = sync_view_select(view, statement);
	(void) sync_statement_run(statement, false, receive_item, &returning);
	return returning.written;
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
sync_edit_insert(const SyncView *view, const Edit *edit)
{
	const SyncTable *table = view->table;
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
	return run_returning(&statement, view, edit);
}

static bool
may_update(const SyncTable *table, int index)
{
	return pg_class_aclcheck(table->relid, GetUserId(), ACL_UPDATE) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(table->relid, table->columns[index].attnum, GetUserId(),
								 ACL_UPDATE) == ACLCHECK_OK;
}

/* An item that is sent back whole may echo fields that the caller cannot set. */
static bool
is_harmless_echo(const SyncView *view, const Edit *edit, const SyncRow *stored, int index)
{
	return sync_fields_identical(view->table, index, &edit->row, stored) &&
		   sync_view_may_read(view, index) && !may_update(view->table, index);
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
sync_edit_update(const SyncView *view, const Edit *edit, const SyncRow *stored)
{
	const SyncTable *table = view->table;
	const char *separator = " SET ";
	Statement statement;

	sync_statement_init(&statement, "UPDATE ");
	sync_statement_add_table(&statement, table->relid);

	for (int i = 0; i < table->ncolumns; i++)
	{
		const SyncColumn *column = &table->columns[i];
		bool given = bms_is_member(i, edit->fields);

		if (given ? is_harmless_echo(view, edit, stored, i)
				  : !edit->replaces || column->is_key || column->is_computed ||
						column->is_identity || !sync_view_may_read(view, i))
			continue;

		appendStringInfoString(&statement.sql, separator);
		appendStringInfoString(&statement.sql, quote_identifier(column->name));
		appendStringInfoString(&statement.sql, given ? "=" : "=DEFAULT");
		if (given)
			add_value(&statement, table, &edit->row, i);
		separator = ",";
	}
	if (separator[0] != ',')
		set_something(&statement, table, stored);

	add_key_condition(&statement, table, stored);
	return run_returning(&statement, view, edit);
}

/* The tombstone is read from the delta, because with no base_ttl none is kept. */
Written
sync_edit_delete(const SyncView *view, const SyncRow *stored)
{
	const SyncTable *table = view->table;
	int64 version = sync_row_meta(table, stored).version;
	Statement statement;
	StringInfoData item;
	Probe *history;
	LogEntry entry;
	SyncKey key;

	sync_statement_init(&statement, "DELETE FROM ");
	sync_statement_add_table(&statement, table->relid);
	add_key_condition(&statement, table, stored);
	if (sync_statement_run(&statement, false, NULL, NULL) == 0)
		return (Written){0};

	initStringInfo(&item);
	sync_row_key(table, stored, &key);
	history = sync_history_open(table);
	sync_history_start(history, table, &key, sync_own_xid(), sync_own_xid(),
					   SnapshotSelf);
	for (TimestampTz latest = 0; sync_history_next(history, table, &key, &entry);)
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
	return (Written){item.len > 0 ? item.data : "null"};
}
