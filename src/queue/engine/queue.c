/*-------------------------------------------------------------------------
 *
 * queue.c
 *	  Finding and opening queues.
 *
 * A queue is a table q_<name> that has our trigger.  Rights on it are ordinary
 * privileges, which dumps keep: INSERT to send; SELECT, UPDATE and DELETE to
 * consume; and SELECT on its sequence to monitor.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "common/chore.h"
#include "common/compat.h"
#include "common/demand.h"
#include "common/fold.h"
#include "common/notify.h"
#include "common/wakeup.h"
#include "queue/engine/fifo.h"
#include "queue/engine/queue.h"
#include "queue/table/cache.h"

static RelationCache queues = {"sync_ext queues", sizeof(QueueInfo)};

void
queue_check_name(const char *name, int max_length)
{
	if (name[0] == '\0' || strlen(name) > max_length)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("queue name must be 1 to %d bytes long", max_length)));
}

static Oid
find_table(const char *schema, const char *table_name)
{
	if (strlen(table_name) >= NAMEDATALEN)
		return InvalidOid;
	return get_relname_relid(table_name, get_namespace_oid(schema, true));
}

Oid
queue_find_table(const char *name)
{
	char *table_name = qlayout_table_name(TABLE_MESSAGES, name);
	Oid relid = find_table(QUEUE_SCHEMA, table_name);

	return OidIsValid(relid) ? relid : find_table(PGMQ_SCHEMA, table_name);
}

char *
queue_consumer_table_name(const char *name)
{
	return psprintf("consumer_%s", name);
}

Oid
queue_find_consumer_table(const char *name)
{
	return find_table(QUEUE_SCHEMA, queue_consumer_table_name(name));
}

bool
queue_describe(const FormData_pg_class *table, const Trigger *trigger, QueueInfo *info)
{
	const char *prefix = qlayout_tables[TABLE_MESSAGES].prefix;

	info->is_pgmq = table->relnamespace == get_namespace_oid(PGMQ_SCHEMA, true);
	info->is_queue =
		trigger != NULL &&
		(info->is_pgmq || table->relnamespace == get_namespace_oid(QUEUE_SCHEMA, true)) &&
		strncmp(NameStr(table->relname), prefix, strlen(prefix)) == 0;
	if (!info->is_queue)
		return false;

	namestrcpy(&info->name, NameStr(table->relname) + strlen(prefix));
	queue_settings_from_trigger(&info->settings, trigger);
	info->settings.unlogged = table->relpersistence != RELPERSISTENCE_PERMANENT;
	return true;
}

/* The identity column's is the only one that depends on the table internally. */
static Oid
find_sequence(Oid relid)
{
	ListCell *cell;

	foreach(cell, getOwnedSequences(relid))
	{
		Oid table;
		int32 column;

		if (sequenceIsOwned(lfirst_oid(cell), DEPENDENCY_INTERNAL, &table, &column) &&
			column == MSG_ID + 1)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static void
build_info(Relation rel, const void *arg, void *value)
{
	const Trigger *trigger = qshape_find_trigger(rel, &qlayout_tables[TABLE_MESSAGES]);
	QueueInfo *info = value;

	/* Describing it reads the catalogs, so take a copy. */
	if (trigger != NULL)
		trigger =
			&CopyTriggerDesc(rel->trigdesc)->triggers[trigger - rel->trigdesc->triggers];

	if (!queue_describe(rel->rd_rel, trigger, info))
		return;
	info->has_consumer = OidIsValid(queue_find_consumer_table(NameStr(info->name)));
	info->sequence = find_sequence(RelationGetRelid(rel));
}

/* A relation that is not locked may have gone. */
static bool
has_privileges(Oid relid, Oid roleid, AclMode privileges)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
		   pg_class_aclmask(relid, roleid, privileges, ACLMASK_ALL) == privileges;
}

bool
queue_table_allows(Oid relid, Oid owner, Oid user, int rights)
{
	return ((rights & QUEUE_SEND) && has_privileges(relid, user, ACL_INSERT)) ||
		   ((rights & QUEUE_CONSUME) &&
			has_privileges(relid, user, ACL_SELECT | ACL_UPDATE | ACL_DELETE)) ||
		   ((rights & QUEUE_OWN) && has_privs_of_role(user, owner)) ||
		   ((rights & QUEUE_MONITOR) &&
			(has_privileges(relid, user, ACL_SELECT) ||
			 has_privs_of_role(user, ROLE_PG_MONITOR) ||
			 has_privileges(find_sequence(relid), user, ACL_SELECT)));
}

bool
queue_allows(const Queue *queue, Oid roleid, int rights)
{
	return queue_table_allows(queue->relid, queue->rel->rd_rel->relowner, roleid, rights);
}

bool
queue_counts_are_filtered(const Queue *queue)
{
	return queue->rel->rd_rel->relrowsecurity &&
		   !has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) &&
		   !has_privileges(queue->info.sequence, GetUserId(), ACL_SELECT) &&
		   check_enable_rls(queue->relid, InvalidOid, false) == RLS_ENABLED;
}

static void
check_rights(const Queue *queue, int rights)
{
	if (rights == 0 || queue_allows(queue, GetUserId(), rights))
		return;

	if (rights == QUEUE_OWN)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of queue \"%s\"", queue->name)));
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for queue \"%s\"", queue->name),
					errhint("Its owner can call mq.grant() to give you '%s' access.",
							(rights & QUEUE_SEND)      ? "send"
							: (rights & QUEUE_CONSUME) ? "consume"
													   : "monitor")));
}

static Queue *
try_open(Oid relid, int flags)
{
	LOCKMODE lockmode = (flags & QUEUE_READ_ONLY) ? AccessShareLock : RowExclusiveLock;
	Relation rel;
	Queue *queue;

	if (!OidIsValid(relid))
		return NULL;
	if (!(flags & QUEUE_READ_ONLY))
		PreventCommandIfReadOnly("a change to a queue");

	if (!(flags & QUEUE_NO_WAIT))
		LockRelationOid(relid, lockmode);
	else if (!ConditionalLockRelationOid(relid, lockmode))
		return NULL;

	rel = RelationIdGetRelation(relid);
	if (rel == NULL)
	{
		UnlockRelationOid(relid, lockmode);
		return NULL;
	}

	queue = palloc0(sizeof(Queue));
	queue->relid = relid;
	queue->rel = rel;
	queue->name = NameStr(queue->info.name);
	queue->settings = &queue->info.settings;
	queue->flags = flags;
	queue->lockmode = lockmode;
	qcache_get(&queues, rel, build_info, NULL, &queue->info);
	if (!queue->info.is_queue)
	{
		queue_close(queue);
		return NULL;
	}

	check_rights(queue, flags & QUEUE_ANY_RIGHT);
	chore_ensure_worker();
	return queue;
}

Queue *
queue_open_relid(Oid relid, int flags)
{
	Queue *queue = try_open(relid, flags);

	if (queue == NULL && !(flags & QUEUE_MISSING_OK))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("queue with OID %u does not exist", relid)));
	return queue;
}

Queue *
queue_open(const char *name, int flags)
{
	char *table_name = qlayout_table_name(TABLE_MESSAGES, fold_case(name));
	Queue *queue;
	uint64 invalidations;

	/* While we waited for its lock, the queue may have made way for another. */
	do
	{
		invalidations = SharedInvalidMessageCounter;
		queue = try_open(find_table(QUEUE_SCHEMA, table_name), flags);
		if (queue == NULL)
			queue = try_open(find_table(PGMQ_SCHEMA, table_name), flags);
		if (queue == NULL)
			AcceptInvalidationMessages();
	} while (queue == NULL && invalidations != SharedInvalidMessageCounter);

	if (queue == NULL && !(flags & QUEUE_MISSING_OK))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("queue \"%s\" does not exist", name)));
	return queue;
}

void
queue_close(Queue *queue)
{
	bool wrote = false;

	queue_fifo_flush(queue);
	if (queue->by_id != NULL)
		qscan_end(queue->by_id);
	if (queue->dead_letters != NULL)
		queue_close(queue->dead_letters);
	if (queue->source != NULL)
		queue_close(queue->source);

	for (int i = 0; i < NUM_TABLES; i++)
	{
		if (queue->tables[i] != NULL)
		{
			wrote |= queue->tables[i]->keep_lock;
			qtable_close(queue->tables[i]);
		}
	}

	/* DDL locks this table first, so whoever holds another must hold this one. */
	table_close(queue->rel, wrote ? NoLock : queue->lockmode);
	pfree(queue);
}

static Relation
open_side_table(const Queue *queue, TableId id)
{
	char *name = qlayout_table_name(id, queue->name);
	Oid relid = get_relname_relid(name, RelationGetNamespace(queue->rel));
	Relation rel = OidIsValid(relid) ? try_table_open(relid, queue->lockmode) : NULL;

	if (rel == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("queue \"%s\" lacks its table \"%s\"", queue->name, name),
						errhint("Call mq.configure() to rebuild it.")));
	return rel;
}

Table *
queue_table(Queue *queue, TableId id)
{
	MemoryContext old_context;
	Relation rel;

	if (queue->tables[id] != NULL)
		return queue->tables[id];

	rel = id == TABLE_MESSAGES ? table_open(queue->relid, queue->lockmode)
							   : open_side_table(queue, id);

	old_context = MemoryContextSwitchTo(GetMemoryChunkContext(queue));
	queue->tables[id] = qtable_open(rel, &qlayout_tables[id], queue->lockmode);
	MemoryContextSwitchTo(old_context);

	queue->tables[id]->caller_policies =
		id == TABLE_MESSAGES && (queue->flags & QUEUE_ANY_RIGHT) &&
		rel->rd_rel->relrowsecurity &&
		check_enable_rls(queue->relid, InvalidOid, false) == RLS_ENABLED;
	return queue->tables[id];
}

char *
queue_channel(const Queue *queue)
{
	return psprintf("mq_%s", queue->name);
}

void
queue_announce_change(Queue *queue)
{
	if (queue->changed)
		return;

	queue->changed = true;
	wakeup_at_end(queue->relid);
	if (queue->info.has_consumer)
		demand_worker_at_end(WORKER_DISPATCHER);
	if (queue->settings->notify)
		notify_after_commit(queue_channel(queue));
}

bool
queue_is_replicated(Oid relid)
{
	CatCList *subscriptions =
		SearchSysCacheList1(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(relid));
	bool replicated = subscriptions->n_members > 0;

	ReleaseSysCacheList(subscriptions);
	return replicated;
}
