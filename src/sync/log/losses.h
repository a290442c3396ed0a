/*-------------------------------------------------------------------------
 *
 * losses.h
 *	  Which transactions have lost entries to purging.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_LOSSES_H
#define SYNC_EXT_SYNC_LOSSES_H

#include "sync/horizon.h"

typedef struct Losses
{
	Horizon bound;  /* sees them all, and others too */
	Horizon latest; /* lists the highest of them, as if they were open */
} Losses;

#define NO_LOSSES ((Losses){.bound.xmax = 1, .latest.xmax = 1})

/* Has a client at this horizon missed none of what is gone? */
extern bool sync_losses_are_seen(const Losses *losses, const Horizon *seen);

/*
 * A purge calls the second for each transaction that loses an entry, in ascending
 * order.  "spared" lists as open those that it has passed over; there will be at
 * most max_spared of them.
 */
extern void sync_losses_begin(Losses *losses, int max_spared);
extern void sync_losses_add(Losses *losses, const Horizon *spared, uint64 xid);
extern void sync_losses_end(Losses *losses);

#endif /* SYNC_EXT_SYNC_LOSSES_H */
