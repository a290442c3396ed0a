/*-------------------------------------------------------------------------
 *
 * follow.c
 *	  Keeping a queue's other tables in step with ALTER TABLE on its messages.
 *
 * A queue's owner and its row-level security are those of q_<name>.  The archive,
 * the books and the automatic dead-letter queue hold the same data, so they follow.
 * The commands are the current user's own, and PostgreSQL checks them as such.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "rewrite/rowsecurity.h"
#include "utils/builtins.h"

#include "common/ddl.h"
#include "queue/admin/ddl.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/store.h"

PG_FUNCTION_INFO_V1(queue_follow_ddl);

static Oid
owner_of(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	Oid owner = rel->rd_rel->relowner;

	table_close(rel, NoLock);
	return owner;
}

/*
 * The OIDs of the tables that follow the queue's.  Those of the dead-letter queue
 * follow its own in turn; but it may be a stranger's, who has taken the name.
 */
static List *
list_followers(Queue *queue, Oid owner)
{
	QueueSite site = queue_site(queue);
	Queue *dead_letters = queue_dead_letters(queue);
	List *relids = NIL;

	for (int table = TABLE_MESSAGES + 1; table < NUM_TABLES; table++)
	{
		Oid relid = queue_ddl_find_table(&site, table);

		if (OidIsValid(relid))
			relids = lappend_oid(relids, relid);
	}
	if (dead_letters != NULL && NameStr(queue->settings->dead_letter_queue)[0] == '\0' &&
		dead_letters->rel->rd_rel->relowner == owner)
		relids = lappend_oid(relids, dead_letters->relid);
	return relids;
}

static void
follow_owner(Oid relid, const QueueSite *site)
{
	if (owner_of(relid) != site->owner)
		ddl_run("ALTER TABLE %s OWNER TO %s", ddl_relation_name(relid),
				quote_identifier(GetUserNameFromId(site->owner, false)));
}

/* A table that has been given policies of its own stays under them. */
static void
follow_security(Oid relid, const QueueSite *site)
{
	Relation rel = table_open(relid, AccessShareLock);
	bool secured = rel->rd_rel->relrowsecurity;
	bool has_policies = secured && rel->rd_rsdesc->policies != NIL;

	table_close(rel, NoLock);
	if (secured != site->secured && !has_policies)
		ddl_run("ALTER TABLE %s %s ROW LEVEL SECURITY", ddl_relation_name(relid),
				site->secured ? "ENABLE" : "DISABLE");
}

static void
follow(const RangeVar *table, void (*follow_one)(Oid relid, const QueueSite *site))
{
	Queue *queue =
		queue_open_relid(RangeVarGetRelid(table, NoLock, true), QUEUE_LOOK_ONLY);
	QueueSite site;
	List *followers;
	ListCell *cell;
	Oid jobs;

	if (queue == NULL)
		return;

	/* If the queue has just changed hands, its books still tell whose it was. */
	site = queue_site(queue);
	jobs = queue_ddl_find_table(&site, TABLE_JOBS);
	followers = list_followers(queue, OidIsValid(jobs) ? owner_of(jobs) : site.owner);
	queue_close(queue);

	foreach(cell, followers)
		follow_one(lfirst_oid(cell), &site);
	if (site.secured)
		queue_hooks.secured();
}

/* The event trigger at the end of ALTER TABLE. */
Datum
queue_follow_ddl(PG_FUNCTION_ARGS)
{
	const AlterTableStmt *statement;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function must be fired by an event trigger")));

	statement = (AlterTableStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!IsA(statement, AlterTableStmt))
		PG_RETURN_VOID();

	foreach(cell, statement->cmds)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_ChangeOwner)
			follow(statement->relation, follow_owner);
		else if (type == AT_EnableRowSecurity || type == AT_DisableRowSecurity)
			follow(statement->relation, follow_security);
	}
	PG_RETURN_VOID();
}
