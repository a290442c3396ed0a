/*-------------------------------------------------------------------------
 *
 * metrics.c
 *	  Counting a queue's messages.
 *
 * The counts are exact, and so take a scan.  Counters would be quicker to read,
 * but every sender and reader would have to contend for them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/visibility.h"
#include "queue/admin/metrics.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/store.h"

#define RETRY_MS 10

typedef struct SourceKey
{
	Oid target;
	NameData source; /* empty in the entry that says that the target has been counted */
} SourceKey;

typedef struct SourceCount
{
	SourceKey key;
	int64 count;
} SourceCount;

/* Counting needs no index, and opening them is most of the cost of a small queue. */
static void
begin_count(Queue *queue, Table *table, RowScan *scan)
{
	*table = (Table){queue->rel, &qlayout_tables[TABLE_MESSAGES]};
	qtable_check_readable(table->rel);
	qshape_check_fit(table->rel, table->def);
	qscan_begin(scan, table, SCAN_HEAP, visibility_push_snapshot());
}

static void
end_count(RowScan *scan)
{
	qscan_end(scan);
	PopActiveSnapshot();
}

void
queue_measure(Queue *queue, QueueMetrics *metrics)
{
	bool filtered = queue_counts_are_filtered(queue);
	Table table;
	RowScan scan;

	begin_count(queue, &table, &scan);
	table.caller_policies = filtered;
	*metrics =
		(QueueMetrics){GetCurrentTimestamp(), .oldest = DT_NOEND, .newest = DT_NOBEGIN};
	while (qscan_next(&scan))
	{
		TimestampTz enqueued_at = row_int64(&scan.row, MSG_ENQUEUED_AT);

		if (!qtable_shows(&table, &scan.row))
			continue;

		if (row_int64(&scan.row, MSG_VT) <= metrics->taken_at)
			metrics->ready++;
		else if (message_is_held(&scan.row, metrics->taken_at))
			metrics->in_flight++;
		else
			metrics->delayed++;
		metrics->oldest = Min(metrics->oldest, enqueued_at);
		metrics->newest = Max(metrics->newest, enqueued_at);
	}
	end_count(&scan);
}

bool
queue_is_empty(Queue *queue)
{
	Table table;
	RowScan scan;
	bool found;

	begin_count(queue, &table, &scan);
	found = qscan_next(&scan);
	end_count(&scan);
	return !found;
}

int32
queue_age_in_seconds(const QueueMetrics *metrics, TimestampTz enqueued_at)
{
	/* In floating point, because plain SQL can store an infinite time. */
	double age = ((double) metrics->taken_at - (double) enqueued_at) / USECS_PER_SEC;

	return (int32) Max(0, Min(age, PG_INT32_MAX));
}

bool
queue_is_readable(const Queue *queue)
{
	return !queue->settings->unlogged || !RecoveryInProgress();
}

const char *
queue_damage(Queue *queue)
{
	const TableLayout *def = &qlayout_tables[TABLE_MESSAGES];
	const char *damage = qshape_misfit(queue->rel, def, NULL);

	if (damage == NULL && !OidIsValid(queue->info.sequence))
		damage = psprintf(NO_IDENTITY_MESSAGE, queue->name);
	if (damage == NULL && queue_dead_letters(queue) != NULL)
		damage = qshape_misfit(queue->dead_letters->rel, def, NULL);
	return damage;
}

static int64 *
find_count(HTAB *counts, Oid target, const text *source, bool *found)
{
	SourceKey key = {target};
	SourceCount *entry;

	if (source != NULL)
		text_to_cstring_buffer(source, NameStr(key.source), NAMEDATALEN);
	entry = hash_search(counts, &key, HASH_ENTER, found);
	if (!*found)
		entry->count = 0;
	return &entry->count;
}

int64
queue_count_dead_letters(Queue *queue, Survey *survey)
{
	Queue *target = queue_dead_letters(queue);
	Table table;
	RowScan scan;
	bool found;

	if (target == NULL)
		return 0;
	if (survey->dead_letters == NULL)
	{
		HASHCTL control = {.keysize = sizeof(SourceKey),
						   .entrysize = sizeof(SourceCount),
						   .hcxt = CurrentMemoryContext};

		survey->dead_letters = hash_create("sync_ext dead letters", 16, &control,
										   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}

	/* Any number of queues may share the target, and one scan serves them all. */
	find_count(survey->dead_letters, target->relid, NULL, &found);
	if (!found)
	{
		begin_count(target, &table, &scan);
		while (qscan_next(&scan))
			++*find_count(survey->dead_letters, target->relid,
						  row_text(&scan.row, MSG_SOURCE_QUEUE), &found);
		end_count(&scan);
	}
	return *find_count(survey->dead_letters, target->relid, cstring_to_text(queue->name),
					   &found);
}

/* Vacuum and DDL take the lock for a moment, and that should leave no gap in a graph. */
static bool
lock_in_time(Survey *survey, Oid relid)
{
	while (OidIsValid(relid) && !ConditionalLockRelationOid(relid, AccessShareLock))
	{
		if (survey->waited_ms >= SURVEY_PATIENCE_MS)
			return false;
		survey->waited_ms += RETRY_MS;
		pg_usleep(RETRY_MS * 1000L);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static void
unlock_if_valid(Oid relid)
{
	if (OidIsValid(relid))
		UnlockRelationOid(relid, AccessShareLock);
}

/* Open the dead-letter queue too, unless another transaction keeps it locked. */
static bool
open_dead_letters_in_time(Survey *survey, Queue *queue)
{
	char *name = queue_dead_letter_name(queue->name, queue->settings);
	Oid relid = name == NULL ? InvalidOid : queue_find_table(name);

	if (!lock_in_time(survey, relid))
		return false;
	queue_dead_letters(queue);
	unlock_if_valid(relid);
	return true;
}

Queue *
queue_survey_open(Survey *survey, Oid relid, bool *locked)
{
	Queue *queue;

	CHECK_FOR_INTERRUPTS();
	if ((*locked = !lock_in_time(survey, relid)))
		return NULL;
	queue = queue_open_relid(relid, QUEUE_LOOK_ONLY);
	unlock_if_valid(relid);

	if (queue != NULL && (*locked = !open_dead_letters_in_time(survey, queue)))
	{
		queue_close(queue);
		return NULL;
	}
	return queue;
}

Queue *
queue_survey_open_countable(Survey *survey, Oid relid, const char *name)
{
	bool locked;
	Queue *queue = queue_survey_open(survey, relid, &locked);
	const char *obstacle = locked ? "another transaction has locked it" : NULL;

	/* A standby does not have an unlogged queue's rows, but has the others'. */
	if (queue != NULL && queue_is_readable(queue) &&
		(queue->dead_letters == NULL || queue_is_readable(queue->dead_letters)) &&
		(obstacle = queue_damage(queue)) == NULL)
		return queue;

	if (queue != NULL)
		queue_close(queue);
	if (obstacle != NULL)
		ereport(WARNING, (errcode(locked ? ERRCODE_LOCK_NOT_AVAILABLE
										 : ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						  errmsg("skipping queue \"%s\": %s", name, obstacle)));
	return NULL;
}
