/*-------------------------------------------------------------------------
 *
 * losses.c
 *	  Which transactions have lost entries to purging.
 *
 * A cursor is void if it does not see one of them.  They are too many to list, so we
 * keep a horizon that sees them all, and correct it in the two places where it would
 * void cursors for nothing:
 *
 * - Transactions that a purge passes over, being open or young, stay open in it.  So
 *   one long transaction resets nobody.
 * - The highest losses are listed exactly.  The last cursor of a table that has gone
 *   idle sees those, but not the unrelated transactions that were open among them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "sync/log/losses.h"

/* Whatever these limits make us forget can only cause a needless reset. */
#define MAX_LATEST 200
#define MAX_SPARED 1000

bool
sync_losses_are_seen(const Losses *losses, const Horizon *seen)
{
	const Horizon *latest = &losses->latest;
	Horizon unlisted = losses->bound;

	if (sync_horizon_contains(seen, &losses->bound))
		return true;

	for (int i = 0; i < latest->nopen; i++)
	{
		if (!sync_horizon_sees_xid(seen, latest->open[i]))
			return false;
	}
	sync_horizon_lower(&unlisted, latest->nopen < MAX_LATEST ? 1 : latest->open[0]);
	return sync_horizon_contains(seen, &unlisted);
}

void
sync_losses_begin(Losses *losses, int max_spared)
{
	sync_horizon_reserve(&losses->bound, max_spared);
	sync_horizon_reserve(&losses->latest, MAX_LATEST + 1);
}

void
sync_losses_add(Losses *losses, const Horizon *spared, uint64 xid)
{
	Horizon *bound = &losses->bound;
	Horizon *latest = &losses->latest;

	for (int i = 0; i < spared->nopen; i++)
	{
		if (spared->open[i] >= bound->xmax && spared->open[i] < xid)
			sync_horizon_open(bound, spared->open[i]);
	}
	sync_horizon_close(bound, xid);
	latest->xmax = bound->xmax = Max(bound->xmax, xid + 1);

	sync_horizon_open(latest, xid);
	if (latest->nopen > MAX_LATEST)
		sync_horizon_close(latest, latest->open[0]);
}

void
sync_losses_end(Losses *losses)
{
	int excess = Max(losses->bound.nopen - MAX_SPARED, 0);

	losses->bound.open += excess;
	losses->bound.nopen -= excess;
}
