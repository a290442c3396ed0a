/*-------------------------------------------------------------------------
 *
 * edit.c
 *	  An item that a client sent, checked and converted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/array.h"

#include "sync/errors.h"
#include "sync/hstore.h"
#include "sync/jsonb.h"
#include "sync/mutate/edit.h"
#include "sync/table/row.h"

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

/* Some extensions give bad input no SQLSTATE, and a push would take that for a fault. */
static SyncRow
parse_field(SyncTable *table, const SyncColumn *column, Jsonb *value)
{
	MemoryContext context = CurrentMemoryContext;
	List *field = sync_jsonb_add_field(NIL, column->name,
									   sync_hstore_input(column->base_type, value));
	SyncRow row;

	PG_TRY();
	{
		row = sync_item_parse(table, sync_jsonb_object(field));
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_INTERNAL_ERROR ||
			column->base_type < FirstNormalObjectId)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		error->sqlerrcode = ERRCODE_INVALID_TEXT_REPRESENTATION;
		ReThrowError(error);
	}
	PG_END_TRY();
	return row;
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
			SyncRow parsed = parse_field(table, &table->columns[index], field->value);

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
