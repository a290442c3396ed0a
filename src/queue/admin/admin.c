/*-------------------------------------------------------------------------
 *
 * admin.c
 *	  Creating, configuring and dropping queues, and granting access to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_proc.h"
#include "common/string.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/attempt.h"
#include "common/chore.h"
#include "common/compat.h"
#include "common/ddl.h"
#include "common/fold.h"
#include "common/role.h"
#include "queue/admin/admin.h"
#include "queue/admin/ddl.h"
#include "queue/admin/metrics.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/fifo.h"
#include "queue/engine/redrive.h"
#include "queue/engine/store.h"

static bool
queue_exists(const char *name, QueueSettings *settings)
{
	Queue *queue = queue_open(name, QUEUE_LOOK_ONLY);

	if (queue == NULL)
		return false;
	if (settings != NULL)
		*settings = *queue->settings;
	queue_close(queue);
	return true;
}

/*
 * Rights are checked under a weak lock, so that a stranger cannot queue for a
 * strong one.
 */
static Queue *
open_for_ddl(const char *name, int flags, LOCKMODE lockmode)
{
	Queue *queue = queue_open(name, flags | QUEUE_READ_ONLY);
	Oid relid;

	if (queue == NULL)
		return NULL;
	relid = queue->relid;
	queue_close(queue);

	queue_lock_name(fold_case(name));
	LockRelationOid(relid, lockmode);
	return queue_open(name, flags);
}

/* Takes a lock that keeps it so. */
static bool
table_is_empty(Oid relid, TableId id)
{
	Table *table =
		qtable_open(table_open(relid, AccessExclusiveLock), &qlayout_tables[id], NoLock);
	RowScan scan;
	bool empty;

	qscan_begin(&scan, table, SCAN_HEAP, SnapshotSelf);
	empty = !qscan_next(&scan);
	qscan_end(&scan);
	qtable_close(table);
	return empty;
}

/*
 * DROP EXTENSION leaves a queue's tables, which their owner may take up again.
 * DROP TABLE leaves the side tables, which mean nothing without the messages.
 * Returns whether there are messages to take up.
 */
static bool
settle_leftovers(QueueSite *site)
{
	Oid messages = queue_ddl_find_table(site, TABLE_MESSAGES);
	Oid archive = queue_ddl_find_table(site, TABLE_ARCHIVE);
	Relation rel;

	if (!OidIsValid(messages))
	{
		if (OidIsValid(archive) && !table_is_empty(archive, TABLE_ARCHIVE))
			ereport(ERROR, (errcode(ERRCODE_DUPLICATE_TABLE),
							errmsg("the archive of an earlier queue \"%s\" is in the way",
								   site->name),
							errhint("Drop table %s, or move it to another schema.",
									ddl_relation_name(archive))));
		for (int table = 0; table < NUM_TABLES; table++)
			queue_ddl_drop_table(site, table);
		return false;
	}

	/* As in pgmq, a queue's sequence is q_<name>_msg_id_seq. */
	if (get_rel_relkind(messages) == RELKIND_SEQUENCE)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_TABLE),
						errmsg("queue name \"%s\" is taken by sequence %s", site->name,
							   ddl_relation_name(messages))));
	if (!object_ownercheck(RelationRelationId, messages, site->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(messages));
	rel = table_open(messages, ShareRowExclusiveLock);
	site->owner = rel->rd_rel->relowner;
	site->secured = rel->rd_rel->relrowsecurity;
	table_close(rel, NoLock);
	return true;
}

static void ensure_dead_letter_queue(const QueueSite *site,
									 const QueueSettings *settings);

static void
apply(const QueueSite *site, const QueueSettings *settings)
{
	Queue *queue;

	queue_ddl_apply(site, settings);
	ensure_dead_letter_queue(site, settings);

	/* Whatever held a group or a reader back may do so no longer. */
	queue = queue_open(site->name, QUEUE_UNCHECKED);
	if (settings->fifo)
		queue_fifo_request_all_turns(queue);
	queue_announce_change(queue);
	queue_close(queue);
}

static bool
can_reach_dead_letters(Queue *queue)
{
	return queue_dead_letters(queue) != NULL && queue_can_bury(queue) &&
		   queue_damage(queue_dead_letters(queue)) == NULL;
}

/* Call as a superuser. */
static bool
create_unless_exists(QueueSite site, const QueueSettings *settings,
					 QueueSettings *existing)
{
	bool is_new;

	queue_lock_name(site.name);
	if (queue_exists(site.name, existing))
		return false;

	is_new = !settle_leftovers(&site);
	apply(&site, settings);

	/* An earlier queue of the name may have gone by DROP TABLE, or buried elsewhere. */
	if (is_new)
	{
		Queue *queue = queue_open(site.name, QUEUE_UNCHECKED);

		if (can_reach_dead_letters(queue))
			queue_orphan_dead_letters(queue);
		queue_close(queue);
	}
	return true;
}

static void
ensure_dead_letter_queue(const QueueSite *site, const QueueSettings *settings)
{
	char *name = queue_dead_letter_name(site->name, settings);
	QueueSettings own_settings = queue_default_settings;
	bool automatic = NameStr(settings->dead_letter_queue)[0] == '\0';
	QueueSite target_site = {QUEUE_SCHEMA, name, site->owner, site->secured && automatic};
	Queue *source;
	bool allowed;

	if (name == NULL)
		return;
	if (strcmp(name, site->name) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("queue \"%s\" cannot be its own dead-letter queue", name)));
	if (strlen(name) > MAX_DEAD_LETTER_NAME)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("name of queue \"%s\" is too long for an automatic dead-letter queue",
					site->name),
			 errhint("Name a dead_letter_queue.")));

	own_settings.max_receives = 0;
	create_unless_exists(target_site, &own_settings, NULL);

	source = queue_open(site->name, QUEUE_READ_ONLY);
	allowed = queue_can_bury(source);
	if (allowed)
		target_site = queue_site(queue_dead_letters(source));
	queue_close(source);
	if (!allowed)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for dead-letter queue \"%s\"", name),
				 errhint("Name a dead_letter_queue that the owner of \"%s\" may send to.",
						 site->name)));

	if (settings->fifo && settings->strict_order)
		queue_ddl_ensure_index(&target_site, TABLE_MESSAGES, MSG_BY_SOURCE);
}

bool
queue_create(const char *schema, const char *name, const QueueSettings *settings,
			 QueueSettings *existing)
{
	QueueSite site = {schema, fold_case(name), GetUserId()};
	QueueListing *listing;
	SavedRole saved;
	bool created;

	queue_check_name(site.name, MAX_QUEUE_NAME);

	/* Workers call this as they start, and must wait for no lock. */
	AcceptInvalidationMessages();
	if ((listing = queue_listing(queue_find_table(site.name))) != NULL)
	{
		if (existing != NULL)
			*existing = listing->info.settings;
		chore_ensure_worker();
		return false;
	}

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	created = create_unless_exists(site, settings, existing);
	role_leave(&saved);
	return created;
}

bool
queue_may_create(void)
{
	Datum function =
		DirectFunctionCall1(regprocin, CStringGetDatum(QUEUE_SCHEMA ".create"));

	return object_aclcheck(ProcedureRelationId, DatumGetObjectId(function), GetUserId(),
						   ACL_EXECUTE) == ACLCHECK_OK;
}

/* Naming a dead-letter queue must not be a way round the right to create queues. */
static void
check_may_create(const char *name)
{
	if (name[0] != '\0' && !queue_exists(name, NULL) && !queue_may_create())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to create queue \"%s\"", name)));
}

/* Only the letters in the current dead-letter queue hold their groups back. */
static void
check_order_is_kept(Queue *queue, const QueueSettings *settings)
{
	char *name = queue_dead_letter_name(queue->name, settings);
	Queue *target = queue_dead_letters(queue);

	if (!settings->fifo || !settings->strict_order || !queue_dead_letters_block(queue) ||
		!queue_can_bury(queue) || (name != NULL && strcmp(name, target->name) == 0))
		return;
	if (queue_damage(queue) == NULL && queue_count_dead_letters(queue, &(Survey){0}) > 0)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("dead letters in \"%s\" hold back groups of queue \"%s\"",
						target->name, queue->name),
				 errhint("Redrive or remove them first, or turn strict_order off.")));
}

/* Take at once the lock that the change needs: to upgrade would deadlock with traffic. */
static Queue *
open_for_configure(const char *name, SettingsChange change, void *arg)
{
	Queue *queue = queue_open(name, QUEUE_OWN | QUEUE_READ_ONLY);
	QueueSettings settings = *queue->settings;
	bool exclusive;

	change(&settings, arg);
	exclusive = queue_ddl_is_exclusive(queue->settings, &settings);
	queue_close(queue);
	return open_for_ddl(name, QUEUE_OWN,
						exclusive ? AccessExclusiveLock : ShareRowExclusiveLock);
}

void
queue_configure(const char *name, SettingsChange change, void *arg)
{
	Queue *queue = open_for_configure(name, change, arg);
	QueueSite site = queue_site(queue);
	QueueSettings old = *queue->settings;
	QueueSettings settings = old;
	SavedRole saved;

	change(&settings, arg);
	check_order_is_kept(queue, &settings);
	queue_close(queue);
	check_may_create(NameStr(settings.dead_letter_queue));

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	apply(&site, &settings);
	role_leave(&saved);

	if (settings.fifo && (!old.fifo || settings.max_receives != old.max_receives))
	{
		queue = queue_open(name, QUEUE_UNCHECKED);
		queue_fifo_expose_spent(queue);
		queue_close(queue);
	}
}

/* Closes the queue, which may be NULL.  Returns its name if it buries in the target. */
static char *
name_if_source(Queue *queue, const char *target)
{
	char *wanted;
	char *source = NULL;

	if (queue == NULL)
		return NULL;
	wanted = queue_dead_letter_name(queue->name, queue->settings);
	if (wanted != NULL && strcmp(wanted, target) == 0 && queue_can_bury(queue))
		source = pstrdup(queue->name);
	queue_close(queue);
	return source;
}

/* The name of a queue whose dead letters go to this one, or NULL. */
static char *
find_source(const char *name)
{
	int flags = QUEUE_LOOK_ONLY | QUEUE_NO_WAIT;
	char *source = NULL;
	ListCell *cell;

	if (pg_str_endswith(name, DEAD_LETTER_SUFFIX))
		source = name_if_source(
			queue_open(pnstrdup(name, strlen(name) - strlen(DEAD_LETTER_SUFFIX)), flags),
			name);

	foreach(cell, queue_list_naming(name))
	{
		if (source == NULL)
			source = name_if_source(queue_open_relid(lfirst_oid(cell), flags), name);
	}
	return source;
}

static void
drop_tables(const QueueSite *site)
{
	Oid consumer;
	SavedRole saved;

	role_enter(BOOTSTRAP_SUPERUSERID, &saved);
	for (int table = 0; table < NUM_TABLES; table++)
		queue_ddl_drop_table(site, table);

	/* It has gone with the queue, unless pg_upgrade has lost that dependency. */
	if (OidIsValid(consumer = queue_find_consumer_table(site->name)))
		ddl_run("DROP TABLE %s", ddl_relation_name(consumer));
	role_leave(&saved);
}

/* One that was named, or that its owner has put to use, has a life of its own. */
static void
drop_automatic_dead_letter_queue(const QueueSite *source)
{
	char *name = psprintf("%s" DEAD_LETTER_SUFFIX, source->name);
	Queue *queue = queue_open(name, QUEUE_LOOK_ONLY);
	QueueSite site;
	Oid relid;
	Oid archive;
	bool in_use;

	if (queue == NULL)
		return;
	site = queue_site(queue);
	relid = queue->relid;
	in_use = queue->info.has_consumer || queue->settings->max_receives > 0;
	queue_close(queue);
	archive = queue_ddl_find_table(&site, TABLE_ARCHIVE);

	if (!in_use && site.owner == source->owner && table_is_empty(relid, TABLE_MESSAGES) &&
		(!OidIsValid(archive) || table_is_empty(archive, TABLE_ARCHIVE)) &&
		find_source(name) == NULL)
		drop_tables(&site);
}

static bool
await_dead_letters(void *name)
{
	Queue *queue = queue_open(name, QUEUE_OWN | QUEUE_MISSING_OK);

	if (queue != NULL)
	{
		if (can_reach_dead_letters(queue))
			queue_lock_dead_letters(queue);
		queue_close(queue);
	}
	return false;
}

/*
 * Whoever has locked a dead letter may need its source, so wait for them first.
 * Whoever has the source may need a letter, so roll back, to hold none while we wait.
 */
static Queue *
open_for_drop(const char *name)
{
	ErrorData *error = attempt_call(await_dead_letters, unconstify(char *, name));

	if (error != NULL)
		ReThrowError(error);
	return open_for_ddl(name, QUEUE_OWN | QUEUE_MISSING_OK, AccessExclusiveLock);
}

bool
queue_drop(const char *name)
{
	Queue *queue = open_for_drop(name);
	QueueSite site;
	bool has_automatic;
	char *source;

	if (queue == NULL)
		return false;
	site = queue_site(queue);
	has_automatic = queue->settings->max_receives > 0 &&
					NameStr(queue->settings->dead_letter_queue)[0] == '\0';
	if (can_reach_dead_letters(queue))
		queue_orphan_dead_letters(queue);
	queue_close(queue);

	if ((source = find_source(site.name)) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot drop queue \"%s\" because it takes the dead letters of "
					"queue \"%s\"",
					site.name, source),
			 errhint("Drop that queue first, or give it another dead_letter_queue.")));

	drop_tables(&site);
	if (has_automatic)
		drop_automatic_dead_letter_queue(&site);
	return true;
}

void
queue_set_right(const char *name, Oid roleid, int right, bool granted)
{
	/* The name's lock serves too: two changes to one ACL at once would fail. */
	Queue *queue = open_for_ddl(name, QUEUE_OWN, AccessShareLock);
	Oid relid = right == QUEUE_MONITOR ? queue_sequence(queue) : queue->relid;
	const char *privileges = right == QUEUE_SEND      ? "INSERT"
							 : right == QUEUE_CONSUME ? "SELECT, UPDATE, DELETE"
													  : "SELECT";

	queue_ddl_set_privileges(relid, roleid, privileges, granted);
	queue_close(queue);
}
