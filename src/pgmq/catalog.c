/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  The tables that the pgmq extension keeps, and the names in them.
 *
 * Wherever pgmq raises an error of its own, its SQLSTATE is P0001, and clients
 * catch that.  So this module does the same.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "utils/guc.h"

#include "common/role.h"
#include "pgmq/catalog.h"
#include "queue/engine/queue.h"

static void
prepare(CatalogQuery *query)
{
	int count = OidIsValid(query->types[0]) + OidIsValid(query->types[1]);
	SPIPlanPtr plan =
		SPI_prepare_cursor(query->sql, count, query->types, CURSOR_OPT_GENERIC_PLAN);

	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", query->sql);
	query->plan = plan;
}

List *
pgmq_query(CatalogQuery *query, Datum first, Datum second)
{
	MemoryContext caller_context = CurrentMemoryContext;
	Datum values[MAX_CATALOG_PARAMETERS] = {first, second};
	List *strings = NIL;
	SavedRole saved;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);

	/* Whoever has TRIGGER or REFERENCES on the table could have code run as us. */
	if (query->writes)
		(void) set_config_option("session_replication_role", "replica", PGC_SUSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	if (query->plan == NULL)
		prepare(query);
	if (SPI_execute_plan(query->plan, values, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", query->sql);

	MemoryContextSwitchTo(caller_context);
	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
		strings = lappend(strings,
						  SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
	SPI_finish();
	role_leave(&saved);
	return strings;
}

void
pgmq_check_name_characters(const char *name)
{
	if (strpbrk(name, "$;'") != NULL || strstr(name, "--") != NULL)
		ereport(ERROR, (errcode(ERRCODE_RAISE_EXCEPTION),
						errmsg("queue name \"%s\" has invalid characters", name),
						errdetail("A name cannot hold a dollar sign, a semicolon, an "
								  "apostrophe or two hyphens in a row.")));
}

void
pgmq_check_name_length(const char *name)
{
	if (pg_mbstrlen(name) > MAX_QUEUE_NAME)
		ereport(ERROR,
				(errcode(ERRCODE_RAISE_EXCEPTION), errmsg("queue name is too long"),
				 errdetail("The limit is %d characters.", MAX_QUEUE_NAME)));
}
