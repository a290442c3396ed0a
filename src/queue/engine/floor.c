/*-------------------------------------------------------------------------
 *
 * floor.c
 *	  Where the messages of a FIFO group start.
 *
 * The floors of all queues share one table in shared memory, in which a group
 * simply takes its place from whichever had it.  That suits: it is the busy
 * groups that have many dead entries, and they are the ones that stay.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/spin.h"

#include "common/shared.h"
#include "queue/engine/floor.h"
#include "queue/engine/store.h"

#define NUM_FLOORS 4096
#define VISITS_PER_RAISE 16

typedef struct Floor
{
	slock_t mutex;
	uint8 visits;
	Oid relid;
	uint64 key; /* a hash of the queue and the group */
	ShapeStamp stamp;
	int64 floor;
	int64 noted; /* the lowest id written since the last raise began */
} Floor;

static Floor *floors;

static void
init_floors(void *area)
{
	for (int i = 0; i < NUM_FLOORS; i++)
		SpinLockInit(&((Floor *) area)[i].mutex);
}

static Floor *
floor_at(uint64 position)
{
	if (floors == NULL)
		floors =
			shared_cluster_area(SHARED_FLOORS, NUM_FLOORS * sizeof(Floor), init_floors);
	return &floors[position % NUM_FLOORS];
}

/* Lock the group's place, and tell whether the group has it. */
static bool
lock_floor(Queue *queue, const text *group, Floor **place, uint64 *key)
{
	const Table *table = queue_table(queue, TABLE_MESSAGES);

	*key = murmurhash32(queue->relid) + ((uint64) MyDatabaseId << 32);
	if (group != NULL)
		*key = hash_bytes_extended((const unsigned char *) VARDATA_ANY(group),
								   VARSIZE_ANY_EXHDR(group), *key);

	*place = floor_at(*key);
	SpinLockAcquire(&(*place)->mutex);
	if ((*place)->relid != queue->relid || (*place)->key != *key)
		return false;

	if (memcmp(&(*place)->stamp, &table->shape.stamp, sizeof(ShapeStamp)) != 0)
		(*place)->relid = InvalidOid;
	return OidIsValid((*place)->relid);
}

int64
queue_floor_get(Queue *queue, const text *group)
{
	Floor *place;
	uint64 key;
	int64 floor = lock_floor(queue, group, &place, &key) ? place->floor : NO_FLOOR;

	SpinLockRelease(&place->mutex);
	return floor;
}

void
queue_floor_note(Queue *queue, const Row *row)
{
	Floor *place;
	uint64 key;

	if (lock_floor(queue, row_text(row, MSG_GROUP), &place, &key))
	{
		place->floor = Min(place->floor, row_int64(row, MSG_ID));
		place->noted = Min(place->noted, row_int64(row, MSG_ID));
	}
	SpinLockRelease(&place->mutex);
}

static int64
lowest_id(Queue *queue, const text *group, int64 floor)
{
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_MESSAGES), MSG_BY_GROUP, SCAN_DIRTY);
	qscan_where_text(&scan, MSG_GROUP, group);
	qscan_where(&scan, MSG_ID, BTGreaterEqualStrategyNumber, floor);
	floor = qscan_next_undecided(&scan) ? row_int64(&scan.row, MSG_ID) : PG_INT64_MAX;
	qscan_end(&scan);
	return floor;
}

void
queue_floor_raise(Queue *queue, const text *group)
{
	const Shape *shape = &queue_table(queue, TABLE_MESSAGES)->shape;
	Floor *place;
	uint64 key;
	int64 floor;
	bool due;

	if (!qshape_sees_all_writes(shape))
		return;

	if (!lock_floor(queue, group, &place, &key))
	{
		place->relid = queue->relid;
		place->key = key;
		place->stamp = shape->stamp;
		place->floor = NO_FLOOR;
		place->visits = 0;
	}
	floor = place->floor;
	place->noted = PG_INT64_MAX;

	/* Not at the first visit, which for a rare group is the only one. */
	due = place->visits++ % VISITS_PER_RAISE == 1;
	SpinLockRelease(&place->mutex);
	if (!due)
		return;

	floor = lowest_id(queue, group, floor);
	if (lock_floor(queue, group, &place, &key))
		place->floor = Min(floor, place->noted);
	SpinLockRelease(&place->mutex);
}

void
queue_floor_forget(Queue *queue)
{
	for (int i = 0; i < NUM_FLOORS; i++)
	{
		Floor *place = floor_at(i);

		SpinLockAcquire(&place->mutex);
		if (place->relid == queue->relid)
			place->relid = InvalidOid;
		SpinLockRelease(&place->mutex);
	}
}
