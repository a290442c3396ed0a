/*-------------------------------------------------------------------------
 *
 * spot.h
 *	  Where the messages that were last claimed lie in their tables.
 *
 * A message is mostly finished soon after its claim, and its spot then spares a
 * search of the index.  A spot is only a guess: check the row that is there.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SPOT_H
#define SYNC_EXT_QUEUE_SPOT_H

#include "storage/itemptr.h"

extern void qspot_note(Oid relid, int64 id, ItemPointer tid);

/* Returns false if there is no guess. */
extern bool qspot_guess(Oid relid, int64 id, ItemPointer tid);

#endif /* SYNC_EXT_QUEUE_SPOT_H */
