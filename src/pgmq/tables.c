/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  Giving a queue's tables the shape that both pgmq and the engine expect.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "common/ddl.h"
#include "common/fold.h"
#include "common/role.h"
#include "pgmq/catalog.h"
#include "pgmq/hooks.h"
#include "pgmq/tables.h"
#include "queue/admin/admin.h"
#include "queue/admin/ddl.h"
#include "queue/engine/send.h"
#include "queue/engine/store.h"

/* The right to make either kind of queue will do. */
static void
check_may_create(const char *name)
{
	if (!queue_may_create() &&
		object_aclcheck(NamespaceRelationId, get_namespace_oid(PGMQ_SCHEMA, false),
						GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to create queue \"%s\"", name),
				 errhint("Have a superuser grant you EXECUTE on function mq.create.")));
}

static char *
group_index_name(const char *name)
{
	return psprintf("q_%s_fifo_idx", name);
}

/* Append the columns that are ours to those of pgmq's, which must be in our order. */
static void
add_columns(const QueueSite *site, TableId table, int first)
{
	const TableLayout *def = &qlayout_tables[table];
	Oid relid = queue_ddl_find_table(site, table);

	if (!OidIsValid(relid))
		return;

	for (int i = 0; i < def->ncolumns; i++)
	{
		const ColumnLayout *column = &def->columns[i];

		if (i >= first)
			ddl_run("ALTER TABLE %s ADD COLUMN %s %s %s", ddl_relation_name(relid),
					column->name, format_type_be(column->type), column->constraints);
		if (get_attnum(relid, column->name) != i + 1 ||
			get_rel_relkind(relid) != RELKIND_RELATION)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("cannot take over table %s", ddl_relation_name(relid)),
					 errdetail("It is partitioned, or its columns are not those of a "
							   "queue that pgmq 1.11 creates."),
					 errhint("Copy the queue with mq.import_pgmq().")));
	}

	/* Unlike an UPDATE, this fires no trigger and is subject to no policy. */
	ddl_run(
		"ALTER TABLE %s ALTER group_id TYPE text %s USING headers ->> '" PGMQ_GROUP_HEADER
		"'",
		ddl_relation_name(relid), def->columns[first].constraints);
}

/*
 * Dropping the real pgmq leaves its queues' tables.  Make them fit for the engine,
 * with their rows, grants and policies.  Returns whether they had a FIFO index.
 */
static bool
take_over(const QueueSite *site, Oid relid)
{
	bool indexed = OidIsValid(
		get_relname_relid(group_index_name(site->name), get_rel_namespace(relid)));
	char *archive = qlayout_table_name(TABLE_ARCHIVE, site->name);
	SavedRole saved;

	role_enter(site->owner, &saved);
	add_columns(site, TABLE_MESSAGES, MSG_GROUP);
	add_columns(site, TABLE_ARCHIVE, ARCHIVE_GROUP);
	ddl_run("SET LOCAL client_min_messages = warning");
	ddl_run("DROP INDEX IF EXISTS %s, %s",
			quote_qualified_identifier(PGMQ_SCHEMA, psprintf("q_%s_vt_idx", site->name)),
			quote_qualified_identifier(PGMQ_SCHEMA, group_index_name(site->name)));
	ddl_run("ALTER TABLE IF EXISTS %s DROP CONSTRAINT IF EXISTS %s",
			quote_qualified_identifier(PGMQ_SCHEMA, archive),
			quote_identifier(psprintf("%s_pkey", archive)));
	role_leave(&saved);
	return indexed;
}

static void
create_missing(const char *name, bool unlogged)
{
	QueueSite site = {PGMQ_SCHEMA, name, GetUserId()};
	QueueSettings settings = queue_default_settings;
	bool indexed = false;
	Oid relid;

	settings.max_receives = 0;
	settings.max_message_bytes = PG_INT32_MAX;
	settings.unlogged = unlogged;

	queue_lock_name(name);
	relid = queue_ddl_find_table(&site, TABLE_MESSAGES);
	if (OidIsValid(relid))
	{
		settings.unlogged = get_rel_persistence(relid) == RELPERSISTENCE_UNLOGGED;
		if (get_attnum(relid, "lease") == InvalidAttrNumber)
			indexed = take_over(&site, relid);
	}

	queue_create(PGMQ_SCHEMA, name, &settings, NULL);
	if (indexed)
		pgmq_index_groups(name);
}

void
pgmq_create_queue(const char *name, bool unlogged)
{
	static CatalogQuery enrol = {
		"INSERT INTO pgmq.meta VALUES ($1, false, $2) ON CONFLICT DO NOTHING",
		{TEXTOID, BOOLOID},
		.writes = true};
	static CatalogQuery enrolled = {
		"SELECT queue_name FROM pgmq.meta WHERE queue_name = $1", {TEXTOID}};
	Queue *queue;

	pgmq_check_name_characters(name);
	pgmq_check_name_length(name);
	check_may_create(name);

	if ((queue = queue_open(name, QUEUE_LOOK_ONLY)) == NULL)
	{
		create_missing(fold_case(name), unlogged);
		queue = queue_open(name, QUEUE_READ_ONLY);
	}

	/* The lock keeps the queue from being dropped before its row can be seen. */
	if (queue_allows(queue, GetUserId(), QUEUE_OWN))
	{
		LockRelationOid(queue->relid, AccessShareLock);

		/* A query that writes costs the backend its cached plans. */
		if (pgmq_query(&enrolled, CStringGetTextDatum(name), (Datum) 0) == NIL)
			pgmq_query(&enrol, CStringGetTextDatum(name),
					   BoolGetDatum(queue->settings->unlogged));
	}
	queue_close(queue);
}

static bool
has_group_index(const char *name, char **table)
{
	Queue *queue = queue_open(name, QUEUE_OWN | QUEUE_READ_ONLY);
	bool present = qtable_has_index(queue_table(queue, TABLE_MESSAGES), MSG_BY_GROUP);

	*table = ddl_relation_name(queue->relid);
	queue_close(queue);
	return present;
}

/* Under pgmq's name and not the layout's, so that mq.configure() leaves it alone. */
void
pgmq_index_groups(const char *name)
{
	char *folded = fold_case(name);
	SavedRole saved;
	char *table;

	if (has_group_index(name, &table))
		return;
	queue_lock_name(folded);
	if (has_group_index(name, &table))
		return;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run("CREATE INDEX %s ON %s (group_id, msg_id)",
			quote_identifier(group_index_name(folded)), table);
	role_leave(&saved);
}

static text *
header_group(const Row *row)
{
	if (row == NULL || row->isnull[MSG_HEADERS])
		return NULL;
	return queue_header_group(DatumGetJsonbP(row->values[MSG_HEADERS]));
}

/* pgmq's clients know only the header, and the index only the column. */
void
pgmq_follow_group_header(Queue *queue, const Row *old, const Row *row)
{
	text *group = queue->info.is_pgmq ? header_group(row) : NULL;
	Oid types[] = {TEXTOID, INT8OID};
	Datum values[] = {PointerGetDatum(group), row->values[MSG_ID]};
	SavedRole saved;

	if (!queue->info.is_pgmq || same_text(group, header_group(old)) ||
		same_text(group, row_text(row, MSG_GROUP)) ||
		(old == NULL && !row->isnull[MSG_GROUP]))
		return;

	role_enter(queue->rel->rd_rel->relowner, &saved);
	SPI_connect();
	if (SPI_execute_with_args(
			psprintf("UPDATE ONLY %s SET group_id = $1 WHERE msg_id = $2",
					 ddl_relation_name(queue->relid)),
			lengthof(types), types, values, group == NULL ? "n " : NULL, false, 0) < 0)
		elog(ERROR, "could not set the group of a message");
	SPI_finish();
	role_leave(&saved);
}
