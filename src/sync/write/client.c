/*-------------------------------------------------------------------------
 *
 * client.c
 *	  Which client a change is made for, and how much of it the client meant.
 *
 * A client does not conflict with what its own mutations caused.  But its copy lacks
 * what triggers and cascades did, so an item that it sends back must not undo that.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "sync/jsonb.h"
#include "sync/table/row.h"
#include "sync/write/client.h"

int64 sync_current_client;
const ClientWrite *sync_current_write;

/* NULL unless the client is writing this very row. */
static const ClientWrite *
write_of(const SyncTable *table, const SyncRow *row)
{
	const ClientWrite *write = sync_current_write;

	return write != NULL && write->relid == table->relid &&
				   sync_row_has_this_key(table, row, &write->key)
			   ? write
			   : NULL;
}

/*
 * A BEFORE trigger may adjust what the client asked for, and that is still its edit:
 * its copy no longer has the old value.  What it does have we must not log, for that
 * may be a password that the trigger hashed.
 */
static bool
is_side_effect(const SyncTable *table, const ClientWrite *write, const SyncRow *old_row,
			   const SyncRow *new_row, int column)
{
	bool given = write != NULL && bms_is_member(column, write->given);

	if (old_row == NULL)
		return given && SyncRowIsNull(write->row, column) &&
			   !SyncRowIsNull(new_row, column);
	if (sync_fields_identical(table, column, old_row, new_row))
		return false;
	if (!given)
		return write == NULL || !bms_is_member(column, write->defaulted);
	if (sync_row_meta(table, old_row).version == write->version)
		return sync_fields_identical(table, column, old_row, write->row);
	return !sync_fields_identical(table, column, new_row, write->row);
}

Jsonb *
sync_client_side_effects(const SyncTable *table, const SyncRow *old_row,
						 const SyncRow *new_row)
{
	const ClientWrite *write;
	List *names = NIL;

	if (sync_current_client == 0)
		return NULL;

	write = write_of(table, new_row);
	for (int i = 0; i < table->ncolumns; i++)
	{
		if (!table->columns[i].is_computed &&
			is_side_effect(table, write, old_row, new_row, i))
			names = lappend(names, sync_jsonb_string(table->columns[i].name));
	}
	return names != NIL ? sync_jsonb_array(names) : NULL;
}
