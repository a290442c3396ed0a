/*-------------------------------------------------------------------------
 *
 * settings.c
 *	  A versioned table's settings.
 *
 * Settings are the arguments of a trigger, as in ('todos', 'base_ttl=30 days'),
 * so that they are part of the schema: a schema-only dump keeps them, and they
 * follow the table through renames and upgrades.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/args.h"
#include "common/ddl.h"
#include "sync/canonical.h"
#include "sync/table/settings.h"
#include "sync/table/triggers.h"

#define MAX_TTL_YEARS 1000

const char *const sync_tombstone_modes[] = {"key", "row", "in_table", NULL};
const char *const sync_conflict_handlers[] = {
	"optimistic", "automerge", "last_write_wins", "three_way", "custom", NULL};

static int
parse_choice(const char *setting, const char *const *choices, const char *name)
{
	StringInfoData known;

	initStringInfo(&known);
	for (int i = 0; choices[i] != NULL; i++)
	{
		if (pg_strcasecmp(name, choices[i]) == 0)
			return i;
		appendStringInfo(&known, "%s\"%s\"", i > 0 ? ", " : "", choices[i]);
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid value for %s: \"%s\"", setting, name),
					errhint("Valid values are %s.", known.data)));
}

TombstoneMode
sync_parse_tombstones(const char *name)
{
	return parse_choice("tombstones", sync_tombstone_modes, name);
}

ConflictHandler
sync_parse_conflict(const char *name)
{
	return parse_choice("conflict", sync_conflict_handlers, name);
}

int64
sync_parse_ttl(const char *setting, Datum interval)
{
	return duration_from_interval(interval, setting, SECONDS_OF_YEARS(MAX_TTL_YEARS));
}

static int64
ttl_from_text(const char *setting, const char *value)
{
	return sync_parse_ttl(setting, sync_canonical_input(INTERVALOID, value));
}

static void
parse_argument(SyncSettings *settings, const char *argument)
{
	char *name = pstrdup(argument);
	char *value = name + strcspn(name, "=");

	if (*value != '\0')
		*value++ = '\0';

	if (strcmp(name, "base_ttl") == 0)
		settings->base_ttl = ttl_from_text(name, value);
	else if (strcmp(name, "delta_ttl") == 0)
		settings->delta_ttl = ttl_from_text(name, value);
	else if (strcmp(name, "tombstones") == 0)
		settings->tombstones = sync_parse_tombstones(value);
	else if (strcmp(name, "conflict") == 0)
		settings->conflict = sync_parse_conflict(value);
	else if (strcmp(name, "resolver") == 0)
		settings->resolver = value;
	else if (strcmp(name, "set_column") == 0)
		settings->set_columns = lappend(settings->set_columns, value);
	else if (strcmp(name, "exclude_column") == 0)
		settings->exclude_columns = lappend(settings->exclude_columns, value);
	else if (strcmp(name, "partition_by") == 0)
		settings->partition_by = value;
	else if (strcmp(name, "notify") == 0)
		settings->notify = true;
	else if (strcmp(name, "topic") == 0)
		settings->topic = value;
	else
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("versioning trigger has unrecognized argument \"%s\"",
							   argument)));
}

SyncSettings *
sync_settings_of(Oid relid)
{
	ListCell *cell;

	foreach(cell, sync_triggers_of(relid))
	{
		const VersioningTrigger *trigger = lfirst(cell);

		if (trigger->has_settings)
		{
			SyncSettings *settings = palloc0(sizeof(SyncSettings));

			settings->log_name = trigger->args[0];
			for (int i = 1; i < trigger->nargs; i++)
				parse_argument(settings, trigger->args[i]);
			return settings;
		}
	}
	return NULL;
}

SyncSettings *
sync_settings_require(Oid relid)
{
	SyncSettings *settings = sync_settings_of(relid);

	if (settings == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("\"%s\" is not a versioned table", get_rel_name(relid)),
						get_rel_relispartition(relid)
							? errhint("Use the partitioned table that it is a part of.")
							: errhint("Call sync.enable() on it first.")));
	return settings;
}

static void
append_argument(StringInfo out, const char *name, const char *value)
{
	if (value != NULL)
		appendStringInfo(out, ", %s", ddl_setting(name, value));
}

char *
sync_settings_arguments(const SyncSettings *settings)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfoString(&out, quote_literal_cstr(settings->log_name));
	append_argument(
		&out, "base_ttl",
		sync_canonical_output(INTERVALOID, duration_to_interval(settings->base_ttl)));
	append_argument(
		&out, "delta_ttl",
		sync_canonical_output(INTERVALOID, duration_to_interval(settings->delta_ttl)));
	append_argument(&out, "tombstones", sync_tombstone_modes[settings->tombstones]);
	append_argument(&out, "conflict", sync_conflict_handlers[settings->conflict]);
	append_argument(&out, "resolver", settings->resolver);
	foreach(cell, settings->set_columns)
		append_argument(&out, "set_column", lfirst(cell));
	foreach(cell, settings->exclude_columns)
		append_argument(&out, "exclude_column", lfirst(cell));
	append_argument(&out, "partition_by", settings->partition_by);
	append_argument(&out, "notify", settings->notify ? "on" : NULL);
	append_argument(&out, "topic", settings->topic);
	return out.data;
}

bool
sync_names_contain(const List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

char *
sync_names_quote(const List *names)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, names)
		appendStringInfo(&out, "%s%s", out.len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return out.data;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

void
sync_names_sort(List *names)
{
	list_sort(names, compare_names);
}
