/*-------------------------------------------------------------------------
 *
 * sides.c
 *	  Creating the side tables, and keeping them in step with their table.
 *
 * They are ordinary tables, so pg_dump takes them along, and they mirror the table
 * column by column, by name.  A mirror has no constraints, modifiers or domains, so
 * that old values never stand in the way of a migration.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/attempt.h"
#include "common/catalog.h"
#include "common/role.h"
#include "sync/admin/ddl.h"
#include "sync/admin/former.h"
#include "sync/admin/sides.h"
#include "sync/log/state.h"
#include "sync/table/catalog.h"
#include "sync/table/layout.h"

/* Leaves room in a name for a number and the longest suffix. */
#define MAX_STEM_BYTES 44

/* A column that a side table should have. */
typedef struct Mirror
{
	const char *name;
	Oid type;
	Oid collation;
} Mirror;

typedef struct Side
{
	Oid relid;
	Oid owner;
	const char *name;
} Side;

char *
sync_choose_log_name(Oid relid)
{
	char *name = get_rel_name(relid);
	char *stem = pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), MAX_STEM_BYTES));

	/* Tables of one name, in several schemas, may be enabled at once. */
	LockDatabaseObject(NamespaceRelationId, get_namespace_oid("sync_ext", false),
					   (uint16) (string_hash(stem, NAMEDATALEN) | 1), ExclusiveLock);

	for (int number = 1;; number++)
	{
		char *candidate = number == 1 ? stem : psprintf("%s_%d", stem, number);
		bool taken = false;

		for (SideKind kind = 0; kind < NUM_SIDES; kind++)
			taken |= OidIsValid(sync_side_relid(candidate, kind));
		if (!taken)
			return candidate;
	}
}

static Side
side_of(Oid relid, const SyncSettings *settings, SideKind kind)
{
	return (Side){sync_own_side_relid(relid, settings, kind), sync_relation_owner(relid),
				  sync_side_name(settings->log_name, kind)};
}

static TupleDesc
columns_of(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	TupleDesc desc = CreateTupleDescCopyConstr(RelationGetDescr(rel));

	table_close(rel, NoLock);
	return desc;
}

static List *
wanted_mirrors(Oid relid, const SyncSettings *settings)
{
	TupleDesc desc = columns_of(relid);
	List *mirrors = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Mirror *mirror;

		if (!sync_column_is_logged(settings, attribute))
			continue;
		mirror = palloc(sizeof(Mirror));
		*mirror = (Mirror){
			.name = NameStr(attribute->attname),
			.type = getBaseType(attribute->atttypid),
			.collation = attribute->attcollation,
		};
		mirrors = lappend(mirrors, mirror);

		if (settings->partition_by != NULL &&
			strcmp(mirror->name, settings->partition_by) == 0)
		{
			Mirror *tenant = palloc(sizeof(Mirror));

			*tenant = (Mirror){TENANT_COLUMN, mirror->type, mirror->collation};
			mirrors = lappend(mirrors, tenant);
		}
	}
	return mirrors;
}

static char *
type_name(const Mirror *mirror)
{
	return format_type_extended(mirror->type, -1,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static char *
type_clause(const Mirror *mirror)
{
	char *type = type_name(mirror);

	if (mirror->collation == get_typcollation(mirror->type))
		return type;
	return psprintf("%s COLLATE %s", type, sync_collation_name(mirror->collation));
}

/* A policy could misjudge them, so make them drafts, which no policy lets through. */
static void
distrust_images(Oid relid, const Side *side)
{
	if (OidIsValid(side->relid) && catalog_has_row_security(relid))
		sync_ddl(side->owner, "ALTER TABLE %s ALTER %s TYPE boolean USING true",
				 side->name, sync_side_layouts[SIDE_DELTA].columns[LOG_DRAFT].name);
}

void
sync_sides_distrust_images(Oid relid, const SyncSettings *settings)
{
	for (SideKind kind = SIDE_DELTA; kind <= SIDE_TOMBSTONES; kind++)
	{
		Side side = side_of(relid, settings, kind);

		distrust_images(relid, &side);
	}
}

typedef struct Retype
{
	const Side *side;
	const Mirror *mirror;
	const char *source;
} Retype;

static bool
run_retype(void *arg)
{
	const Retype *retype = arg;

	sync_ddl(retype->side->owner, "ALTER TABLE %s ALTER %s TYPE %s USING %s::%s",
			 retype->side->name, quote_identifier(retype->mirror->name),
			 type_clause(retype->mirror), retype->source, type_name(retype->mirror));
	return true;
}

/* Old values that cannot be cast are given up; and without its key, so is all history. */
static void
retype_mirror(Oid relid, const Side *side, const Mirror *mirror)
{
	const char *name = quote_identifier(mirror->name);

	if (attempt_call(run_retype, &(Retype){side, mirror, name}) == NULL ||
		attempt_call(run_retype, &(Retype){side, mirror, psprintf("%s::text", name)}) ==
			NULL)
		return;

	if (sync_names_contain(sync_primary_key(relid), mirror->name))
		sync_ddl(side->owner, "TRUNCATE %s", side->name);
	(void) run_retype(&(Retype){side, mirror, "NULL"});
	distrust_images(relid, side);
}

/*
 * A large value arrives compressed, or has just been found not to compress.  Trying
 * again would cost ten times what copying it does.
 */
static void
skip_compression(const Side *side)
{
	TupleDesc desc = columns_of(side->relid);
	StringInfoData actions;

	initStringInfo(&actions);
	for (int i = NUM_LOG_COLUMNS; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (!attribute->attisdropped && attribute->attstorage == TYPSTORAGE_EXTENDED)
			appendStringInfo(&actions, "%sALTER %s SET STORAGE EXTERNAL",
							 actions.len > 0 ? ", " : "",
							 quote_identifier(NameStr(attribute->attname)));
	}
	if (actions.len > 0)
		sync_ddl(side->owner, "ALTER TABLE %s %s", side->name, actions.data);
}

static bool
mirror_side(Oid relid, const SyncSettings *settings, SideKind kind, const List *mirrors)
{
	Side side = side_of(relid, settings, kind);
	List *names = NIL;
	bool changed = false;
	TupleDesc desc;
	ListCell *cell;

	if (!OidIsValid(side.relid))
		return false;
	desc = columns_of(side.relid);

	foreach(cell, mirrors)
	{
		const Mirror *mirror = lfirst(cell);
		AttrNumber attnum = get_attnum(side.relid, mirror->name);

		names = lappend(names, unconstify(char *, mirror->name));
		if (attnum <= NUM_LOG_COLUMNS)
		{
			sync_ddl(side.owner, "ALTER TABLE %s ADD %s %s", side.name,
					 quote_identifier(mirror->name), type_clause(mirror));
			changed |= strcmp(mirror->name, TENANT_COLUMN) == 0 ||
					   sync_column_has_missing_value(relid, mirror->name);

			/* The older tombstones must be found under their tenants too. */
			if (kind == SIDE_TOMBSTONES && strcmp(mirror->name, TENANT_COLUMN) == 0)
				(void) run_retype(
					&(Retype){&side, mirror, quote_identifier(settings->partition_by)});
		}
		else if (TupleDescAttr(desc, attnum - 1)->atttypid != mirror->type ||
				 TupleDescAttr(desc, attnum - 1)->attcollation != mirror->collation)
		{
			retype_mirror(relid, &side, mirror);
			changed = true;
		}
	}

	for (int i = NUM_LOG_COLUMNS; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (!attribute->attisdropped &&
			!sync_names_contain(names, NameStr(attribute->attname)))
		{
			sync_ddl(side.owner, "ALTER TABLE %s DROP %s", side.name,
					 quote_identifier(NameStr(attribute->attname)));
			changed = true;
		}
	}
	skip_compression(&side);
	return changed;
}

/* pg_read_all_data may read any table, but is still subject to policies. */
static void
mirror_row_security(Oid relid, const SyncSettings *settings)
{
	bool wanted = catalog_has_row_security(relid);

	for (SideKind kind = 0; kind < NUM_SIDES; kind++)
	{
		Side side = side_of(relid, settings, kind);

		if (OidIsValid(side.relid) && catalog_has_row_security(side.relid) != wanted)
			sync_ddl(side.owner, "ALTER TABLE %s %s ROW LEVEL SECURITY", side.name,
					 wanted ? "ENABLE" : "DISABLE");
	}
}

bool
sync_sides_mirror(Oid relid, const SyncSettings *settings)
{
	List *mirrors = wanted_mirrors(relid, settings);
	bool changed = mirror_side(relid, settings, SIDE_DELTA, mirrors);

	mirror_row_security(relid, settings);
	return mirror_side(relid, settings, SIDE_TOMBSTONES, mirrors) || changed;
}

static void
give_to(const char *side_name, Oid owner)
{
	sync_ddl(BOOTSTRAP_SUPERUSERID, "ALTER TABLE %s OWNER TO %s", side_name,
			 quote_identifier(GetUserNameFromId(owner, false)));
}

static void
create_side(Oid relid, const SyncSettings *settings, SideKind kind)
{
	const SideLayout *layout = &sync_side_layouts[kind];
	Side side = side_of(relid, settings, kind);
	StringInfoData columns;
	ListCell *cell;

	initStringInfo(&columns);
	for (int i = 0; i < layout->ncolumns; i++)
		appendStringInfo(&columns, "%s%s %s %s", i > 0 ? ", " : "",
						 quote_identifier(layout->columns[i].name),
						 format_type_be_qualified(layout->columns[i].type),
						 layout->columns[i].options);
	foreach(cell, kind != SIDE_RECEIPTS ? wanted_mirrors(relid, settings) : NIL)
		appendStringInfo(&columns, ", %s %s",
						 quote_identifier(((Mirror *) lfirst(cell))->name),
						 type_clause(lfirst(cell)));

	/* Rows only come and go, so vacuum soon after a purge keeps the size level. */
	sync_ddl(
		BOOTSTRAP_SUPERUSERID,
		"CREATE TABLE %s (%s) USING heap WITH (autovacuum_vacuum_scale_factor = 0.05)",
		side.name, columns.data);
	role_make_private(sync_side_relid(settings->log_name, kind));
	if (kind == SIDE_DELTA)
		sync_ddl(BOOTSTRAP_SUPERUSERID,
				 "CREATE TRIGGER edited AFTER UPDATE OR DELETE OR TRUNCATE ON %s EXECUTE "
				 "FUNCTION sync_ext.history_edited()",
				 side.name);
	give_to(side.name, side.owner);
}

static bool
was_side_of(Oid relid, Oid side)
{
	Oid owner = sync_relation_owner(side);

	return OidIsValid(owner) &&
		   (owner == sync_relation_owner(relid) || sync_formerly_owned_by(relid, owner));
}

static void
drop_side(Oid relid, const char *log_name, SideKind kind)
{
	Oid side = sync_side_relid(log_name, kind);

	if (!was_side_of(relid, side))
		return;
	sync_ddl(BOOTSTRAP_SUPERUSERID, "DROP TABLE %s", sync_side_name(log_name, kind));
	if (kind == SIDE_DELTA)
		sync_state_remove(side);
}

static bool
is_sound(const Side *side, SideKind kind)
{
	Relation rel = table_open(side->relid, AccessShareLock);
	bool sound = sync_side_is_sound(rel, kind);

	table_close(rel, NoLock);
	return sound;
}

static bool
has_index(const Side *side, SideIndex index, List *keys)
{
	Relation rel = table_open(side->relid, AccessShareLock);
	bool found = OidIsValid(sync_side_find_index(rel, index, keys));

	table_close(rel, NoLock);
	return found;
}

static void
create_index(const Side *side, SideIndex index, List *keys)
{
	sync_ddl(BOOTSTRAP_SUPERUSERID,
			 "CREATE INDEX ON %s (%s) WITH (deduplicate_items = off)%s", side->name,
			 sync_names_quote(sync_side_index_columns(index, keys)),
			 index == DELTA_BY_KEY
				 ? psprintf(" WHERE %s <> '%c'",
							sync_side_layouts[SIDE_DELTA].columns[LOG_OP].name, OP_INSERT)
				 : "");
}

bool
sync_sides_repair(Oid relid, const SyncSettings *settings)
{
	List *keys = sync_primary_key(relid);
	bool changed = false;

	for (SideKind kind = 0; kind < NUM_SIDES; kind++)
	{
		Side side = side_of(relid, settings, kind);

		if (!OidIsValid(side.relid) || !is_sound(&side, kind))
		{
			drop_side(relid, settings->log_name, kind);
			create_side(relid, settings, kind);
			changed = true;
		}
	}
	changed |= sync_sides_mirror(relid, settings);

	for (SideIndex index = 0; index < NUM_SIDE_INDEXES; index++)
	{
		Side side = side_of(relid, settings, sync_side_of_index(index));
		bool by_tenant = index == DELTA_BY_TENANT || index == TOMBSTONES_BY_TENANT;

		if ((!by_tenant || settings->partition_by != NULL) &&
			!has_index(&side, index, keys))
			create_index(&side, index, keys);
	}
	return changed;
}

void
sync_sides_check_key(Oid relid, const SyncSettings *settings)
{
	Side side = side_of(relid, settings, SIDE_TOMBSTONES);
	List *keys = sync_primary_key(relid);

	if (OidIsValid(side.relid) && !has_index(&side, TOMBSTONES_BY_KEY, keys))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				 errmsg("cannot change the primary key of versioned table \"%s\"",
						get_rel_name(relid)),
				 errhint("Call sync.disable() first, and sync.enable() afterwards.")));
}

static void
alter_mirrors(Oid relid, const SyncSettings *settings, const char *column,
			  const char *action)
{
	for (SideKind kind = SIDE_DELTA; kind <= SIDE_TOMBSTONES; kind++)
	{
		Side side = side_of(relid, settings, kind);

		if (OidIsValid(side.relid) && get_attnum(side.relid, column) > NUM_LOG_COLUMNS)
			sync_ddl(side.owner, "ALTER TABLE %s %s", side.name, action);
	}
}

void
sync_sides_rename_column(Oid relid, const SyncSettings *settings, const char *from,
						 const char *to)
{
	alter_mirrors(
		relid, settings, from,
		psprintf("RENAME %s TO %s", quote_identifier(from), quote_identifier(to)));
}

void
sync_sides_drop_column(Oid relid, const SyncSettings *settings, const char *name)
{
	alter_mirrors(relid, settings, name, psprintf("DROP %s", quote_identifier(name)));
}

void
sync_sides_follow_owner(Oid relid, const char *log_name)
{
	for (SideKind kind = 0; kind < NUM_SIDES; kind++)
	{
		if (was_side_of(relid, sync_side_relid(log_name, kind)))
			give_to(sync_side_name(log_name, kind), sync_relation_owner(relid));
	}
}

void
sync_sides_drop(Oid relid, const char *log_name)
{
	for (SideKind kind = 0; kind < NUM_SIDES; kind++)
		drop_side(relid, log_name, kind);
}
