/*-------------------------------------------------------------------------
 *
 * locks.c
 *	  The locks that are not on a table or a row.
 *
 * README.md gives their order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "common/advisory.h"
#include "common/compat.h"
#include "queue/engine/queue.h"

static LOCKTAG
lock_tag(Oid relid, QueueLock lock, const text *key)
{
	uint32 hash = 0;

	if (key != NULL)
		hash =
			hash_bytes((const unsigned char *) VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key));
	return advisory_tag(ADVISORY_QUEUE + lock, relid, hash);
}

bool
queue_lock(const Queue *queue, QueueLock lock, const text *key, bool wait)
{
	LOCKTAG tag = lock_tag(queue->relid, lock, key);

	return LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL;
}

void
queue_unlock(const Queue *queue, QueueLock lock, const text *key)
{
	LOCKTAG tag = lock_tag(queue->relid, lock, key);

	LockRelease(&tag, ExclusiveLock, false);
}

void
queue_lock_name(const char *name)
{
	LOCKTAG tag = lock_tag(InvalidOid, QUEUE_LOCK_NAME, cstring_to_text(name));

	LockAcquire(&tag, ExclusiveLock, false, false);
	AcceptInvalidationMessages();
}
