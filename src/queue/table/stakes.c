/*-------------------------------------------------------------------------
 *
 * stakes.c
 *	  Stretches of ids that a reader has set aside for itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "storage/procarray.h"

#include "queue/table/stakes.h"

void
qstakes_remove(StakeSet *set, int64 low, int64 high)
{
	for (Stake *stake = set->stakes; stake < set->stakes + MAX_STAKES; stake++)
	{
		if (stake->low <= high && stake->high >= low)
			stake->xid = InvalidTransactionId;
	}
}

void
qstakes_prune(StakeSet *set, const RangeSet *live)
{
	for (Stake *stake = set->stakes; stake < set->stakes + MAX_STAKES; stake++)
	{
		int i = 0;

		while (i < live->count && live->ranges[i].high.major < stake->low)
			i++;
		if (i == live->count || live->ranges[i].low.major > stake->high)
			stake->xid = InvalidTransactionId;
	}
}

void
qstakes_add(StakeSet *set, Stake stake)
{
	Stake *place = qstakes_next(set, PG_INT64_MIN);

	for (int i = 0; i < MAX_STAKES; i++)
	{
		if (!TransactionIdIsValid(set->stakes[i].xid))
			place = &set->stakes[i];
	}
	*place = stake;
}

Stake *
qstakes_next(StakeSet *set, int64 id)
{
	Stake *next = NULL;

	for (Stake *stake = set->stakes; stake < set->stakes + MAX_STAKES; stake++)
	{
		if (TransactionIdIsValid(stake->xid) && stake->high >= id &&
			(next == NULL || stake->low < next->low))
			next = stake;
	}
	return next;
}

StakeFate
qstakes_fate(const Stake *stake, TransactionId frozen_xid)
{
	if (stake->frozen_xid != frozen_xid)
		return STAKE_VOID;
	if (TransactionIdIsCurrentTransactionId(stake->xid) ||
		TransactionIdIsInProgress(stake->xid))
		return STAKE_OPEN;
	return stake->fulfilled && TransactionIdDidCommit(stake->xid) ? STAKE_SPENT
																  : STAKE_VOID;
}
