/*-------------------------------------------------------------------------
 *
 * marker.c
 *	  Empty tables that record something about queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/ddl.h"
#include "common/role.h"
#include "queue/admin/ddl.h"
#include "queue/admin/marker.h"
#include "queue/engine/queue.h"

PG_FUNCTION_INFO_V1(queue_marker_trigger);

/* The constraint keeps it empty, and its name tells whoever tries to insert why. */
Oid
queue_marker_create(const char *name, const char *constraint, Oid owner)
{
	SavedRole saved;
	Oid relid;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run("CREATE TABLE %s (CONSTRAINT %s CHECK (false))",
			quote_qualified_identifier(QUEUE_SCHEMA, name), constraint);
	relid = get_relname_relid(name, get_namespace_oid(QUEUE_SCHEMA, false));
	queue_ddl_hand_over(relid, owner);
	role_leave(&saved);
	return relid;
}

void
queue_marker_link(Oid marker, const char *trigger, Oid relid, const char *function,
				  const char *arguments)
{
	SavedRole saved;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run("CREATE CONSTRAINT TRIGGER %s AFTER INSERT ON %s FROM %s "
			"FOR EACH ROW EXECUTE FUNCTION sync_ext.%s(%s)",
			quote_identifier(trigger), ddl_relation_name(marker),
			ddl_relation_name(relid), function, arguments);
	role_leave(&saved);
}

Datum
queue_marker_trigger(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}
