/*-------------------------------------------------------------------------
 *
 * seat.c
 *	  Who is running for which queue, and what they hold.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "common/process.h"
#include "common/shared.h"
#include "consumer/seat.h"
#include "queue/engine/claim.h"

/* As many again as can be occupied, so that abandoned ones can wait their turn. */
#define NUM_SEATS (2 * max_worker_processes)

typedef struct SeatTable
{
	LWLock lock; /* protects who has which seat, and each seat's count */
	Seat seats[FLEXIBLE_ARRAY_MEMBER];
} SeatTable;

static SeatTable *table;

static void
init_table(void *area)
{
	LWLockInitialize(&((SeatTable *) area)->lock, shared_tranche_id());
}

static void
lock_table(LWLockMode mode)
{
	if (table == NULL)
		table = shared_cluster_area(SHARED_SEATS,
									offsetof(SeatTable, seats) + NUM_SEATS * sizeof(Seat),
									init_table);
	LWLockAcquire(&table->lock, mode);
}

static bool
serves(const Seat *seat, Oid queue)
{
	return seat->dboid == MyDatabaseId && seat->queue == queue;
}

static Census
count_seats(Oid queue)
{
	Census census = {0};

	for (const Seat *seat = table->seats; seat < table->seats + NUM_SEATS; seat++)
	{
		census.runners_in_cluster += seat->pid != 0;
		if (!serves(seat, queue))
			continue;
		census.runners += seat->pid != 0;
		census.idle += seat->pid != 0 && seat->count == 0;
		census.abandoned += seat->pid == 0;
	}
	return census;
}

Census
seat_census(Oid queue)
{
	Census census;

	lock_table(LW_SHARED);
	census = count_seats(queue);
	LWLockRelease(&table->lock);
	return census;
}

static void
forget_claim(Seat *seat)
{
	if (DsaPointerIsValid(seat->ids))
		dsa_free(shared_heap(), seat->ids);
	seat->ids = InvalidDsaPointer;
	seat->count = seat->first = seat->end = 0;
	seat->lease_end = 0;
}

static void
leave_seat(int code, Datum arg)
{
	Seat *seat = (Seat *) DatumGetPointer(arg);

	lock_table(LW_EXCLUSIVE);
	seat->pid = 0;

	/* The call that this cuts short is no fault of its messages. */
	if (worker_was_evicted())
		seat->end = seat->first;
	if (seat->count == 0)
		seat->dboid = InvalidOid;
	LWLockRelease(&table->lock);
	demand_worker(WORKER_DISPATCHER, GetCurrentTimestamp());
}

/* One that the queue's runner abandoned; else a free one; else the longest abandoned. */
static Seat *
choose_seat(Oid queue)
{
	Seat *best = NULL;

	for (Seat *seat = table->seats; seat < table->seats + NUM_SEATS; seat++)
	{
		if (seat->pid != 0)
			continue;
		if (serves(seat, queue))
			return seat;
		if (best == NULL || seat->lease_end < best->lease_end)
			best = seat;
	}
	if (best == NULL)
		elog(ERROR, "every seat is occupied");
	forget_claim(best);
	return best;
}

Seat *
seat_take(Oid queue, int max_concurrency)
{
	Seat *seat = NULL;

	lock_table(LW_EXCLUSIVE);
	if (count_seats(queue).runners < max_concurrency)
	{
		seat = choose_seat(queue);
		seat->dboid = MyDatabaseId;
		seat->queue = queue;
		seat->pid = MyProcPid;
	}
	LWLockRelease(&table->lock);

	if (seat != NULL)
		before_shmem_exit(leave_seat, PointerGetDatum(seat));
	return seat;
}

void
seat_hold(Seat *seat, const List *deliveries)
{
	dsa_pointer pointer =
		dsa_allocate(shared_heap(), list_length(deliveries) * sizeof(int64));
	int64 *ids = dsa_get_address(shared_heap(), pointer);
	const Delivery *first = linitial(deliveries);
	ListCell *cell;

	foreach(cell, deliveries)
		*ids++ = ((Delivery *) lfirst(cell))->receipt.id;

	lock_table(LW_EXCLUSIVE);
	seat->lease = first->receipt.lease;
	seat->lease_end = first->vt;
	seat->ids = pointer;
	seat->count = list_length(deliveries);
	LWLockRelease(&table->lock);
}

void
seat_clear(Seat *seat)
{
	lock_table(LW_EXCLUSIVE);
	forget_claim(seat);
	LWLockRelease(&table->lock);
}

const int64 *
seat_ids(const Seat *seat)
{
	return dsa_get_address(shared_heap(), seat->ids);
}
