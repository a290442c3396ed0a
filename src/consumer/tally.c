/*-------------------------------------------------------------------------
 *
 * tally.c
 *	  A consumer's counts and last error, in shared memory.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "storage/lwlock.h"
#include "utils/timestamp.h"

#include "common/shared.h"
#include "consumer/tally.h"

typedef struct TallyArea
{
	Tally tally;
	LWLock lock;
} TallyArea;

static void
init_tally(void *area)
{
	LWLockInitialize(&((TallyArea *) area)->lock, shared_tranche_id());
}

Tally *
tally_lock(const Consumer *consumer)
{
	TallyArea *area = shared_area(consumer->relid, sizeof(TallyArea), init_tally);

	LWLockAcquire(&area->lock, LW_EXCLUSIVE);
	return &area->tally;
}

void
tally_unlock(Tally *tally)
{
	LWLockRelease(&((TallyArea *) tally)->lock);
}

Tally
tally_read(const Consumer *consumer)
{
	Tally *tally = tally_lock(consumer);
	Tally copy = *tally;

	tally_unlock(tally);
	return copy;
}

void
tally_failure(const Consumer *consumer, const char *error)
{
	int length = pg_mbcliplen(error, (int) strlen(error), TALLY_ERROR_BYTES - 1);
	TimestampTz now = GetCurrentTimestamp();
	Tally *tally = tally_lock(consumer);

	tally->failures++;
	tally->failing = true;
	tally->last_error_at = now;
	strlcpy(tally->last_error, error, length + 1);
	tally_unlock(tally);
}

void
tally_hold_off(const Consumer *consumer, bool hold)
{
	TimestampTz until = hold ? GetCurrentTimestamp() + RETRY_PAUSE : 0;
	Tally *tally = tally_lock(consumer);

	tally->next_start_at = until;
	tally_unlock(tally);
}

/* A time further off than the longest wait means that the clock has been set back. */
bool
tally_is_holding_off(const Consumer *consumer)
{
	Tally tally = tally_read(consumer);
	int64 left = tally.next_start_at - GetCurrentTimestamp();

	return left > 0 && left <= RETRY_PAUSE;
}
