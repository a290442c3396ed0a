/*-------------------------------------------------------------------------
 *
 * relay.h
 *	  The worker that moves backlogs into their queues.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_RELAY_H
#define SYNC_EXT_TOPIC_RELAY_H

#include "common/chore.h"

/* The entry point, which the postmaster finds by name. */
extern PGDLLEXPORT void topic_relay_main(Datum arg);

/* Asks for a relay wherever there is a backlog. */
extern const Chore topic_relay_chore;

#endif /* SYNC_EXT_TOPIC_RELAY_H */
