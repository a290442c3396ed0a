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
const ClientUpdate *sync_current_update;

static bool
was_asked_for(const SyncTable *table, const SyncRow *new_row, int column)
{
	const ClientUpdate *update = sync_current_update;

	if (update == NULL || update->relid != table->relid ||
		!sync_row_has_this_key(table, new_row, &update->key))
		return false;
	if (bms_is_member(column, update->given))
		return sync_fields_identical(table, column, new_row, update->row);
	return bms_is_member(column, update->defaulted);
}

Jsonb *
sync_client_side_effects(const SyncTable *table, const SyncRow *old_row,
						 const SyncRow *new_row)
{
	List *names = NIL;

	if (sync_current_client == 0)
		return NULL;

	for (int i = 0; i < table->ncolumns; i++)
	{
		if (!table->columns[i].is_computed &&
			!sync_fields_identical(table, i, old_row, new_row) &&
			!was_asked_for(table, new_row, i))
			names = lappend(names, sync_jsonb_string(table->columns[i].name));
	}
	return names != NIL ? sync_jsonb_array(names) : NULL;
}
