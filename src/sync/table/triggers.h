/*-------------------------------------------------------------------------
 *
 * triggers.h
 *	  Finding the versioning triggers, and by them the versioned tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_TRIGGERS_H
#define SYNC_EXT_SYNC_TRIGGERS_H

#include "nodes/pg_list.h"
#include "utils/reltrigger.h"

typedef enum SyncTrigger
{
	SYNC_TRIGGER_BEFORE_DELETE,
	SYNC_TRIGGER_BEFORE_ROW,
	SYNC_TRIGGER_AFTER_ROW,
	SYNC_TRIGGER_AFTER_STATEMENT
} SyncTrigger;

#define NUM_SYNC_TRIGGERS (SYNC_TRIGGER_AFTER_STATEMENT + 1)

extern const char *const sync_trigger_functions[NUM_SYNC_TRIGGERS];

/* We know our triggers by their functions, since anyone may rename them. */
typedef struct VersioningTrigger
{
	SyncTrigger kind;
	Oid relid;
	char *name;
	char enabled;
	bool has_settings; /* as the root's AFTER STATEMENT trigger has */
	int nargs;
	char **args;
} VersioningTrigger;

/* NULL if it is not one of ours. */
extern VersioningTrigger *sync_recognize_trigger(Oid relid, const Trigger *trigger);

extern List *sync_triggers_of(Oid relid);

/* NULL if none is of that kind. */
extern VersioningTrigger *sync_trigger_among(const List *triggers, SyncTrigger kind);

/* The OIDs of this database's versioned tables. */
extern List *sync_list_tables(void);

#endif /* SYNC_EXT_SYNC_TRIGGERS_H */
