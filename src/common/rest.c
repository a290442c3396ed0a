/*-------------------------------------------------------------------------
 *
 * rest.c
 *	  Sparing a chore its visits to relations that have nothing due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "common/rest.h"
#include "common/shared.h"

static Rest *
rest_of(Oid relid)
{
	return shared_area(relid, sizeof(Rest), NULL);
}

bool
rest_is_over(Oid relid, uint32 version, TimestampTz now)
{
	Rest *rest = rest_of(relid);

	if (rest->version != version || rest->afresh_at <= now)
	{
		/* Relations that were first seen together should not all come back so. */
		*rest = (Rest){.bookmark = DT_NOBEGIN,
					   .afresh_at =
						   now + LONGEST_REST - murmurhash32(relid) % (LONGEST_REST / 2),
					   .watch = wakeup_watch(relid),
					   .version = version};
	}
	return rest->until <= now || wakeup_has_changed(relid, rest->watch);
}

/* A prepared one will commit without a wake-up, but has its lock until then. */
static bool
has_writers(Oid relid)
{
	LOCKTAG tag;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	(void) GetLockConflicts(&tag, ShareLock, &count);
	return count > 0;
}

Rest *
rest_begin_visit(Oid relid, bool *is_quiet)
{
	Rest *rest = rest_of(relid);
	WakeupWatch before = rest->watch;

	rest->until = 0;
	rest->watch = wakeup_watch(relid);
	*is_quiet = rest->watch == before && !has_writers(relid);
	return rest;
}

/* Should the worker overwrite this, it is about to start afresh in any case. */
void
rest_forget(Oid relid)
{
	rest_of(relid)->afresh_at = 0;
}
