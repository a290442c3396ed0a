/*-------------------------------------------------------------------------
 *
 * sync_ext.c
 *	  Loading the library: its parameters, and each module's start-up.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "common/compat.h"
#include "common/demand.h"
#include "common/guc.h"
#include "pgmq/hooks.h"
#include "sync/write/finishing.h"
#include "topic/backlog.h"

PG_MODULE_MAGIC;

char *sync_ext_actor;
int sync_ext_purge_interval = 10000;
int sync_ext_old_transaction_age = 600000;

static void
define_parameters(void)
{
	DefineCustomStringVariable(
		"sync_ext.actor", "Names the person on whose behalf the session acts.",
		"It is kept in the history of versioned tables, and passed to resolvers.",
		&sync_ext_actor, "", PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable("sync_ext.purge_interval",
							"Sets the time between rounds of purging and queue upkeep.",
							"Zero turns them off.", &sync_ext_purge_interval, 10000, 0,
							INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"sync_ext.old_transaction_age",
		"Sets the age at which sync_ext.health lists an open transaction.", NULL,
		&sync_ext_old_transaction_age, 600000, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL,
		NULL, NULL);

	MarkGUCPrefixReserved("sync_ext");
}

void
_PG_init(void)
{
	define_parameters();
	sync_finishing_install_hooks();
	queue_hooks = (QueueHooks){.inserted = pgmq_announce_insert,
							   .written_by_sql = pgmq_follow_group_header,
							   .secured = topic_backlog_secure};

	if (process_shared_preload_libraries_in_progress)
		demand_preload_launcher();
}
