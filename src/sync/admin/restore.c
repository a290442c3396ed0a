/*-------------------------------------------------------------------------
 *
 * restore.c
 *	  Taking up a versioned table whose triggers a dump has created.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "sync/admin/eligible.h"
#include "sync/admin/install.h"
#include "sync/admin/migrate.h"
#include "sync/admin/restore.h"
#include "sync/admin/sides.h"
#include "sync/admin/sweep.h"
#include "sync/table/catalog.h"
#include "sync/table/triggers.h"

/* Restored tables whose in_table tombstones we must list once they have all triggers. */
static List *lack_tombstones;

static bool
is_log_of_another(Oid relid, const char *log_name)
{
	ListCell *cell;

	foreach(cell, sync_list_tables())
	{
		const SyncSettings *settings =
			lfirst_oid(cell) != relid ? sync_settings_of(lfirst_oid(cell)) : NULL;

		if (settings != NULL && strcmp(settings->log_name, log_name) == 0 &&
			OidIsValid(sync_own_side_relid(lfirst_oid(cell), settings, SIDE_DELTA)))
			return true;
	}
	return false;
}

/* A copy of a table, or one restored without its side tables, gets new ones. */
static void
accept_settings(Oid relid, const List *triggers)
{
	SyncSettings *settings = sync_settings_require(relid);
	int count = 0;
	ListCell *cell;

	foreach(cell, triggers)
		count += ((VersioningTrigger *) lfirst(cell))->has_settings;
	if (count > 1)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("table \"%s\" is already versioned", get_rel_name(relid))));
	sync_check_table(relid, settings);

	if (OidIsValid(sync_own_side_relid(relid, settings, SIDE_DELTA)) &&
		!is_log_of_another(relid, settings->log_name))
		return;

	sync_check_key(relid, settings);
	settings->log_name = sync_choose_log_name(relid);
	(void) sync_sides_repair(relid, settings);
	sync_triggers_store(relid, settings);
	if (settings->tombstones == TOMBSTONES_IN_TABLE)
	{
		MemoryContext old_context = MemoryContextSwitchTo(TopMemoryContext);

		lack_tombstones = list_append_unique_oid(lack_tombstones, relid);
		MemoryContextSwitchTo(old_context);
	}
}

void
sync_restore_trigger(Oid relid, const char *name)
{
	List *triggers = sync_triggers_of(relid);
	ListCell *cell;

	foreach(cell, triggers)
	{
		const VersioningTrigger *trigger = lfirst(cell);

		if (strcmp(trigger->name, name) != 0)
			continue;
		if (trigger->has_settings)
			accept_settings(relid, triggers);
		sync_migrate_reset(relid, "restore");
	}

	if (list_member_oid(lack_tombstones, relid) &&
		list_length(triggers) == NUM_SYNC_TRIGGERS)
	{
		lack_tombstones = list_delete_oid(lack_tombstones, relid);
		sync_adopt_rows(sync_table_open(relid), relid);
	}
}
