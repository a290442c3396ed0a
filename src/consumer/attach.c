/*-------------------------------------------------------------------------
 *
 * attach.c
 *	  Attaching handlers to queues, and detaching them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "common/catalog.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "common/demand.h"
#include "common/role.h"
#include "consumer/attach.h"
#include "queue/admin/marker.h"

/* Is the trigger that is being created our own work, rather than a restore's? */
static bool attaching;

/* Of the functions of that name, the one with a handler's argument, or else any. */
static Oid
find_by_name(const char *handler)
{
	List *names = textToQualifiedNameList(cstring_to_text(handler));
	FuncCandidateList candidate =
		FuncnameGetCandidates(names, -1, NIL, false, false, false, false);
	Oid any = candidate != NULL ? candidate->oid : InvalidOid;
	Oid fitting = InvalidOid;

	if (candidate == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("function %s does not exist", handler)));

	for (; candidate != NULL; candidate = candidate->next)
	{
		if (candidate->nargs != 1 ||
			(candidate->args[0] != consumer_argument_type(true) &&
			 candidate->args[0] != consumer_argument_type(false)))
			continue;
		if (OidIsValid(fitting))
			ereport(ERROR,
					(errcode(ERRCODE_AMBIGUOUS_FUNCTION),
					 errmsg("function name %s is not unique", handler),
					 errhint("Add its argument type, as in %s(mq.message[]).", handler)));
		fitting = candidate->oid;
	}
	return OidIsValid(fitting) ? fitting : any;
}

static void
describe_handler(const char *handler, Consumer *consumer)
{
	bool has_arguments = handler[0] != '\0' && handler[strlen(handler) - 1] == ')';
	Oid function = has_arguments ? DatumGetObjectId(DirectFunctionCall1(
									   regprocedurein, CStringGetDatum(handler)))
								 : find_by_name(handler);
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	const char *fault;
	Form_pg_proc form;
	AclResult access;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);

	fault = isAnyTempNamespace(form->pronamespace) ? "must not be temporary"
												   : consumer_handler_fault(form);
	if (fault != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("handler %s %s", format_procedure(function), fault)));
	access = object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE);
	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_FUNCTION, NameStr(form->proname));

	consumer->schema = get_namespace_name(form->pronamespace);
	consumer->function = NameStr(form->proname);
	consumer->takes_batch = form->proargtypes.values[0] == consumer_argument_type(true);
	consumer->function_owner = GetUserNameFromId(form->proowner, false);
}

static void
check_can_run(const Consumer *consumer, const Queue *queue)
{
	char *obstacle = consumer_role_obstacle(consumer->roleid);

	if (consumer->timeout > queue->settings->visibility_timeout)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("timeout must not exceed the visibility timeout of queue \"%s\"",
					queue->name),
			 errhint("The usual visibility_timeout is six times the timeout, plus the "
					 "batch window: here, %g seconds.",
					 (6.0 * consumer->timeout + consumer->batch_window) /
						 USECS_PER_SEC)));
	if (obstacle != NULL)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("cannot attach a handler because %s", obstacle),
						errhint("The workers connect as the role, so it needs LOGIN and "
								"CONNECT, though no password.")));
}

static bool
is_attached(const Consumer *wanted, const Queue *queue)
{
	Consumer *consumer = consumer_get(queue, true);

	if (consumer == NULL)
		return false;

	/* Two of us that kept this lock could not both go on to replace the table. */
	UnlockRelationOid(consumer->relid, AccessShareLock);
	return consumer->roleid == wanted->roleid &&
		   !consumer_is_restoring(consumer->relid) &&
		   strcmp(consumer_to_trigger(consumer), consumer_to_trigger(wanted)) == 0;
}

/* Returns the consumer's table, if there is one. */
static Oid
check_may_replace(const Queue *queue)
{
	Oid relid = queue_find_consumer_table(queue->name);

	if (OidIsValid(relid) && !queue_allows(queue, GetUserId(), QUEUE_OWN) &&
		!object_ownercheck(RelationRelationId, relid, GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("queue \"%s\" has another role's consumer", queue->name),
						errhint("That role, or the queue's owner, can detach it.")));
	return relid;
}

/* Wait for our turn, and then for the calls in progress. */
static bool
drop_consumer(const Queue *queue)
{
	Oid relid;
	SavedRole saved;

	(void) check_may_replace(queue);
	queue_lock_name(queue_consumer_table_name(queue->name));
	if (!OidIsValid(relid = check_may_replace(queue)))
		return false;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	ddl_run("DROP TABLE %s", ddl_relation_name(relid));
	role_leave(&saved);
	CacheInvalidateRelcacheByRelid(queue->relid);
	return true;
}

static Oid
create_consumer(const Consumer *consumer, const Queue *queue)
{
	Oid relid = queue_marker_create(queue_consumer_table_name(queue->name),
									"holds_no_rows", consumer->roleid);

	attaching = true;
	PG_TRY();
	{
		queue_marker_link(relid, "consumer", queue->relid, CONSUMER_FUNCTION,
						  consumer_to_trigger(consumer));
	}
	PG_FINALLY();
	{
		attaching = false;
	}
	PG_END_TRY();
	return relid;
}

/* Have the consumer dropped with its queue, and have senders wake it. */
static void
tie_to_queue(Oid relid, Oid queue_relid)
{
	ObjectAddress table;
	ObjectAddress queue;

	ObjectAddressSet(table, RelationRelationId, relid);
	ObjectAddressSet(queue, RelationRelationId, queue_relid);
	recordDependencyOn(&table, &queue, DEPENDENCY_AUTO);
	CacheInvalidateRelcacheByRelid(queue_relid);
	demand_worker_at_end(WORKER_DISPATCHER);
}

void
consumer_attach(const char *queue_name, const char *handler, Consumer *consumer)
{
	Queue *queue = queue_open(queue_name, QUEUE_CONSUME);

	consumer->roleid = GetUserId();
	consumer->plain_role = superuser() ? "" : GetUserNameFromId(GetUserId(), false);
	consumer->search_path = pstrdup(namespace_search_path);
	describe_handler(handler, consumer);
	check_can_run(consumer, queue);

	if (!is_attached(consumer, queue))
	{
		drop_consumer(queue);
		tie_to_queue(create_consumer(consumer, queue), queue->relid);
	}
	queue_close(queue);
}

bool
consumer_detach(const char *queue_name)
{
	Queue *queue = queue_open(queue_name, QUEUE_UNCHECKED);
	bool found =
		OidIsValid(queue_find_consumer_table(queue->name)) && drop_consumer(queue);

	queue_close(queue);
	return found;
}

/*
 * If the current command has made a consumer's trigger, find its two tables.  The
 * names in the command may by now mean other things, so ask the catalog.
 */
static bool
find_new_consumer(Oid *relid, Oid *queue_relid)
{
	const char *query =
		"SELECT tgrelid, tgconstrrelid "
		"FROM pg_event_trigger_ddl_commands() JOIN pg_trigger AS t ON t.oid = objid "
		"WHERE classid = t.tableoid AND tgfoid = $1";
	Oid type = OIDOID;
	Datum function = ObjectIdGetDatum(qshape_function(CONSUMER_FUNCTION));
	SavedRole saved;
	bool found;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &type, &function, NULL, false, 1) < 0)
		elog(ERROR, "could not run \"%s\"", query);

	found = SPI_processed > 0;
	if (found)
	{
		Datum values[2];
		bool isnull[2];

		heap_deform_tuple(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, values, isnull);
		*relid = DatumGetObjectId(values[0]);
		*queue_relid = DatumGetObjectId(values[1]);
	}
	SPI_finish();
	role_leave(&saved);
	return found;
}

void
consumer_notice_trigger(const CreateTrigStmt *statement)
{
	Oid relid;
	Oid queue_relid;

	if (attaching || statement->constrrel == NULL ||
		!find_new_consumer(&relid, &queue_relid))
		return;

	/* GRANT ... ON ALL FUNCTIONS must not let a role choose what another runs. */
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to restore a consumer"),
						errhint("Call mq.attach() instead.")));

	consumer_mark_restoring(relid);
	tie_to_queue(relid, queue_relid);
}

/* A data-only restore announces itself by disabling each table's triggers in turn. */
void
consumer_notice_alter(const AlterTableStmt *statement)
{
	Oid relid;

	if (linitial_node(AlterTableCmd, statement->cmds)->subtype != AT_DisableTrigAll ||
		!superuser())
		return;

	relid = RangeVarGetRelid(statement->relation, NoLock, true);
	if (catalog_find_trigger(relid, qshape_function(CONSUMER_FUNCTION)) != NULL)
		consumer_mark_restoring(relid);
}
