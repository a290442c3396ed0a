/*-------------------------------------------------------------------------
 *
 * spot.c
 *	  Where the messages that were last claimed lie in their tables.
 *
 * The spots of all queues share one table in shared memory, so they serve behind a
 * connection pool too.  A message takes its place from whichever had it.  An entry
 * is one word, and needs no lock: a row's block and offset, and a few bits of hash.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"

#include "common/shared.h"
#include "queue/table/spot.h"

#define NUM_SPOTS 32768

static pg_atomic_uint64 *spots;

static void
init_spots(void *area)
{
	for (int i = 0; i < NUM_SPOTS; i++)
		pg_atomic_init_u64(&((pg_atomic_uint64 *) area)[i], 0);
}

/* Ids that follow one another get places that do, and so never collide. */
static pg_atomic_uint64 *
find_spot(Oid relid, int64 id, uint16 *tag)
{
	uint64 key = murmurhash32(relid ^ (MyDatabaseId << 16)) + (uint64) id;

	if (spots == NULL)
		spots = shared_cluster_area(SHARED_SPOTS, NUM_SPOTS * sizeof(pg_atomic_uint64),
									init_spots);
	*tag = (uint16) (key / NUM_SPOTS);
	return &spots[key % NUM_SPOTS];
}

void
qspot_note(Oid relid, int64 id, ItemPointer tid)
{
	uint16 tag;
	pg_atomic_uint64 *spot = find_spot(relid, id, &tag);

	pg_atomic_write_u64(spot, (uint64) ItemPointerGetBlockNumber(tid) << 32 |
								  (uint64) ItemPointerGetOffsetNumber(tid) << 16 | tag);
}

bool
qspot_guess(Oid relid, int64 id, ItemPointer tid)
{
	uint16 tag;
	uint64 word = pg_atomic_read_u64(find_spot(relid, id, &tag));

	ItemPointerSet(tid, (BlockNumber) (word >> 32), (OffsetNumber) (word >> 16));
	return (uint16) word == tag && ItemPointerIsValid(tid);
}
