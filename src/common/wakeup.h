/*-------------------------------------------------------------------------
 *
 * wakeup.h
 *	  Waking long polls when a change to a relation commits.
 *
 * A waiter listens, looks, and sleeps only if it found nothing:
 *
 *		wakeup_listen(relids, nrelids);
 *		while (!look() && wakeup_sleep(deadline))
 *			;
 *		wakeup_unlisten();
 *
 * Wake-ups may be spurious.  Listening that began in a transaction ends with it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_WAKEUP_H
#define SYNC_EXT_WAKEUP_H

#include "datatype/timestamp.h"

/*
 * Wake the relation's listeners when this transaction ends.  An abort wakes
 * them too, as it may free what they wait for.  Cheap enough to call per row.
 */
extern void wakeup_at_end(Oid relid);

extern void wakeup_listen(const Oid *relids, int nrelids);
extern void wakeup_unlisten(void);

/*
 * Sleep until woken, or until the deadline.  Returns false, without sleeping,
 * once the deadline has passed; and on a standby, if the caller had better end its
 * statement.  No sleep lasts a whole second, because WAL replay
 * and COMMIT PREPARED wake nobody.
 */
extern bool wakeup_sleep(TimestampTz deadline);

/*
 * Watch, then look, and ask at any later time, in any process, whether there has
 * been a wake-up since.  It may say so wrongly.  COMMIT PREPARED is none, but
 * PREPARE is.
 */
typedef uint64 WakeupWatch;

extern WakeupWatch wakeup_watch(Oid relid);
extern bool wakeup_has_changed(Oid relid, WakeupWatch watch);

#endif /* SYNC_EXT_WAKEUP_H */
