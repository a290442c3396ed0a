/*-------------------------------------------------------------------------
 *
 * stakes.h
 *	  Stretches of ids that a reader has set aside for itself.
 *
 * A stake says: every row of the lane in this stretch is dead, or is being taken
 * by this transaction.  While that runs, other scans jump over the stretch rather
 * than fight for its rows; once it has committed, they drop it unread.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_STAKES_H
#define SYNC_EXT_QUEUE_STAKES_H

#include "queue/table/ranges.h"

#define MAX_STAKES 10

typedef struct Stake
{
	int64 low;
	int64 high;
	TransactionId xid; /* invalid in an unused entry */

	/* Once the table's relfrozenxid moves, the xid's fate may be unknowable. */
	TransactionId frozen_xid;

	/* Until then it is only an intention, which may yet shrink. */
	bool fulfilled;
} Stake;

typedef struct StakeSet
{
	Stake stakes[MAX_STAKES];
} StakeSet;

/* Forget the stakes that overlap a stretch. */
extern void qstakes_remove(StakeSet *set, int64 low, int64 high);

/* Forget those that lie between the ranges, where no scan will come. */
extern void qstakes_prune(StakeSet *set, const RangeSet *live);

/* Add one, if need be in place of the lowest. */
extern void qstakes_add(StakeSet *set, Stake stake);

/* The lowest stake that ends at or after the id, or NULL. */
extern Stake *qstakes_next(StakeSet *set, int64 id);

typedef enum StakeFate
{
	STAKE_VOID, /* its rows must be looked at */
	STAKE_OPEN, /* they are not to be had now, but may come back */
	STAKE_SPENT /* they are gone for good */
} StakeFate;

extern StakeFate qstakes_fate(const Stake *stake, TransactionId frozen_xid);

#endif /* SYNC_EXT_QUEUE_STAKES_H */
