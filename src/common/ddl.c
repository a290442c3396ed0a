/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  Running commands that we put together.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/ddl.h"

void
ddl_execute(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", command);
	SPI_finish();
}

char *
ddl_relation_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

char *
ddl_setting(const char *name, const char *value)
{
	return quote_literal_cstr(psprintf("%s=%s", name, value));
}
