/*-------------------------------------------------------------------------
 *
 * install.c
 *	  Putting the metadata columns and the triggers on a table, and taking them off.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/ddl.h"
#include "sync/admin/ddl.h"
#include "sync/admin/install.h"
#include "sync/clock.h"
#include "sync/table/catalog.h"
#include "sync/table/table.h"
#include "sync/table/triggers.h"

/*
 * Triggers fire in the byte order of their names.  Among ASCII names, we stamp a
 * row after the table's own triggers have had their say, and log it before they
 * can make more changes.
 */
static const struct
{
	const char *name;
	const char *events;
	bool per_row;
} definitions[NUM_SYNC_TRIGGERS] = {
	[SYNC_TRIGGER_BEFORE_DELETE] = {"~sync_ext_delete", "BEFORE DELETE", false},
	[SYNC_TRIGGER_BEFORE_ROW] = {"~sync_ext_stamp", "BEFORE INSERT OR UPDATE", true},
	[SYNC_TRIGGER_AFTER_ROW] = {"!sync_ext_log", "AFTER INSERT OR UPDATE OR DELETE",
								true},
	[SYNC_TRIGGER_AFTER_STATEMENT] = {"!sync_ext_flush",
									  "AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE",
									  false},
};

bool
sync_columns_any(Oid relid)
{
	for (SyncMetaColumn meta = 0; meta < NUM_META_COLUMNS; meta++)
	{
		if (get_attnum(relid, sync_meta_names[meta]) != InvalidAttrNumber)
			return true;
	}
	return false;
}

/* A constant default needs no rewrite, and stays with the old rows when dropped. */
void
sync_columns_add(Oid relid)
{
	const char *const defaults[NUM_META_COLUMNS] = {
		[META_VERSION] = "1",
		[META_CHANGED] = psprintf(INT64_FORMAT, sync_now_ms()),
		[META_DELETED] = "false",
		[META_TTL] = "NULL",
	};

	for (SyncMetaColumn meta = 0; meta < NUM_META_COLUMNS; meta++)
	{
		const char *name = quote_identifier(sync_meta_names[meta]);

		if (get_attnum(relid, sync_meta_names[meta]) != InvalidAttrNumber)
			(void) sync_meta_attnum(relid, meta);
		else
			sync_ddl(GetUserId(), "ALTER TABLE %s ADD %s %s DEFAULT %s",
					 ddl_relation_name(relid), name,
					 format_type_be(sync_meta_types[meta]), defaults[meta]);

		/* With no default, the trigger can tell what a statement left out. */
		sync_ddl(GetUserId(), "ALTER TABLE %s ALTER %s DROP DEFAULT",
				 ddl_relation_name(relid), name);
	}
	sync_ddl(GetUserId(), "ALTER TABLE %s ALTER _ttl DROP NOT NULL",
			 ddl_relation_name(relid));
}

static int
count_constraining_indexes(Oid relid)
{
	int count = 0;
	ListCell *member;
	ListCell *cell;

	foreach(member, find_all_inheritors(relid, NoLock, NULL))
	{
		Relation rel = table_open(lfirst_oid(member), NoLock);

		foreach(cell, RelationGetIndexList(rel))
		{
			Relation index = index_open(lfirst_oid(cell), AccessShareLock);

			count += index->rd_index->indisunique || index->rd_index->indisexclusion;
			index_close(index, AccessShareLock);
		}
		table_close(rel, NoLock);
	}
	return count;
}

/* Dropping a column drops the indexes that mention it, without a word. */
void
sync_columns_drop(Oid relid)
{
	int before = count_constraining_indexes(relid);

	for (SyncMetaColumn meta = 0; meta < NUM_META_COLUMNS; meta++)
		sync_ddl(GetUserId(), "ALTER TABLE %s DROP %s", ddl_relation_name(relid),
				 quote_identifier(sync_meta_names[meta]));

	if (count_constraining_indexes(relid) != before)
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("a unique or exclusion index on table \"%s\" depends on "
							   "its metadata columns",
							   get_rel_name(relid)),
						errhint("Pass drop_columns => false, and replace the index "
								"before you drop them.")));
}

/* Creating a trigger runs nobody's code, and partitions may have other owners. */
static void
create_trigger(Oid relid, SyncTrigger kind, const char *more_events,
			   const char *arguments)
{
	const VersioningTrigger *old = sync_trigger_among(sync_triggers_of(relid), kind);
	const char *name = quote_identifier(old != NULL ? old->name : definitions[kind].name);

	sync_ddl(BOOTSTRAP_SUPERUSERID,
			 "CREATE OR REPLACE TRIGGER %s %s%s ON %s FOR EACH %s EXECUTE FUNCTION "
			 "sync_ext.%s(%s)",
			 name, definitions[kind].events, more_events, ddl_relation_name(relid),
			 definitions[kind].per_row ? "ROW" : "STATEMENT",
			 sync_trigger_functions[kind], arguments);
}

static List *
family_of(Oid relid)
{
	return find_all_inheritors(relid, AccessShareLock, NULL);
}

/* Returns true if it found a trigger that did not fire on the origin. */
static bool
fire_always(Oid relid, bool even_if_disabled)
{
	bool was_off = false;
	ListCell *member;
	ListCell *cell;

	foreach(member, family_of(relid))
	{
		foreach(cell, sync_triggers_of(lfirst_oid(member)))
		{
			const VersioningTrigger *trigger = lfirst(cell);

			if (trigger->enabled == TRIGGER_FIRES_ALWAYS ||
				(trigger->enabled == TRIGGER_DISABLED && !even_if_disabled))
				continue;
			was_off |= trigger->enabled != TRIGGER_FIRES_ON_ORIGIN;
			sync_ddl(BOOTSTRAP_SUPERUSERID, "ALTER TABLE %s ENABLE ALWAYS TRIGGER %s",
					 ddl_relation_name(trigger->relid), quote_identifier(trigger->name));
		}
	}
	return was_off;
}

void
sync_triggers_fire_always(Oid relid)
{
	(void) fire_always(relid, false);
}

static bool
add_missing_triggers(Oid relid, bool per_row)
{
	List *triggers = sync_triggers_of(relid);
	bool added = false;

	for (SyncTrigger kind = 0; kind < NUM_SYNC_TRIGGERS; kind++)
	{
		if (definitions[kind].per_row == per_row &&
			sync_trigger_among(triggers, kind) == NULL)
		{
			create_trigger(relid, kind, "", "");
			added = true;
		}
	}
	return added;
}

/* Statement triggers are not inherited, but a statement can name a partition. */
static bool
add_statement_triggers(Oid relid)
{
	bool added = false;
	ListCell *cell;

	foreach(cell, family_of(relid))
		added |= add_missing_triggers(lfirst_oid(cell), false);
	return added;
}

void
sync_triggers_add_to_partition(Oid relid)
{
	if (add_statement_triggers(relid))
		sync_triggers_fire_always(relid);
}

void
sync_triggers_store(Oid relid, const SyncSettings *settings)
{
	create_trigger(relid, SYNC_TRIGGER_AFTER_STATEMENT, "",
				   sync_settings_arguments(settings));
	sync_triggers_fire_always(relid);
}

bool
sync_triggers_install(Oid relid, const SyncSettings *settings)
{
	bool had_gap = fire_always(relid, true);

	had_gap |= add_missing_triggers(relid, true);
	had_gap |= add_statement_triggers(relid);

	/* A BEFORE DELETE trigger costs a row lock, so is there only to guard tombstones. */
	create_trigger(relid, SYNC_TRIGGER_BEFORE_ROW,
				   settings->tombstones == TOMBSTONES_IN_TABLE ? " OR DELETE" : "", "");
	sync_triggers_store(relid, settings);
	return had_gap;
}

/* Parents come first in a family, and take their row triggers' clones with them. */
void
sync_triggers_remove(Oid relid)
{
	ListCell *member;
	ListCell *cell;

	foreach(member, family_of(relid))
	{
		foreach(cell, sync_triggers_of(lfirst_oid(member)))
			sync_ddl(BOOTSTRAP_SUPERUSERID, "DROP TRIGGER %s ON %s",
					 quote_identifier(((VersioningTrigger *) lfirst(cell))->name),
					 ddl_relation_name(lfirst_oid(member)));
	}
}
