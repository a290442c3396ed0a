/*-------------------------------------------------------------------------
 *
 * wakeup.c
 *	  Waking long polls when a change to a relation commits.
 *
 * Relations hash to buckets, and each bucket is a bitmap with a bit for each
 * backend.  A listener sets its bits; a writer clears all that are set, and sets
 * those backends' latches.  So nobody takes a lock, a writer with no listeners
 * only reads a word or two, and a burst wakes each listener once.
 *
 * A listener sets its bit before it looks, and a writer reads the bits after its
 * commit shows, so either the look sees the change or the writer sees the bit.
 * The cleared bit is the wake-up: a latch alone could be reset by a lock wait
 * during the look.
 *
 * For those who come back later and do not sleep, each bucket also has a counter.
 * A watcher makes it odd, and a writer that finds it odd adds one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "nodes/bitmapset.h"
#include "port/atomics.h"
#include "port/pg_bitutils.h"
#include "replication/walreceiver.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/compat.h"
#include "common/shared.h"
#include "common/wakeup.h"

/* A prime, so that OIDs given out at a regular stride do not collide. */
#define NUM_BUCKETS 4093
#define WORD_BITS 64
#define BITMAP_WORDS ((MaxBackends + WORD_BITS - 1) / WORD_BITS)
#define WORDS_PER_BUCKET (BITMAP_WORDS + 1)
#define LONGEST_SLEEP_MS 500
#define REPLAY_CHECK_MS 50

/* A set that needs no allocation, and is as quick to walk as it is small. */
typedef struct BucketSet
{
	int count;
	uint16 members[NUM_BUCKETS];
	bool contains[NUM_BUCKETS];
} BucketSet;

static pg_atomic_uint64 *listeners;

static BucketSet changed;  /* by this transaction */
static BucketSet listened; /* to by this backend */

/* Invalid if we began outside a transaction, and so go on listening after one. */
static SubTransactionId listening_since;
static XLogRecPtr stuck_before_listening;

static uint16
bucket_of(Oid relid)
{
	return (relid + MyDatabaseId * 31) % NUM_BUCKETS;
}

static void
set_add(BucketSet *set, Oid relid)
{
	uint16 bucket = bucket_of(relid);

	if (!set->contains[bucket])
	{
		set->contains[bucket] = true;
		set->members[set->count++] = bucket;
	}
}

static void
set_clear(BucketSet *set)
{
	while (set->count > 0)
		set->contains[set->members[--set->count]] = false;
}

static pg_atomic_uint64 *
bucket_word(int bucket, int word)
{
	return &listeners[bucket * WORDS_PER_BUCKET + word];
}

static pg_atomic_uint64 *
counter_of(int bucket)
{
	return bucket_word(bucket, BITMAP_WORDS);
}

static pg_atomic_uint64 *
my_word(int bucket)
{
	return bucket_word(bucket, MyProcNumber / WORD_BITS);
}

static uint64
my_bit(void)
{
	return UINT64CONST(1) << (MyProcNumber % WORD_BITS);
}

static void
wake_bucket(int bucket)
{
	uint64 count = pg_atomic_read_u64(counter_of(bucket));

	if (count % 2 == 1)
		(void) pg_atomic_compare_exchange_u64(counter_of(bucket), &count, count + 1);

	for (int i = 0; i < BITMAP_WORDS; i++)
	{
		pg_atomic_uint64 *word = bucket_word(bucket, i);

		if (pg_atomic_read_u64(word) == 0)
			continue;
		for (uint64 bits = pg_atomic_exchange_u64(word, 0); bits != 0; bits &= bits - 1)
		{
			int number = i * WORD_BITS + pg_rightmost_one_pos64(bits);

			SetLatch(&GetPGProcByNumber(number)->procLatch);
		}
	}
}

static void
wake_changed(void)
{
	if (changed.count > 0)
		pg_memory_barrier();
	for (int i = 0; i < changed.count; i++)
		wake_bucket(changed.members[i]);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PARALLEL_PRE_COMMIT ||
		event == XACT_EVENT_PRE_PREPARE)
		return;

	if (listening_since != InvalidSubTransactionId)
		wakeup_unlisten();
	wake_changed();
	set_clear(&changed);
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subid, SubTransactionId parent,
					  void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	if (listening_since >= subid)
		wakeup_unlisten();
	wake_changed();
}

static void
init_listeners(void *area)
{
	pg_atomic_uint64 *words = area;

	for (int i = 0; i < NUM_BUCKETS * WORDS_PER_BUCKET; i++)
		pg_atomic_init_u64(&words[i], 0);
}

static void
attach(void)
{
	if (likely(listeners != NULL))
		return;

	listeners = shared_cluster_area(
		SHARED_LISTENERS, sizeof(pg_atomic_uint64) * NUM_BUCKETS * WORDS_PER_BUCKET,
		init_listeners);
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}

/* Set our bits, and tell whether a writer had cleared any. */
static bool
rearm(void)
{
	bool woken = false;

	for (int i = 0; i < listened.count; i++)
	{
		uint64 before = pg_atomic_fetch_or_u64(my_word(listened.members[i]), my_bit());

		woken |= (before & my_bit()) == 0;
	}
	return woken;
}

void
wakeup_at_end(Oid relid)
{
	attach();
	set_add(&changed, relid);
}

/* Where replay is waiting for somebody's snapshot; invalid if it is not. */
static XLogRecPtr
replay_stuck_at(void)
{
	if (!RecoveryInProgress())
		return InvalidXLogRecPtr;
	for (int i = MaxBackends; i < MaxBackends + NUM_AUXILIARY_PROCS; i++)
	{
		if (ProcGlobal->allProcs[i].wait_event_info ==
			WAIT_EVENT_RECOVERY_CONFLICT_SNAPSHOT)
			return GetXLogReplayRecPtr(NULL);
	}
	return InvalidXLogRecPtr;
}

void
wakeup_listen(const Oid *relids, int nrelids)
{
	attach();
	wakeup_unlisten();
	listening_since = GetCurrentSubTransactionId();
	stuck_before_listening = replay_stuck_at();
	for (int i = 0; i < nrelids; i++)
		set_add(&listened, relids[i]);
	(void) rearm();
}

void
wakeup_unlisten(void)
{
	for (int i = 0; i < listened.count; i++)
		(void) pg_atomic_fetch_and_u64(my_word(listened.members[i]), ~my_bit());
	set_clear(&listened);
	listening_since = InvalidSubTransactionId;
}

/*
 * A sleeping statement holds its snapshot.  If replay is waiting for that, nothing that
 * we wait for can come.  It is seldom waiting for us if it was stuck before we listened,
 * and to return at once then would make the clients spin.
 */
static bool
may_be_holding_up_replay(TimestampTz now)
{
	XLogRecPtr stuck = replay_stuck_at();

	return stuck != InvalidXLogRecPtr &&
		   (stuck != stuck_before_listening ||
			TimestampDifferenceExceeds(GetCurrentStatementStartTimestamp(), now,
									   LONGEST_SLEEP_MS));
}

bool
wakeup_sleep(TimestampTz deadline)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz until = Min(deadline, TimestampTzPlusMilliseconds(now, LONGEST_SLEEP_MS));
	bool standby = RecoveryInProgress();

	CHECK_FOR_INTERRUPTS();
	if (now >= deadline)
		return false;

	while (!rearm() && now < until)
	{
		long timeout = TimestampDifferenceMilliseconds(now, until);
		long nap =
			standby && !hot_standby_feedback ? Min(timeout, REPLAY_CHECK_MS) : timeout;
		int events;

		if (may_be_holding_up_replay(now))
			return false;
		events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap,
						   PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		now = (events & WL_TIMEOUT) ? TimestampTzPlusMilliseconds(now, nap)
									: GetCurrentTimestamp();
	}
	return true;
}

WakeupWatch
wakeup_watch(Oid relid)
{
	attach();
	return pg_atomic_fetch_or_u64(counter_of(bucket_of(relid)), 1) | 1;
}

bool
wakeup_has_changed(Oid relid, WakeupWatch watch)
{
	attach();
	return pg_atomic_read_u64(counter_of(bucket_of(relid))) != watch;
}
