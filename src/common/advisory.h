/*-------------------------------------------------------------------------
 *
 * advisory.h
 *	  Our advisory locks, which no application's can meet.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_ADVISORY_H
#define SYNC_EXT_ADVISORY_H

#include "miscadmin.h"
#include "storage/lock.h"

/* The last field of the tag, in which pg_advisory_lock() and its kin put 1 or 2. */
typedef enum AdvisoryClass
{
	ADVISORY_SYNC_CLIENT = 0x5359,
	ADVISORY_CONSUMER_RESTORE,
	ADVISORY_QUEUE /* and up: one for each QueueLock */
} AdvisoryClass;

static inline LOCKTAG
advisory_tag(AdvisoryClass class, uint32 first, uint32 second)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, first, second, class);
	return tag;
}

#endif /* SYNC_EXT_ADVISORY_H */
