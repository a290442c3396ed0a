/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  Making, mending and dropping the tables of a queue.
 *
 * They are ordinary tables and no members of the extension, so pg_dump dumps
 * them and DROP EXTENSION leaves them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "executor/spi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/ddl.h"
#include "common/role.h"
#include "queue/admin/ddl.h"
#include "queue/table/shape.h"

/* A superuser's GRANT is recorded as the owner's. */
void
queue_ddl_set_privileges(Oid relid, Oid roleid, const char *privileges, bool granted)
{
	SavedRole saved;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run(granted ? "GRANT %s ON %s TO %s" : "REVOKE %s ON %s FROM %s", privileges,
			ddl_relation_name(relid),
			roleid == ACL_ID_PUBLIC ? "PUBLIC"
									: quote_identifier(GetUserNameFromId(roleid, false)));
	role_leave(&saved);
}

void
queue_ddl_hand_over(Oid relid, Oid owner)
{
	/* The superuser's default privileges are meant for its own tables. */
	if (owner == BOOTSTRAP_SUPERUSERID)
		return;
	role_make_private(relid);
	ddl_run("ALTER TABLE %s OWNER TO %s", ddl_relation_name(relid),
			quote_identifier(GetUserNameFromId(owner, false)));
}

QueueSite
queue_site(const Queue *queue)
{
	return (QueueSite){queue->info.is_pgmq ? PGMQ_SCHEMA : QUEUE_SCHEMA,
					   pstrdup(queue->name), queue->rel->rd_rel->relowner,
					   queue->rel->rd_rel->relrowsecurity};
}

static Oid
find_relation(const QueueSite *site, const char *name)
{
	return get_relname_relid(name, get_namespace_oid(site->schema, false));
}

Oid
queue_ddl_find_table(const QueueSite *site, TableId table)
{
	return find_relation(site, qlayout_table_name(table, site->name));
}

static char *
quoted_table(const QueueSite *site, TableId table)
{
	return quote_qualified_identifier(site->schema,
									  qlayout_table_name(table, site->name));
}

void
queue_ddl_drop_table(const QueueSite *site, TableId table)
{
	if (OidIsValid(queue_ddl_find_table(site, table)))
		ddl_run("DROP TABLE %s", quoted_table(site, table));
}

static char *
index_name(const QueueSite *site, TableId table, int index)
{
	return psprintf("%s%s", qlayout_tables[table].indexes[index].prefix,
					qlayout_table_name(table, site->name));
}

static const char *
index_columns(const TableLayout *def, int index)
{
	const IndexLayout *wanted = &def->indexes[index];
	const char *first = def->columns[wanted->columns[0]].name;

	if (wanted->ncolumns == 1)
		return first;
	return psprintf("%s, %s", first, def->columns[wanted->columns[1]].name);
}

/* A table's first index, as a constraint. */
static char *
primary_key(const QueueSite *site, TableId table)
{
	const TableLayout *def = &qlayout_tables[table];

	return psprintf("CONSTRAINT %s PRIMARY KEY (%s) %s",
					quote_identifier(index_name(site, table, 0)), index_columns(def, 0),
					def->indexes[0].half_full ? "WITH (fillfactor = 45)" : "");
}

static void
create_table(const QueueSite *site, TableId table)
{
	const TableLayout *def = &qlayout_tables[table];
	char *name = quoted_table(site, table);
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < def->ncolumns; i++)
		appendStringInfo(&columns, "%s%s %s %s %s", i > 0 ? ", " : "",
						 def->columns[i].name, format_type_be(def->columns[i].type),
						 def->columns[i].bulky ? FAST_COMPRESSION : "",
						 def->columns[i].constraints);

	if (def->indexes[0].primary)
		appendStringInfo(&columns, ", %s", primary_key(site, table));

	ddl_run("CREATE TABLE %s (%s) USING heap", name, columns.data);
	queue_ddl_hand_over(queue_ddl_find_table(site, table), site->owner);
	if (site->secured)
		ddl_run("ALTER TABLE %s ENABLE ROW LEVEL SECURITY", name);

	/* A publication of all tables wants some way to identify a row. */
	if (!def->indexes[0].primary)
		ddl_run("ALTER TABLE %s REPLICA IDENTITY FULL", name);
}

static void
set_persistence(Oid relid, bool unlogged)
{
	ListCell *cell;

	if ((get_rel_persistence(relid) == RELPERSISTENCE_UNLOGGED) == unlogged)
		return;
	ddl_run("ALTER TABLE %s SET %s", ddl_relation_name(relid),
			unlogged ? "UNLOGGED" : "LOGGED");

	/* A crash may lose the messages, but must not give their ids out again. */
	foreach(cell, getOwnedSequences(relid))
	{
		if (get_rel_persistence(lfirst_oid(cell)) == RELPERSISTENCE_UNLOGGED)
			ddl_run("ALTER SEQUENCE %s SET LOGGED", ddl_relation_name(lfirst_oid(cell)));
	}
}

static bool
index_is_present(const QueueSite *site, TableId table, int index)
{
	Relation rel = table_open(queue_ddl_find_table(site, table), AccessShareLock);
	Shape shape;

	qshape_get(rel, &qlayout_tables[table], &shape);
	table_close(rel, NoLock);
	return OidIsValid(shape.indexes[index].relid);
}

/* By name, so that a like index that the owner made is left alone. */
static void
drop_index(const QueueSite *site, TableId table, int index)
{
	Oid relid = find_relation(site, index_name(site, table, index));

	if (OidIsValid(relid))
		ddl_run("DROP INDEX %s", ddl_relation_name(relid));
}

static const char *
where_clause(const TableLayout *def, const RowTest *test)
{
	const char *column = def->columns[test->column].name;

	if (test->kind == TEST_NONE)
		return "";
	if (test->kind == TEST_NOT_NULL)
		return psprintf("WHERE %s IS NOT NULL", column);

	Assert(test->kind == TEST_DIFFERENT_TIME);
	return psprintf("WHERE %s <> %s", column, def->columns[test->other_column].name);
}

/*
 * ADD PRIMARY KEY would do this itself, but it simplifies the table's CHECK
 * constraints on the way, and so calls the owner's functions as the current user.
 */
static void
set_not_null(Oid relid, const char *column)
{
	Relation rel = table_open(relid, AccessExclusiveLock);
	SavedRole saved;

	role_enter(rel->rd_rel->relowner, &saved);
	table_close(rel, NoLock);
	ddl_run("ALTER TABLE %s ALTER %s SET NOT NULL", ddl_relation_name(relid), column);
	role_leave(&saved);
}

void
queue_ddl_ensure_index(const QueueSite *site, TableId table, int index)
{
	const TableLayout *def = &qlayout_tables[table];
	const IndexLayout *wanted = &def->indexes[index];

	if (index_is_present(site, table, index))
		return;
	drop_index(site, table, index);

	if (wanted->primary)
	{
		for (int i = 0; i < wanted->ncolumns; i++)
			set_not_null(queue_ddl_find_table(site, table),
						 def->columns[wanted->columns[i]].name);
		ddl_run("ALTER TABLE %s ADD %s", quoted_table(site, table),
				primary_key(site, table));
	}
	else
		ddl_run("CREATE INDEX %s ON %s (%s) %s",
				quote_identifier(index_name(site, table, index)),
				quoted_table(site, table), index_columns(def, index),
				where_clause(def, &wanted->predicate));
}

/* Every index slows writes, so a queue has only those that its settings use. */
static bool
wants_message_index(const QueueSettings *settings, int index)
{
	switch (index)
	{
		case MSG_BY_VT:
			return !settings->fifo;
		case MSG_BY_GROUP:
		case MSG_LEASED_BY_GROUP:
			return settings->fifo;
		case MSG_LEASED_BY_VT:
			return settings->max_in_flight > 0;
		case MSG_BY_AGE:
			return settings->retention > 0;
		default:
			return true;
	}
}

bool
queue_ddl_is_exclusive(const QueueSettings *from, const QueueSettings *to)
{
	for (int i = 0; i < qlayout_tables[TABLE_MESSAGES].nindexes; i++)
	{
		if (wants_message_index(from, i) && !wants_message_index(to, i))
			return true;
	}
	return from->unlogged != to->unlogged;
}

static void
apply_indexes(const QueueSite *site, TableId table, const QueueSettings *settings)
{
	for (int i = 0; i < qlayout_tables[table].nindexes; i++)
	{
		/* That one is for other queues to ask for. */
		if (table == TABLE_MESSAGES && i == MSG_BY_SOURCE)
			continue;

		if (table != TABLE_MESSAGES || wants_message_index(settings, i))
			queue_ddl_ensure_index(site, table, i);
		else
			drop_index(site, table, i);
	}
}

/* The owner may have renamed it, and a second one would not be heeded. */
static const char *
trigger_name(const QueueSite *site, TableId table)
{
	Relation rel = table_open(queue_ddl_find_table(site, table), AccessShareLock);
	const Trigger *trigger = qshape_find_trigger(rel, &qlayout_tables[table]);
	char *name =
		pstrdup(trigger != NULL ? trigger->tgname : qlayout_tables[table].trigger);

	table_close(rel, NoLock);
	return quote_identifier(name);
}

/* They fire for replicated rows too: no row may get past the lanes. */
static void
apply_triggers(const QueueSite *site, TableId table, const QueueSettings *settings)
{
	const char *trigger = trigger_name(site, table);
	char *name = quoted_table(site, table);

	ddl_run("CREATE OR REPLACE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s "
			"FOR EACH ROW EXECUTE FUNCTION sync_ext.%s(%s)",
			trigger, name, qlayout_tables[table].trigger,
			table == TABLE_MESSAGES ? queue_settings_to_trigger(settings) : "");
	ddl_run("CREATE OR REPLACE TRIGGER queue_truncated AFTER TRUNCATE ON %s "
			"EXECUTE FUNCTION sync_ext.queue_truncated()",
			name);
	ddl_run(
		"ALTER TABLE %s ENABLE ALWAYS TRIGGER %s, ENABLE ALWAYS TRIGGER queue_truncated",
		name, trigger);
}

void
queue_ddl_apply(const QueueSite *site, const QueueSettings *settings)
{
	for (int table = 0; table < NUM_TABLES; table++)
	{
		if (table == TABLE_TURNS && !settings->fifo)
		{
			queue_ddl_drop_table(site, table);
			continue;
		}

		if (!OidIsValid(queue_ddl_find_table(site, table)))
			create_table(site, table);
		if (table != TABLE_ARCHIVE)
			set_persistence(queue_ddl_find_table(site, table), settings->unlogged);
		apply_indexes(site, table, settings);
		if (qlayout_tables[table].trigger != NULL)
			apply_triggers(site, table, settings);
	}
}
