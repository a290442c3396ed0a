/*-------------------------------------------------------------------------
 *
 * horizon.c
 *	  A set of changes, described as a snapshot describes a set of commits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "fmgr.h"
#include "lib/qunique.h"
#include "libpq/pqformat.h"

#include "common/compat.h"
#include "sync/horizon.h"

uint64
sync_widen_xid(TransactionId xid, uint64 near)
{
	return near + (int32) (xid - (TransactionId) near);
}

uint64
sync_own_xid(void)
{
	return U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

static int
compare_xids(const void *a, const void *b)
{
	uint64 left = *(const uint64 *) a;
	uint64 right = *(const uint64 *) b;

	return (left > right) - (left < right);
}

Horizon
sync_horizon_of(Snapshot snapshot)
{
	/* A standby cannot tell subtransactions apart, and lists all that run there. */
	const TransactionId *running =
		snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int nrunning =
		snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	uint64 own = sync_own_xid();
	Horizon horizon = {0};

	horizon.xmax = sync_widen_xid(snapshot->xmax,
								  U64FromFullTransactionId(ReadNextFullTransactionId()));
	horizon.open = palloc((nrunning + 1) * sizeof(uint64));
	for (int i = 0; i < nrunning; i++)
		horizon.open[horizon.nopen++] = sync_widen_xid(running[i], horizon.xmax);

	/* A snapshot leaves its own transaction out. */
	if (own != 0 && own < horizon.xmax)
		horizon.open[horizon.nopen++] = own;

	qsort(horizon.open, horizon.nopen, sizeof(uint64), compare_xids);
	horizon.nopen =
		(int) qunique(horizon.open, horizon.nopen, sizeof(uint64), compare_xids);
	return horizon;
}

/* The index of the first open xid that is not below the given one. */
static int
first_open_from(const Horizon *horizon, uint64 xid)
{
	int low = 0;
	int high = horizon->nopen;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (horizon->open[middle] < xid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first xid, from the given one on, that the horizon does not see. */
static uint64
first_unseen(const Horizon *horizon, uint64 xid)
{
	int i = first_open_from(horizon, xid);

	return i < horizon->nopen ? horizon->open[i] : Max(xid, horizon->xmax);
}

bool
sync_horizon_sees_xid(const Horizon *horizon, uint64 xid)
{
	return first_unseen(horizon, xid) != xid;
}

bool
sync_horizon_sees(const Horizon *horizon, const LogPosition *position)
{
	return sync_horizon_sees_xid(horizon, position->xid) ||
		   (position->xid == horizon->own.xid && position->at <= horizon->own.at);
}

uint64
sync_horizon_xmin(const Horizon *horizon)
{
	return first_unseen(horizon, 0);
}

/*
 * What "from" does not see is its open xids, one by one, and then all from its xmax
 * on.  We take the first of those that "to" sees.  An open xid is a run by itself; one
 * past xmax starts a run that lasts until the next that "to" does not see.  The
 * transaction that "to" sees in part is a run too, wherever it lies.
 */
bool
sync_horizon_next_run(const Horizon *from, const Horizon *to, uint64 *low, uint64 *high)
{
	uint64 own = to->own.xid;
	bool own_ahead = own != 0 && own >= *low && !sync_horizon_sees_xid(from, own);
	uint64 xid = first_unseen(from, *low);

	while (xid < to->xmax && !sync_horizon_sees_xid(to, xid))
		xid = first_unseen(from, xid + 1);

	if (own_ahead && (xid >= to->xmax || own < xid))
		*low = *high = own;
	else if (xid < to->xmax)
	{
		*low = xid;
		*high = xid < from->xmax ? xid : first_unseen(to, xid) - 1;
	}
	else
		return false;
	return true;
}

bool
sync_horizon_contains(const Horizon *outer, const Horizon *inner)
{
	uint64 low = 0;
	uint64 high;

	return !sync_horizon_next_run(outer, inner, &low, &high);
}

Horizon
sync_horizon_union(const Horizon *earlier, const Horizon *later)
{
	const Horizon *longer = earlier->xmax > later->xmax ? earlier : later;
	const Horizon *shorter = longer == earlier ? later : earlier;
	Horizon both = {.xmax = longer->xmax, .own = later->own};

	both.open = palloc(longer->nopen * sizeof(uint64));
	for (int i = 0; i < longer->nopen; i++)
	{
		if (!sync_horizon_sees_xid(shorter, longer->open[i]))
			both.open[both.nopen++] = longer->open[i];
	}
	return both;
}

void
sync_horizon_lower(Horizon *horizon, uint64 xmax)
{
	horizon->xmax = Min(horizon->xmax, xmax);
	horizon->nopen = first_open_from(horizon, horizon->xmax);
}

void
sync_horizon_reserve(Horizon *horizon, int more)
{
	uint64 *open = palloc((horizon->nopen + more) * sizeof(uint64));

	for (int i = 0; i < horizon->nopen; i++)
		open[i] = horizon->open[i];
	horizon->open = open;
}

void
sync_horizon_open(Horizon *horizon, uint64 xid)
{
	int i = first_open_from(horizon, xid);

	if (i < horizon->nopen && horizon->open[i] == xid)
		return;
	memmove(&horizon->open[i + 1], &horizon->open[i],
			(horizon->nopen++ - i) * sizeof(uint64));
	horizon->open[i] = xid;
}

void
sync_horizon_close(Horizon *horizon, uint64 xid)
{
	int i = first_open_from(horizon, xid);

	if (i < horizon->nopen && horizon->open[i] == xid)
		memmove(&horizon->open[i], &horizon->open[i + 1],
				(--horizon->nopen - i) * sizeof(uint64));
}

void
sync_position_append(StringInfo out, const LogPosition *position)
{
	varint_append(out, position->xid);
	if (position->xid != 0)
		varint_append(out, (uint64) position->at);
}

LogPosition
sync_position_read(VarintReader *reader)
{
	LogPosition position = {.xid = varint_read(reader)};

	if (position.xid != 0)
		position.at = (TimestampTz) varint_read(reader);
	if (position.xid > PG_INT64_MAX)
		reader->bad = true;
	return position;
}

/* The open xids are written as steps down from xmax, most of which fit a byte. */
void
sync_horizon_append(StringInfo out, const Horizon *horizon)
{
	uint64 previous = horizon->xmax;

	varint_append(out, horizon->xmax);
	varint_append(out, horizon->nopen);
	for (int i = horizon->nopen - 1; i >= 0; i--)
	{
		varint_append(out, previous - horizon->open[i]);
		previous = horizon->open[i];
	}
	sync_position_append(out, &horizon->own);
}

Horizon
sync_horizon_read(VarintReader *reader)
{
	Horizon horizon = {.xmax = varint_read(reader)};
	uint64 previous = horizon.xmax;

	horizon.nopen = varint_read_count(reader);
	horizon.open = palloc(horizon.nopen * sizeof(uint64));
	for (int i = horizon.nopen - 1; i >= 0; i--)
	{
		uint64 step = varint_read(reader);

		if (step == 0 || step >= previous)
			reader->bad = true;
		horizon.open[i] = previous -= step;
	}
	horizon.own = sync_position_read(reader);
	if (horizon.xmax == 0 || horizon.xmax > PG_INT64_MAX)
		reader->bad = true;
	return horizon;
}

Datum
sync_horizon_pack(const Horizon *horizon)
{
	StringInfoData out;

	pq_begintypsend(&out);
	sync_horizon_append(&out, horizon);
	return PointerGetDatum(pq_endtypsend(&out));
}

Horizon
sync_horizon_unpack(Datum packed)
{
	bytea *bytes = DatumGetByteaPP(packed);
	const uint8 *start = (const uint8 *) VARDATA_ANY(bytes);
	VarintReader reader = {start, start + VARSIZE_ANY_EXHDR(bytes), false};
	Horizon horizon = sync_horizon_read(&reader);

	if (reader.bad)
		elog(ERROR, "stored horizon is malformed");
	return horizon;
}
