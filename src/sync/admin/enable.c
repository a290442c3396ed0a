/*-------------------------------------------------------------------------
 *
 * enable.c
 *	  sync.enable(), sync.configure(), sync.disable() and sync.reset().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "sync/admin/eligible.h"
#include "sync/admin/install.h"
#include "sync/admin/sides.h"
#include "sync/admin/sweep.h"
#include "sync/log/marks.h"
#include "sync/log/runs.h"
#include "sync/mutate/conflict.h"
#include "sync/table/call.h"
#include "sync/table/catalog.h"
#include "sync/table/layout.h"
#include "sync/write/outbox.h"

PG_FUNCTION_INFO_V1(sync_enable);
PG_FUNCTION_INFO_V1(sync_configure);
PG_FUNCTION_INFO_V1(sync_disable);
PG_FUNCTION_INFO_V1(sync_reset);

/* The arguments of enable and configure. */
enum
{
	ARG_TABLE,
	ARG_BASE_TTL,
	ARG_DELTA_TTL,
	ARG_TOMBSTONES,
	ARG_CONFLICT,
	ARG_RESOLVER,
	ARG_SET_COLUMNS,
	ARG_EXCLUDE_COLUMNS,
	ARG_PARTITION_BY,
	ARG_NOTIFY,
	ARG_TOPIC
};

/* A null argument means the default too, which the SQL declaration does not cover. */
static const SyncSettings default_settings = {.base_ttl = 30 * USECS_PER_DAY,
											  .delta_ttl = 7 * USECS_PER_DAY};

#define refuse_setting(...)                                                              \
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg(__VA_ARGS__)))

static char *
column_argument(Oid relid, Datum argument)
{
	char *name = pstrdup(NameStr(*DatumGetName(argument)));

	if (get_attnum(relid, name) <= 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("column \"%s\" of relation \"%s\" does not exist", name,
							   get_rel_name(relid))));
	if (sync_meta_column(name) >= 0)
		refuse_setting("column \"%s\" is metadata", name);
	return name;
}

static List *
columns_argument(Oid relid, ArrayType *array)
{
	List *names = NIL;
	Datum *elements;
	int count;

	deconstruct_array(array, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
	{
		char *name = column_argument(relid, elements[i]);

		if (!sync_names_contain(names, name))
			names = lappend(names, name);
	}
	sync_names_sort(names);
	return names;
}

static List *
set_columns_argument(Oid relid, ArrayType *array)
{
	List *names = columns_argument(relid, array);
	ListCell *cell;

	foreach(cell, names)
	{
		Oid type = getBaseType(get_atttype(relid, get_attnum(relid, lfirst(cell))));

		if (type != JSONBOID && type != JSONOID && !type_is_array(type))
			refuse_setting("set column \"%s\" is neither an array nor jsonb",
						   (char *) lfirst(cell));
	}
	return names;
}

static char *
resolver_argument(const char *name)
{
	Oid function;

	if (name[0] == '\0')
		return NULL;
	function = sync_lookup_resolver(name);
	return quote_qualified_identifier(get_namespace_name(get_func_namespace(function)),
									  get_func_name(function));
}

static char *
topic_argument(char *name)
{
	return name[0] != '\0' ? name : NULL;
}

/* Change the settings that are given and not null. */
static void
apply_arguments(FunctionCallInfo fcinfo, Oid relid, SyncSettings *settings)
{
	if (!PG_ARGISNULL(ARG_BASE_TTL))
		settings->base_ttl = sync_parse_ttl("base_ttl", PG_GETARG_DATUM(ARG_BASE_TTL));
	if (!PG_ARGISNULL(ARG_DELTA_TTL))
		settings->delta_ttl = sync_parse_ttl("delta_ttl", PG_GETARG_DATUM(ARG_DELTA_TTL));
	if (!PG_ARGISNULL(ARG_TOMBSTONES))
		settings->tombstones =
			sync_parse_tombstones(arg_string_or_null(fcinfo, ARG_TOMBSTONES));
	if (!PG_ARGISNULL(ARG_CONFLICT))
		settings->conflict =
			sync_parse_conflict(arg_string_or_null(fcinfo, ARG_CONFLICT));
	if (!PG_ARGISNULL(ARG_RESOLVER))
		settings->resolver = resolver_argument(arg_string_or_null(fcinfo, ARG_RESOLVER));
	if (!PG_ARGISNULL(ARG_SET_COLUMNS))
		settings->set_columns =
			set_columns_argument(relid, PG_GETARG_ARRAYTYPE_P(ARG_SET_COLUMNS));
	if (!PG_ARGISNULL(ARG_EXCLUDE_COLUMNS))
		settings->exclude_columns =
			columns_argument(relid, PG_GETARG_ARRAYTYPE_P(ARG_EXCLUDE_COLUMNS));
	if (!PG_ARGISNULL(ARG_PARTITION_BY))
		settings->partition_by =
			NameStr(*PG_GETARG_NAME(ARG_PARTITION_BY))[0]
				? column_argument(relid, PG_GETARG_DATUM(ARG_PARTITION_BY))
				: NULL;
	if (!PG_ARGISNULL(ARG_NOTIFY))
		settings->notify = PG_GETARG_BOOL(ARG_NOTIFY);
	if (!PG_ARGISNULL(ARG_TOPIC))
		settings->topic = topic_argument(arg_string_or_null(fcinfo, ARG_TOPIC));

	if (settings->delta_ttl == 0)
		refuse_setting("delta_ttl must be greater than 0");
	if (settings->conflict == CONFLICT_CUSTOM && settings->resolver == NULL)
		refuse_setting("conflict => 'custom' needs a resolver");
	if (settings->conflict != CONFLICT_CUSTOM && settings->resolver != NULL &&
		!PG_ARGISNULL(ARG_RESOLVER))
		refuse_setting("a resolver needs conflict => 'custom'");
}

static Oid
lock_table(FunctionCallInfo fcinfo, LOCKMODE lockmode)
{
	return sync_lock_as_owner(sync_table_argument(fcinfo, ARG_TABLE), lockmode);
}

static void
enable(Oid relid, SyncSettings *settings)
{
	bool adopts = sync_columns_any(relid);
	SyncTable *table;

	sync_check_family(relid);
	sync_check_key(relid, settings);
	sync_columns_add(relid);
	sync_check_table(relid, settings);
	settings->log_name = sync_choose_log_name(relid);
	(void) sync_sides_repair(relid, settings);
	(void) sync_triggers_install(relid, settings);
	sync_outbox_connect(relid, NULL, settings->topic);

	table = sync_table_open(relid);
	(void) sync_run_current(table); /* a standby can give out no cursor without one */
	if (adopts)
		sync_adopt_rows(table, relid);
	sync_state_begin(relid, settings, sync_marks_issue(NULL));
}

static bool
same_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") == 0;
}

static void
configure(Oid relid, const SyncSettings *old, const SyncSettings *settings)
{
	bool reset = !same_text(sync_names_quote(old->exclude_columns),
							sync_names_quote(settings->exclude_columns));
	bool repaired;
	SyncTable *table;

	sync_check_table(relid, settings);
	sync_check_key(relid, settings);
	if (old->tombstones == TOMBSTONES_IN_TABLE &&
		settings->tombstones != TOMBSTONES_IN_TABLE)
		sync_remove_tombstones(relid);
	if (!same_text(old->partition_by, settings->partition_by))
		sync_sides_drop_column(relid, old, TENANT_COLUMN);

	repaired = sync_sides_repair(relid, settings);
	reset |= sync_triggers_install(relid, settings);
	sync_outbox_connect(relid, old->topic, settings->topic);
	table = sync_table_open(relid);
	if (repaired && settings->tombstones == TOMBSTONES_IN_TABLE)
		sync_adopt_rows(table, relid);
	if (reset || repaired)
		sync_reset_clients(relid, settings, "configure");
}

Datum
sync_enable(PG_FUNCTION_ARGS)
{
	SyncSettings settings = default_settings;
	const SyncSettings *old;
	Oid relid;

	/* A repeated call, as at an application's start, must not stop the table. */
	PreventCommandIfReadOnly("sync.enable()");
	relid = lock_table(fcinfo, sync_settings_of(sync_table_argument(fcinfo, ARG_TABLE))
								   ? AccessShareLock
								   : AccessExclusiveLock);
	apply_arguments(fcinfo, relid, &settings);

	if ((old = sync_settings_of(relid)) == NULL)
	{
		enable(lock_table(fcinfo, AccessExclusiveLock), &settings);
		PG_RETURN_VOID();
	}

	settings.log_name = old->log_name;
	if (strcmp(sync_settings_arguments(&settings), sync_settings_arguments(old)) != 0)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("table \"%s\" is already versioned, with other settings",
							   get_rel_name(relid)),
						errhint("Use sync.configure() to change them.")));
	PG_RETURN_VOID();
}

Datum
sync_configure(PG_FUNCTION_ARGS)
{
	const SyncSettings *old;
	SyncSettings settings;
	Oid relid;

	PreventCommandIfReadOnly("sync.configure()");
	relid = lock_table(fcinfo, AccessExclusiveLock);
	old = sync_settings_require(relid);
	settings = *old;
	apply_arguments(fcinfo, relid, &settings);
	configure(relid, old, &settings);
	PG_RETURN_VOID();
}

Datum
sync_disable(PG_FUNCTION_ARGS)
{
	bool drop_columns = DatumGetBool(arg_required(fcinfo, 1, "drop_columns"));
	const SyncSettings *settings;
	Oid relid;

	PreventCommandIfReadOnly("sync.disable()");
	relid = lock_table(fcinfo, AccessExclusiveLock);
	settings = sync_settings_require(relid);

	if (settings->tombstones == TOMBSTONES_IN_TABLE)
		sync_remove_tombstones(relid);
	sync_outbox_connect(relid, settings->topic, NULL);
	sync_triggers_remove(relid);
	sync_sides_drop(relid, settings->log_name);
	if (drop_columns)
		sync_columns_drop(relid);
	PG_RETURN_VOID();
}

Datum
sync_reset(PG_FUNCTION_ARGS)
{
	Oid relid;

	PreventCommandIfReadOnly("sync.reset()");
	relid = lock_table(fcinfo, AccessShareLock);
	sync_reset_clients(relid, sync_settings_require(relid), "sync.reset");
	PG_RETURN_VOID();
}
