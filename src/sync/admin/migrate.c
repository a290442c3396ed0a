/*-------------------------------------------------------------------------
 *
 * migrate.c
 *	  Following DDL on a versioned table.
 *
 * The side tables follow the columns; what would break versioning is refused; and
 * what changes clients' rows without firing a row trigger resets them.
 *
 * pg_restore's DDL comes through here too, while keys, indexes and triggers are
 * still missing.  So we look at those only after a command that takes one away,
 * and create triggers only for a partition that is new.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/catalog.h"
#include "common/compat.h"
#include "sync/access/probe.h"
#include "sync/admin/eligible.h"
#include "sync/admin/former.h"
#include "sync/admin/install.h"
#include "sync/admin/migrate.h"
#include "sync/admin/sides.h"
#include "sync/admin/sweep.h"
#include "sync/log/state.h"
#include "sync/table/catalog.h"
#include "sync/table/layout.h"
#include "sync/table/table.h"
#include "sync/write/outbox.h"

typedef struct Migration
{
	Oid relid; /* what the statement named */
	Oid root;
	SyncSettings *settings;
	const char *reset_reason; /* or NULL */
	bool values_changed;      /* by a USING clause, which history cannot follow */
} Migration;

/* The table that the current ATTACH PARTITION has had the metadata added to, if any. */
static Oid given_columns;

static bool
begin(Migration *migration, Oid relid)
{
	*migration = (Migration){relid, sync_partition_root(relid)};
	migration->settings = sync_settings_of(migration->root);
	return migration->settings != NULL;
}

static void
finish(const Migration *migration)
{
	if (migration->reset_reason != NULL)
		sync_reset_clients(migration->root, migration->settings, migration->reset_reason);
}

void
sync_migrate_reset(Oid relid, const char *reason)
{
	Migration migration;

	if (begin(&migration, relid))
		sync_reset_clients(migration.root, migration.settings, reason);
}

static Oid
look_up_partition(const AlterTableCmd *command)
{
	return RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true);
}

/* Looked up a second time, the name could have come to mean anybody's table. */
static Oid
partition_of(const Migration *migration, const AlterTableCmd *command)
{
	Oid partition = look_up_partition(command);

	if (command->subtype == AT_AttachPartition
			? !list_member_oid(sync_inheritance_parents(partition), migration->relid)
			: sync_former_parent(partition) != migration->relid)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("partition of versioned table \"%s\" was renamed concurrently",
						get_rel_name(migration->root))));
	return partition;
}

static bool
has_rows(Oid relid)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	bool found = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
		found = found || (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION &&
						  sync_count_rows(lfirst_oid(cell), snapshot, 1) > 0);
	UnregisterSnapshot(snapshot);
	return found;
}

/* What is amiss with the tables or their owner, the command itself will tell. */
static bool
begin_early(Migration *migration, const AlterTableStmt *statement)
{
	return begin(migration, RangeVarGetRelid(statement->relation, NoLock, true)) &&
		   object_ownercheck(RelationRelationId, migration->relid, GetUserId());
}

static void
prepare_attach(const AlterTableStmt *statement, Oid partition)
{
	Migration migration;

	if (sync_settings_of(partition) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("versioned table \"%s\" cannot become a partition",
					get_rel_name(partition)),
			 errhint(
				 "Call sync.disable() on it first, and version the partitioned table.")));

	if (begin_early(&migration, statement) &&
		object_ownercheck(RelationRelationId, partition, GetUserId()) &&
		!get_rel_relispartition(partition) &&
		get_attnum(partition, sync_meta_names[META_DELETED]) == InvalidAttrNumber)
	{
		if (!sync_columns_any(partition))
			given_columns = partition;
		sync_columns_add(partition);
	}
}

/* Its first transaction hides the rows, and its second may never come. */
static void
prepare_concurrent_detach(const AlterTableStmt *statement, Oid partition)
{
	Migration migration;

	if (!begin_early(&migration, statement))
		return;

	/* These are the locks that the command is about to take. */
	LockRelationOid(migration.relid, ShareUpdateExclusiveLock);
	if (!list_member_oid(sync_inheritance_parents(partition), migration.relid))
		return;
	LockRelationOid(partition, ShareUpdateExclusiveLock);

	if (has_rows(partition))
		sync_reset_clients(migration.root, migration.settings, "partition detached");
}

void
sync_migrate_prepare(const AlterTableStmt *statement)
{
	const AlterTableCmd *command = linitial(statement->cmds);
	Oid partition;

	given_columns = InvalidOid;
	if ((command->subtype != AT_AttachPartition &&
		 command->subtype != AT_DetachPartition) ||
		!OidIsValid(partition = look_up_partition(command)))
		return;

	if (command->subtype == AT_AttachPartition)
		prepare_attach(statement, partition);
	else if (castNode(PartitionCmd, command->def)->concurrent)
		prepare_concurrent_detach(statement, partition);
}

static void
welcome_partition(Oid relid)
{
	sync_check_family(relid);
	sync_triggers_add_to_partition(relid);
}

static void
follow_attach(Migration *migration, Oid partition)
{
	welcome_partition(partition);
	if (!has_rows(partition))
		return;
	migration->reset_reason = "partition attached";

	/* A scan is needless if we have only just added the columns. */
	if (partition != given_columns)
		sync_adopt_rows(sync_table_open(migration->root), partition);
}

static void
follow_detach(Migration *migration, Oid partition)
{
	sync_triggers_remove(partition);
	if (has_rows(partition))
		migration->reset_reason = "partition detached";
}

/* Has this transaction turned on a trigger of ours that was not firing? */
static bool
closed_a_gap(Oid relid)
{
	ListCell *member;
	ListCell *cell;

	foreach(member, find_all_inheritors(relid, NoLock, NULL))
	{
		foreach(cell, sync_former_triggers_of(lfirst_oid(member)))
		{
			char enabled = ((VersioningTrigger *) lfirst(cell))->enabled;

			if (enabled == TRIGGER_DISABLED || enabled == TRIGGER_FIRES_ON_REPLICA)
				return true;
		}
	}
	return false;
}

static void
follow_command(Migration *migration, const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_AlterColumnType:
			if (!sync_names_contain(migration->settings->exclude_columns, command->name))
			{
				migration->reset_reason = "column retyped";
				migration->values_changed |=
					castNode(ColumnDef, command->def)->raw_default != NULL;
			}
			break;
		case AT_EnableRowSecurity:
		case AT_DisableRowSecurity:
		case AT_ForceRowSecurity:
		case AT_NoForceRowSecurity:
			if (migration->relid == migration->root)
				migration->reset_reason = "policy changed";
			break;
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
			if (closed_a_gap(migration->relid))
				migration->reset_reason = "trigger re-enabled";
			sync_triggers_fire_always(migration->relid);
			break;
		case AT_AttachPartition:
			follow_attach(migration, partition_of(migration, command));
			break;
		case AT_DetachPartition:
		case AT_DetachPartitionFinalize:
			follow_detach(migration, partition_of(migration, command));
			break;
		case AT_ChangeOwner:
			sync_sides_follow_owner(migration->root, migration->settings->log_name);
			sync_outbox_connect(migration->root, NULL, migration->settings->topic);

			/* Policies do not bind the owner. */
			if (catalog_has_row_security(migration->root))
				migration->reset_reason = "owner changed";
			break;
		default:
			break;
	}
}

static void
store_if_changed(const Migration *migration)
{
	if (strcmp(sync_settings_arguments(migration->settings),
			   sync_settings_arguments(sync_settings_of(migration->root))) != 0)
		sync_triggers_store(migration->root, migration->settings);
}

static void
rename_among(List *names, const char *from, char *to)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), from) == 0)
			lfirst(cell) = to;
	}
	sync_names_sort(names);
}

static void
follow_rename(Migration *migration, const char *from, char *to)
{
	SyncSettings *settings = migration->settings;

	if (!sync_names_contain(settings->exclude_columns, from))
		migration->reset_reason = "column renamed";
	sync_sides_rename_column(migration->root, settings, from, to);

	rename_among(settings->set_columns, from, to);
	rename_among(settings->exclude_columns, from, to);
	if (settings->partition_by != NULL && strcmp(settings->partition_by, from) == 0)
		settings->partition_by = to;
	store_if_changed(migration);
}

void
sync_migrate(Oid relid, Node *statement)
{
	Migration migration;
	ListCell *cell;

	if (!begin(&migration, relid))
	{
		sync_check_neighbour(relid);
		return;
	}

	if (IsA(statement, AlterTableStmt))
	{
		foreach(cell, castNode(AlterTableStmt, statement)->cmds)
			follow_command(&migration, lfirst(cell));
	}
	else if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = castNode(RenameStmt, statement);

		if (rename->renameType == OBJECT_COLUMN)
			follow_rename(&migration, rename->subname, rename->newname);
	}
	else if (!IsA(statement, IndexStmt) && relid != migration.root)
		welcome_partition(relid);

	sync_check_storage(relid);
	sync_check_table(migration.root, migration.settings);
	sync_check_neighbour(relid);
	if (relid == migration.root && sync_sides_mirror(relid, migration.settings) &&
		migration.reset_reason == NULL)
		migration.reset_reason = "column added with a default";
	if (migration.values_changed)
		sync_sides_distrust_images(migration.root, migration.settings);

	/*
	 * The tombstones in the table may have new keys, under which nothing would
	 * purge them.
	 */
	if (migration.values_changed && migration.settings->tombstones == TOMBSTONES_IN_TABLE)
		sync_adopt_rows(sync_table_open(migration.root), migration.root);
	finish(&migration);
}

static List *
without_name(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) == 0)
			names = foreach_delete_current(names, cell);
	}
	return names;
}

void
sync_migrate_dropped_column(Oid relid, const char *name)
{
	Migration migration;
	SyncSettings *settings;

	if (!begin(&migration, relid) || relid != migration.root)
		return;
	settings = migration.settings;

	sync_check_table(relid, settings);
	sync_sides_check_key(relid, settings);
	sync_sides_drop_column(relid, settings, name);
	if (!sync_names_contain(settings->exclude_columns, name))
		migration.reset_reason = "column dropped";

	if (settings->partition_by != NULL && strcmp(settings->partition_by, name) == 0)
	{
		settings->partition_by = NULL;
		sync_sides_drop_column(relid, settings, TENANT_COLUMN);
	}

	/* The same statement may have added the column again. */
	if (get_attnum(relid, name) == InvalidAttrNumber)
	{
		settings->set_columns = without_name(settings->set_columns, name);
		settings->exclude_columns = without_name(settings->exclude_columns, name);
	}
	store_if_changed(&migration);
	finish(&migration);
}

void
sync_migrate_dropped_constraint(Oid relid)
{
	const SyncSettings *settings = sync_settings_of(relid);

	if (settings != NULL)
		sync_sides_check_key(relid, settings);
}
