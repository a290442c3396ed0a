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
#include "nodes/value.h"
#include "utils/formatting.h"

#include "common/fold.h"

char *
fold_case(const char *string)
{
	Oid root;

	if (pg_is_ascii(string))
		return asc_tolower(string, strlen(string));

	/* Without ICU, or in an encoding that it lacks, there is only the database's locale.
	 */
	root = get_collation_oid(
		list_make2(makeString("pg_catalog"), makeString("und-x-icu")), true);
	return str_tolower(string, strlen(string),
					   OidIsValid(root) ? root : DEFAULT_COLLATION_OID);
}
