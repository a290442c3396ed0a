/*-------------------------------------------------------------------------
 *
 * fold.c
 *	  Folding case.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "common/string.h"
#include "fmgr.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "common/fold.h"

PG_FUNCTION_INFO_V1(sync_ext_fold_case);

char *
fold_case(const char *string)
{
	Oid root;

	if (pg_is_ascii(string))
		return asc_tolower(string, strlen(string));

	/* The database's locale must do where ICU is missing, or lacks the encoding. */
	root = get_collation_oid(
		list_make2(makeString("pg_catalog"), makeString("und-x-icu")), true);
	return str_tolower(string, strlen(string),
					   OidIsValid(root) ? root : DEFAULT_COLLATION_OID);
}

Datum
sync_ext_fold_case(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(fold_case(text_to_cstring(PG_GETARG_TEXT_PP(0)))));
}
