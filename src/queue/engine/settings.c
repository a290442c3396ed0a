/*-------------------------------------------------------------------------
 *
 * settings.c
 *	  A queue's settings.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/timestamp.h"

#include "common/args.h"
#include "common/catalog.h"
#include "common/ddl.h"
#include "common/fold.h"
#include "queue/engine/bounds.h"
#include "queue/engine/queue.h"
#include "queue/engine/settings.h"

typedef enum SettingKind
{
	SETTING_BOOL,
	SETTING_COUNT,
	SETTING_DURATION,
	SETTING_QUEUE
} SettingKind;

typedef struct Setting
{
	const char *name;
	size_t offset;
	SettingKind kind;
	int32 minimum; /* of a count */
} Setting;

#define FIELD(name) #name, offsetof(QueueSettings, name)
#define VALUE(type, settings, setting)                                                   \
	(*(type *) ((char *) (settings) + (setting)->offset))

static const Setting all_settings[NUM_QUEUE_SETTINGS] = {
	{FIELD(fifo), SETTING_BOOL},
	{FIELD(strict_order), SETTING_BOOL},
	{FIELD(visibility_timeout), SETTING_DURATION},
	{FIELD(default_delay), SETTING_DURATION},
	{FIELD(max_receives), SETTING_COUNT},
	{FIELD(dead_letter_queue), SETTING_QUEUE},
	{FIELD(retention), SETTING_DURATION},
	{FIELD(max_in_flight), SETTING_COUNT},
	{FIELD(dedup_window), SETTING_DURATION},
	{FIELD(content_dedup), SETTING_BOOL},
	{FIELD(keep_results), SETTING_DURATION},
	{FIELD(max_message_bytes), SETTING_COUNT, .minimum = 1},
	{FIELD(notify), SETTING_BOOL},
	{FIELD(unlogged), SETTING_BOOL},
};

const QueueSettings queue_default_settings = {
	.strict_order = true,
	.visibility_timeout = 30 * USECS_PER_SEC,
	.max_receives = 10,
	.dedup_window = 5 * USECS_PER_MINUTE,
	.keep_results = USECS_PER_DAY,
	.max_message_bytes = 1024 * 1024,
};

static void
set_count(QueueSettings *settings, const Setting *setting, int32 count)
{
	if (count < setting->minimum)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be at least %d", setting->name, setting->minimum)));
	VALUE(int32, settings, setting) = count;
}

static void
set_queue(QueueSettings *settings, const Setting *setting, const char *name)
{
	if (name[0] != '\0')
	{
		name = fold_case(name);
		queue_check_name(name, MAX_DEAD_LETTER_NAME);
	}
	namestrcpy(&VALUE(NameData, settings, setting), name);
}

void
queue_settings_from_args(QueueSettings *settings, FunctionCallInfo fcinfo, int first,
						 bool null_ok)
{
	for (int i = 0; i < NUM_QUEUE_SETTINGS; i++)
	{
		const Setting *setting = &all_settings[i];
		Datum value;

		if (PG_ARGISNULL(first + i) && (null_ok || setting->kind == SETTING_QUEUE))
			continue;

		value = arg_required(fcinfo, first + i, setting->name);
		switch (setting->kind)
		{
			case SETTING_BOOL:
				VALUE(bool, settings, setting) = DatumGetBool(value);
				break;
			case SETTING_COUNT:
				set_count(settings, setting, DatumGetInt32(value));
				break;
			case SETTING_DURATION:
				VALUE(int64, settings, setting) =
					duration_from_interval(value, setting->name, MAX_SECONDS);
				break;
			case SETTING_QUEUE:
				set_queue(settings, setting, TextDatumGetCString(value));
				break;
		}
	}
}

void
queue_settings_to_datums(const QueueSettings *settings, Datum *values, bool *isnull)
{
	for (int i = 0; i < NUM_QUEUE_SETTINGS; i++)
	{
		const Setting *setting = &all_settings[i];
		const char *name;

		isnull[i] = false;
		switch (setting->kind)
		{
			case SETTING_BOOL:
				values[i] = BoolGetDatum(VALUE(bool, settings, setting));
				break;
			case SETTING_COUNT:
				values[i] = Int32GetDatum(VALUE(int32, settings, setting));
				break;
			case SETTING_DURATION:
				values[i] = duration_to_interval(VALUE(int64, settings, setting));
				break;
			case SETTING_QUEUE:
				name = NameStr(VALUE(NameData, settings, setting));
				values[i] = CStringGetTextDatum(name);
				isnull[i] = name[0] == '\0';
				break;
		}
	}
}

/* Durations are written in seconds, which no session's IntervalStyle can misread. */
static const char *
setting_to_string(const QueueSettings *settings, const Setting *setting)
{
	switch (setting->kind)
	{
		case SETTING_BOOL:
			return VALUE(bool, settings, setting) ? "true" : "false";
		case SETTING_COUNT:
			return psprintf("%d", VALUE(int32, settings, setting));
		case SETTING_DURATION:
			return psprintf("%.16g",
							(double) VALUE(int64, settings, setting) / USECS_PER_SEC);
		case SETTING_QUEUE:
			return NameStr(VALUE(NameData, settings, setting));
	}
	pg_unreachable();
}

/* A dump can be edited, so this trusts nothing either. */
static void
setting_from_string(QueueSettings *settings, const Setting *setting, const char *string)
{
	Datum input = CStringGetDatum(string);

	switch (setting->kind)
	{
		case SETTING_BOOL:
			VALUE(bool, settings, setting) =
				DatumGetBool(DirectFunctionCall1(boolin, input));
			break;
		case SETTING_COUNT:
			set_count(settings, setting, pg_strtoint32(string));
			break;
		case SETTING_DURATION:
			VALUE(int64, settings, setting) = duration_from_seconds(
				DatumGetFloat8(DirectFunctionCall1(float8in, input)), setting->name,
				MAX_SECONDS);
			break;
		case SETTING_QUEUE:
			set_queue(settings, setting, string);
			break;
	}
}

void
queue_settings_from_trigger(QueueSettings *settings, const Trigger *trigger)
{
	*settings = queue_default_settings;
	for (int i = 0; i < NUM_QUEUE_SETTINGS; i++)
	{
		const char *string = catalog_trigger_setting(trigger, all_settings[i].name);

		if (string != NULL)
			setting_from_string(settings, &all_settings[i], string);
	}
}

/* The trigger's argument list, as SQL. */
char *
queue_settings_to_trigger(const QueueSettings *settings)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < NUM_QUEUE_SETTINGS; i++)
	{
		const Setting *setting = &all_settings[i];

		/* The table itself says whether it is logged. */
		if (setting->offset != offsetof(QueueSettings, unlogged))
			appendStringInfo(
				&list, "%s%s", i > 0 ? ", " : "",
				ddl_setting(setting->name, setting_to_string(settings, setting)));
	}
	return list.data;
}

const char *
queue_settings_difference(const QueueSettings *a, const QueueSettings *b)
{
	for (int i = 0; i < NUM_QUEUE_SETTINGS; i++)
	{
		const Setting *setting = &all_settings[i];

		if (strcmp(setting_to_string(a, setting), setting_to_string(b, setting)) != 0)
			return setting->name;
	}
	return NULL;
}

char *
queue_dead_letter_name(const char *name, const QueueSettings *settings)
{
	if (NameStr(settings->dead_letter_queue)[0] != '\0')
		return pstrdup(NameStr(settings->dead_letter_queue));
	return settings->max_receives > 0 ? psprintf("%s" DEAD_LETTER_SUFFIX, name) : NULL;
}
