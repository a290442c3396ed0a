/*-------------------------------------------------------------------------
 *
 * consumer.c
 *	  What a consumer is, and whether it can run.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/advisory.h"
#include "common/catalog.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "consumer/consumer.h"

char *
consumer_to_trigger(const Consumer *consumer)
{
	return psprintf("%s, %s, %s, %s, %s, %s, 'batch_size=%d', 'batch_window=%lld', "
					"'max_concurrency=%d', 'timeout=%lld'",
					ddl_setting("plain_role", consumer->plain_role),
					ddl_setting("schema", consumer->schema),
					ddl_setting("function", consumer->function),
					ddl_setting("takes", consumer->takes_batch ? "batch" : "message"),
					ddl_setting("function_owner", consumer->function_owner),
					ddl_setting("search_path", consumer->search_path),
					consumer->batch_size, (long long) consumer->batch_window,
					consumer->max_concurrency, (long long) consumer->timeout);
}

static char *
setting(const Trigger *trigger, const char *name)
{
	const char *value = catalog_trigger_setting(trigger, name);

	if (value == NULL)
		elog(ERROR, "consumer of relation %u lacks setting \"%s\"",
			 trigger->tgconstrrelid, name);
	return pstrdup(value);
}

/* Returns NULL unless the trigger, which may be NULL, makes a consumer of that queue. */
static Consumer *
from_trigger(Oid relid, Oid owner, const Trigger *trigger, Oid queue)
{
	Consumer *consumer;

	if (trigger == NULL || trigger->tgconstrrelid != queue)
		return NULL;

	consumer = palloc(sizeof(Consumer));
	*consumer =
		(Consumer){.relid = relid,
				   .queue = queue,
				   .roleid = owner,
				   .plain_role = setting(trigger, "plain_role"),
				   .schema = setting(trigger, "schema"),
				   .function = setting(trigger, "function"),
				   .takes_batch = strcmp(setting(trigger, "takes"), "batch") == 0,
				   .function_owner = setting(trigger, "function_owner"),
				   .search_path = setting(trigger, "search_path"),
				   .batch_size = pg_strtoint32(setting(trigger, "batch_size")),
				   .batch_window = strtoll(setting(trigger, "batch_window"), NULL, 10),
				   .max_concurrency = pg_strtoint32(setting(trigger, "max_concurrency")),
				   .timeout = strtoll(setting(trigger, "timeout"), NULL, 10)};
	return consumer;
}

List *
consumer_list_queues(void)
{
	return queue_list_by_trigger(CONSUMER_FUNCTION, true);
}

Consumer *
consumer_get(const Queue *queue, bool wait)
{
	Oid function = qshape_function(CONSUMER_FUNCTION);
	Consumer *consumer = NULL;
	Relation rel;
	Oid relid;

	/* While we wait for its lock, a table may make way for another. */
	do
	{
		relid = queue_find_consumer_table(queue->name);
		if (!OidIsValid(relid) ||
			(!wait && !ConditionalLockRelationOid(relid, AccessShareLock)))
			return NULL;
		rel = try_table_open(relid, AccessShareLock);
	} while (rel == NULL);

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (trigger->tgfoid == function && consumer == NULL)
			consumer = from_trigger(relid, rel->rd_rel->relowner, trigger, queue->relid);
	}
	table_close(rel, NoLock);
	return consumer;
}

Consumer *
consumer_peek(const QueueListing *queue)
{
	Oid relid = queue_find_consumer_table(NameStr(queue->info.name));
	FormData_pg_class table;

	if (!catalog_relation(relid, &table))
		return NULL;
	return from_trigger(relid, table.relowner,
						catalog_find_trigger(relid, qshape_function(CONSUMER_FUNCTION)),
						queue->relid);
}

void
consumer_mark_restoring(Oid relid)
{
	LOCKTAG tag = advisory_tag(ADVISORY_CONSUMER_RESTORE, relid, 0);

	(void) LockAcquire(&tag, ExclusiveLock, true, false);
}

bool
consumer_is_restoring(Oid relid)
{
	LOCKTAG tag = advisory_tag(ADVISORY_CONSUMER_RESTORE, relid, 0);

	if (LockAcquire(&tag, RowShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, RowShareLock, false);

	/* Our own locks do not stand in our way. */
	return LockHeldByMe(&tag, ExclusiveLock, false);
}

Oid
consumer_argument_type(bool takes_batch)
{
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("message"),
							   ObjectIdGetDatum(get_namespace_oid(QUEUE_SCHEMA, false)));

	return takes_batch ? get_array_type(type) : type;
}

const char *
consumer_handler_name(const Consumer *consumer)
{
	return quote_qualified_identifier(consumer->schema, consumer->function);
}

const char *
consumer_handler_fault(Form_pg_proc form)
{
	Oid argument = form->pronargs == 1 ? form->proargtypes.values[0] : InvalidOid;
	bool takes_batch = argument == consumer_argument_type(true);

	if (form->prokind != PROKIND_FUNCTION)
		return "is not a plain function";
	if (!takes_batch && argument != consumer_argument_type(false))
		return "must take one argument, of type mq.message or mq.message[]";
	if (form->proretset)
		return "must not return a set";
	if (form->prorettype == VOIDOID || (takes_batch && form->prorettype == INT8ARRAYOID))
		return NULL;
	return takes_batch ? "takes mq.message[], so it must return bigint[] or void"
					   : "takes mq.message, so it must return void";
}

/* Whoever may create in its schema could put a function in a dropped one's place. */
static bool
owner_is_trusted(const Consumer *consumer, Oid owner)
{
	return has_privs_of_role(owner, consumer->roleid) ||
		   owner == get_role_oid(consumer->function_owner, true);
}

static const char *
handler_obstacle(const Consumer *consumer, Oid *function)
{
	Oid schema = get_namespace_oid(consumer->schema, true);
	Oid argument = consumer_argument_type(consumer->takes_batch);
	HeapTuple tuple = SearchSysCache3(
		PROCNAMEARGSNSP, CStringGetDatum(consumer->function),
		PointerGetDatum(buildoidvector(&argument, 1)), ObjectIdGetDatum(schema));
	const char *fault;
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return "does not exist";
	*function = ((Form_pg_proc) GETSTRUCT(tuple))->oid;
	owner = ((Form_pg_proc) GETSTRUCT(tuple))->proowner;
	fault = consumer_handler_fault((Form_pg_proc) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);

	if (fault != NULL)
		return fault;
	if (!owner_is_trusted(consumer, owner))
		return "has a different owner than when it was attached";
	if (object_aclcheck(NamespaceRelationId, schema, consumer->roleid, ACL_USAGE) !=
			ACLCHECK_OK ||
		object_aclcheck(ProcedureRelationId, *function, consumer->roleid, ACL_EXECUTE) !=
			ACLCHECK_OK)
		return "may not be called by the consumer's role";
	return NULL;
}

char *
consumer_role_obstacle(Oid roleid)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(roleid));
	bool can_login;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for role %u", roleid);
	can_login = ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
	ReleaseSysCache(tuple);

	if (can_login && object_aclcheck(DatabaseRelationId, MyDatabaseId, roleid,
									 ACL_CONNECT) == ACLCHECK_OK)
		return NULL;
	return psprintf(can_login ? "role \"%s\" may not connect to the database"
							  : "role \"%s\" may not log in",
					GetUserNameFromId(roleid, false));
}

/* REASSIGN OWNED and pg_restore --no-owner must not make a superuser of a handler. */
static bool
has_passed_to_superuser(const Consumer *consumer)
{
	return consumer->plain_role[0] != '\0' && superuser_arg(consumer->roleid) &&
		   consumer->roleid != get_role_oid(consumer->plain_role, true);
}

char *
consumer_obstacle(const Consumer *consumer, Oid *function)
{
	const char *fault;

	if (consumer_is_restoring(consumer->relid))
		return pstrdup("the session that restored it has not ended");
	if (has_passed_to_superuser(consumer))
		return psprintf("role \"%s\" attached it, but it now belongs to a superuser",
						consumer->plain_role);
	if (queue_is_replicated(consumer->queue))
		return pstrdup("the queue is a logical replica");
	if ((fault = handler_obstacle(consumer, function)) != NULL)
		return psprintf("handler %s(%s) %s", consumer_handler_name(consumer),
						consumer->takes_batch ? "mq.message[]" : "mq.message", fault);
	if (!queue_table_allows(consumer->queue, InvalidOid, consumer->roleid, QUEUE_CONSUME))
		return psprintf("role \"%s\" may not consume the queue",
						GetUserNameFromId(consumer->roleid, false));
	return consumer_role_obstacle(consumer->roleid);
}
