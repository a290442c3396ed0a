/*-------------------------------------------------------------------------
 *
 * dispatcher.h
 *	  The process that starts runners where there is work for them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_DISPATCHER_H
#define SYNC_EXT_CONSUMER_DISPATCHER_H

#include "datatype/timestamp.h"

#include "common/chore.h"

/* When worker slots are short, a runner gives its own up after this long. */
#define TIME_SLICE (1 * USECS_PER_SEC)

/* Entry points, which the postmaster finds by name. */
extern PGDLLEXPORT void consumer_dispatcher_main(Datum arg);
extern PGDLLEXPORT void consumer_runner_main(Datum arg);

/* Asks for a dispatcher wherever there are consumers. */
extern const Chore consumer_dispatch_chore;

#endif /* SYNC_EXT_CONSUMER_DISPATCHER_H */
