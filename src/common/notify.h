/*-------------------------------------------------------------------------
 *
 * notify.h
 *	  NOTIFY without its commit lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_NOTIFY_H
#define SYNC_EXT_NOTIFY_H

#include "common/chore.h"

/*
 * Have the worker signal the channel, with no payload, after this transaction
 * commits.  A burst is coalesced, but its last signal is never dropped.  Cheap
 * enough to call per row.
 */
extern void notify_after_commit(const char *channel);

/* The same, from a callback at XACT_EVENT_PRE_PREPARE. */
extern void notify_after_commit_prepared(const char *channel);

/* Asks for a notifier while a prepared transaction has something to signal. */
extern const Chore notify_prepared_chore;

/*
 * The worker's half: signal the channels that are due, in a transaction of its
 * own.  Returns true if others wait on a prepared transaction.
 */
extern bool notify_send(void);

/* Free the unsent signals of a dropped database. */
extern void notify_discard(Oid dboid);

#endif /* SYNC_EXT_NOTIFY_H */
