/*-------------------------------------------------------------------------
 *
 * sql_queues.c
 *	  The SQL functions that manage and monitor queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "queue/admin/admin.h"
#include "queue/admin/metrics.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/settle.h"
#include "queue/engine/store.h"
#include "queue/sql/args.h"

PG_FUNCTION_INFO_V1(mq_create);
PG_FUNCTION_INFO_V1(mq_configure);
PG_FUNCTION_INFO_V1(mq_drop);
PG_FUNCTION_INFO_V1(mq_purge);
PG_FUNCTION_INFO_V1(mq_forget_hints);
PG_FUNCTION_INFO_V1(mq_grant);
PG_FUNCTION_INFO_V1(mq_revoke);
PG_FUNCTION_INFO_V1(mq_metrics);
PG_FUNCTION_INFO_V1(mq_metrics_all);
PG_FUNCTION_INFO_V1(mq_list_queues);
PG_FUNCTION_INFO_V1(mq_list_dead_letters);

Datum
mq_create(PG_FUNCTION_ARGS)
{
	char *name = arg_string(fcinfo, 0, "queue");
	QueueSettings settings = queue_default_settings;
	QueueSettings existing;
	const char *difference;

	queue_settings_from_args(&settings, fcinfo, 1, false);
	if (!queue_create(QUEUE_SCHEMA, name, &settings, &existing) &&
		(difference = queue_settings_difference(&settings, &existing)) != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("queue \"%s\" already exists with a different %s", name,
							   difference),
						errhint("Use mq.configure() to change a queue's settings.")));
	PG_RETURN_VOID();
}

static void
change_as_given(QueueSettings *settings, void *fcinfo)
{
	queue_settings_from_args(settings, fcinfo, 1, true);
}

Datum
mq_configure(PG_FUNCTION_ARGS)
{
	queue_configure(arg_string(fcinfo, 0, "queue"), change_as_given, fcinfo);
	PG_RETURN_VOID();
}

Datum
mq_drop(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(queue_drop(arg_string(fcinfo, 0, "queue")));
}

Datum
mq_purge(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(arg_string(fcinfo, 0, "queue"), QUEUE_CONSUME);
	int64 count = queue_purge(queue);

	queue_close(queue);
	PG_RETURN_INT64(count);
}

Datum
mq_forget_hints(PG_FUNCTION_ARGS)
{
	Queue *queue = queue_open(arg_string(fcinfo, 0, "queue"), QUEUE_OWN);

	queue_forget_hints(queue);
	queue_close(queue);
	PG_RETURN_VOID();
}

static int
parse_access(const char *access)
{
	if (pg_strcasecmp(access, "send") == 0)
		return QUEUE_SEND;
	if (pg_strcasecmp(access, "consume") == 0)
		return QUEUE_CONSUME;
	if (pg_strcasecmp(access, "monitor") == 0)
		return QUEUE_MONITOR;
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("access must be 'send', 'consume' or 'monitor'")));
}

static Datum
set_access(FunctionCallInfo fcinfo, bool granted)
{
	char *name = arg_string(fcinfo, 0, "queue");
	Name role = DatumGetName(arg_required(fcinfo, 1, "role"));
	int right = parse_access(arg_string(fcinfo, 2, "access"));

	queue_set_right(name, get_role_oid_or_public(NameStr(*role)), right, granted);
	PG_RETURN_VOID();
}

Datum
mq_grant(PG_FUNCTION_ARGS)
{
	return set_access(fcinfo, true);
}

Datum
mq_revoke(PG_FUNCTION_ARGS)
{
	return set_access(fcinfo, false);
}

static void
report_metrics(FunctionCallInfo fcinfo, Queue *queue, Survey *survey)
{
	QueueMetrics metrics;
	int64 length;
	Datum values[8];
	bool isnull[8] = {false};

	queue_measure(queue, &metrics);
	length = metrics.ready + metrics.delayed + metrics.in_flight;

	values[0] = CStringGetTextDatum(queue->name);
	values[1] = Int64GetDatum(length);
	values[2] = Int64GetDatum(metrics.ready);
	values[3] = Int64GetDatum(metrics.delayed);
	values[4] = Int64GetDatum(metrics.in_flight);
	values[5] = Int32GetDatum(queue_age_in_seconds(&metrics, metrics.oldest));
	isnull[5] = length == 0;
	values[6] = Int64GetDatum(queue_last_id(queue));
	isnull[7] = queue_counts_are_filtered(queue);
	values[7] = Int64GetDatum(isnull[7] ? 0 : queue_count_dead_letters(queue, survey));
	qresult_row(fcinfo, values, isnull, lengthof(values));
}

Datum
mq_metrics(PG_FUNCTION_ARGS)
{
	Queue *queue =
		queue_open(arg_string(fcinfo, 0, "queue"), QUEUE_MONITOR | QUEUE_READ_ONLY);

	qresult_begin(fcinfo);
	report_metrics(fcinfo, queue, &(Survey){0});
	queue_close(queue);
	PG_RETURN_VOID();
}

Datum
mq_metrics_all(PG_FUNCTION_ARGS)
{
	Survey survey = {0};
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, queue_list_allowed(QUEUE_MONITOR))
	{
		const QueueListing *listing = lfirst(cell);
		Queue *queue = queue_survey_open_countable(&survey, listing->relid,
												   NameStr(listing->info.name));

		if (queue == NULL)
			continue;
		report_metrics(fcinfo, queue, &survey);
		queue_close(queue);
	}
	PG_RETURN_VOID();
}

static void
report_settings(FunctionCallInfo fcinfo, const QueueListing *listing)
{
	const char *name = NameStr(listing->info.name);
	QueueSettings settings = listing->info.settings;
	char *dead_letter_queue = queue_dead_letter_name(name, &settings);
	Datum values[3 + NUM_QUEUE_SETTINGS];
	bool isnull[3 + NUM_QUEUE_SETTINGS] = {false};

	if (dead_letter_queue != NULL)
		namestrcpy(&settings.dead_letter_queue, dead_letter_queue);

	values[0] = CStringGetTextDatum(name);
	values[1] = ObjectIdGetDatum(listing->relid);
	values[2] = ObjectIdGetDatum(listing->owner);
	queue_settings_to_datums(&settings, values + 3, isnull + 3);
	qresult_row(fcinfo, values, isnull, lengthof(values));
}

Datum
mq_list_queues(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, queue_list_allowed(QUEUE_ANY_RIGHT))
		report_settings(fcinfo, lfirst(cell));
	PG_RETURN_VOID();
}

/* Of a queue that is locked, and so NULL, only the names are known. */
static void
report_dead_letters(FunctionCallInfo fcinfo, const QueueInfo *info, Queue *queue,
					Survey *survey)
{
	char *name = queue_dead_letter_name(NameStr(info->name), &info->settings);
	const char *damage = queue == NULL ? NULL : queue_damage(queue);
	bool countable =
		queue != NULL && damage == NULL && !queue_counts_are_filtered(queue) &&
		(queue->dead_letters == NULL || queue_is_readable(queue->dead_letters));
	Datum values[] = {
		CStringGetTextDatum(NameStr(info->name)),
		name == NULL ? 0 : CStringGetTextDatum(name),
		BoolGetDatum(queue == NULL),
		BoolGetDatum(queue != NULL && queue_can_bury(queue)),
		Int64GetDatum(countable ? queue_count_dead_letters(queue, survey) : 0),
		damage == NULL ? 0 : CStringGetTextDatum(damage)};
	bool isnull[] = {false,         name == NULL, false,
					 queue == NULL, !countable,   damage == NULL};

	qresult_row(fcinfo, values, isnull, lengthof(values));
}

Datum
mq_list_dead_letters(PG_FUNCTION_ARGS)
{
	Survey survey = {0};
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, queue_list_allowed(QUEUE_MONITOR))
	{
		const QueueListing *listing = lfirst(cell);
		bool locked;
		Queue *queue = queue_survey_open(&survey, listing->relid, &locked);

		if (queue != NULL || locked)
			report_dead_letters(fcinfo, &listing->info, queue, &survey);
		if (queue != NULL)
			queue_close(queue);
	}
	PG_RETURN_VOID();
}
