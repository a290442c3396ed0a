/*-------------------------------------------------------------------------
 *
 * table_sql.c
 *	  Writing a row with SQL, for a table that its owner has added to.
 *
 * Triggers, constraints, defaults and index expressions are the owner's code,
 * so the statements run as the owner, whoever called us.  The exception is a
 * caller under row-level security: policies ask who the caller is, so there the
 * statements are the caller's own, just as if typed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/ddl.h"
#include "common/role.h"
#include "common/time_limit.h"
#include "queue/table/table.h"

typedef struct PlanKey
{
	Oid relid;
	Statement statement;
} PlanKey;

typedef struct PlanEntry
{
	PlanKey key;
	char *query; /* to notice a renamed table, or a reused OID */
	SPIPlanPtr plan;
} PlanEntry;

#define FEW_PLANS 16

static HTAB *plans;
static long sweep_at = FEW_PLANS;

/* The parameters are the columns in order, and then the ctid. */
static char *
statement_text(const Table *table, Statement statement)
{
	const TableLayout *def = table->def;
	const char *name = ddl_relation_name(RelationGetRelid(table->rel));
	StringInfoData columns;
	StringInfoData values;
	char *where = psprintf("WHERE ctid OPERATOR(pg_catalog.=) $%d", def->ncolumns + 1);

	initStringInfo(&columns);
	initStringInfo(&values);
	for (int i = 0; i < def->ncolumns; i++)
	{
		const char *separator = columns.len > 0 ? ", " : "";

		if (statement == STATEMENT_UPDATE && !def->columns[i].updatable)
			continue;
		appendStringInfo(&columns, "%s%s", separator,
						 quote_identifier(def->columns[i].name));
		appendStringInfo(&values, "%s$%d", separator, i + 1);
	}

	switch (statement)
	{
		case STATEMENT_SELECT:
			return psprintf("SELECT FROM ONLY %s %s", name, where);
		case STATEMENT_INSERT:
			return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
							name, columns.data, values.data);
		case STATEMENT_UPDATE:
			return psprintf("UPDATE ONLY %s SET (%s) = ROW(%s) %s", name, columns.data,
							values.data, where);
		case STATEMENT_DELETE:
			return psprintf("DELETE FROM ONLY %s %s", name, where);
	}
	pg_unreachable();
}

static void
forget_plan(PlanEntry *entry)
{
	SPI_freeplan(entry->plan);
	pfree(entry->query);
	hash_search(plans, &entry->key, HASH_REMOVE, NULL);
}

/* Their plans cannot be running, as one that is merely invalid may be. */
static void
forget_dropped_tables(void)
{
	HASH_SEQ_STATUS status;
	PlanEntry *entry;

	hash_seq_init(&status, plans);
	while ((entry = hash_seq_search(&status)) != NULL)
	{
		if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(entry->key.relid)))
			forget_plan(entry);
	}
	sweep_at = FEW_PLANS + 2 * hash_get_num_entries(plans);
}

static SPIPlanPtr
get_plan(const Table *table, Statement statement)
{
	const TableLayout *def = table->def;
	PlanKey key = {RelationGetRelid(table->rel), statement};
	char *query = statement_text(table, statement);
	Oid types[MAX_COLUMNS + 1];
	PlanEntry *entry;
	SPIPlanPtr plan;

	if (plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(PlanKey), .entrysize = sizeof(PlanEntry)};

		plans = hash_create("sync_ext queue plans", FEW_PLANS, &control,
							HASH_ELEM | HASH_BLOBS);
	}

	entry = hash_search(plans, &key, HASH_FIND, NULL);
	if (entry != NULL && strcmp(entry->query, query) == 0)
		return entry->plan;
	if (entry != NULL)
		forget_plan(entry);
	if (hash_get_num_entries(plans) >= sweep_at)
		forget_dropped_tables();

	for (int i = 0; i < def->ncolumns; i++)
		types[i] = def->columns[i].type;
	types[def->ncolumns] = TIDOID;
	plan = SPI_prepare_cursor(query, def->ncolumns + 1, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query);
	query = MemoryContextStrdup(CacheMemoryContext, query);

	entry = hash_search(plans, &key, HASH_ENTER, NULL);
	entry->query = query;
	entry->plan = plan;
	return plan;
}

/* Returns whether the statement met its row. */
bool
qtable_execute(Table *table, Statement statement, const Row *row)
{
	int ncolumns = table->def->ncolumns;
	Oid owner = table->rel->rd_rel->relowner;
	bool change_role = !table->caller_policies && owner != GetUserId();
	Datum values[MAX_COLUMNS + 1];
	char nulls[MAX_COLUMNS + 1];
	SavedRole saved;
	bool is_timed = time_limit_start_statement();
	bool found;
	int result;

	for (int i = 0; i < ncolumns; i++)
	{
		values[i] = row->values[i];
		nulls[i] = row->isnull[i] ? 'n' : ' ';
	}
	values[ncolumns] = PointerGetDatum(&row->tid);
	nulls[ncolumns] = statement == STATEMENT_INSERT ? 'n' : ' ';

	if (change_role)
		role_enter(owner, &saved);
	SPI_connect();
	result = SPI_execute_plan(get_plan(table, statement), values, nulls, false, 0);
	if (result < 0)
		elog(ERROR, "SPI_execute_plan failed: %s", SPI_result_code_string(result));
	found = SPI_processed > 0;
	SPI_finish();
	if (change_role)
		role_leave(&saved);
	if (is_timed)
		(void) time_limit_stop();

	return found;
}
