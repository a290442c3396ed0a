/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  A versioned table's settings.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SETTINGS_H
#define SYNC_EXT_SYNC_SETTINGS_H

#include "nodes/pg_list.h"
#include "utils/timestamp.h"

typedef enum TombstoneMode
{
	TOMBSTONES_KEY,
	TOMBSTONES_ROW,
	TOMBSTONES_IN_TABLE
} TombstoneMode;

typedef enum ConflictHandler
{
	CONFLICT_OPTIMISTIC,
	CONFLICT_AUTOMERGE,
	CONFLICT_LAST_WRITE_WINS,
	CONFLICT_THREE_WAY,
	CONFLICT_CUSTOM
} ConflictHandler;

typedef struct SyncSettings
{
	char *log_name; /* the stem of the side tables' names */
	int64 base_ttl; /* microseconds */
	int64 delta_ttl;
	TombstoneMode tombstones;
	ConflictHandler conflict;
	char *resolver;    /* a qualified, quoted name, or NULL */
	List *set_columns; /* of char *, sorted */
	List *exclude_columns;
	char *partition_by; /* or NULL */
	bool notify;
	char *topic; /* or NULL */
} SyncSettings;

extern const char *const sync_tombstone_modes[];
extern const char *const sync_conflict_handlers[];

/* NULL unless the relation is the root of a versioned table. */
extern SyncSettings *sync_settings_of(Oid relid);

/* The same for a table that must be versioned. */
extern SyncSettings *sync_settings_require(Oid relid);

/* As a trigger's argument list.  Equal settings give equal text. */
extern char *sync_settings_arguments(const SyncSettings *settings);

extern TombstoneMode sync_parse_tombstones(const char *name);
extern ConflictHandler sync_parse_conflict(const char *name);
extern int64 sync_parse_ttl(const char *setting, Datum interval);

extern char *sync_names_quote(const List *names); /* with commas between */
extern void sync_names_sort(List *names);
extern bool sync_names_contain(const List *names, const char *name);

#endif /* SYNC_EXT_SYNC_SETTINGS_H */
