/*-------------------------------------------------------------------------
 *
 * horizon.h
 *	  A set of changes, described as a snapshot describes a set of commits.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_HORIZON_H
#define SYNC_EXT_SYNC_HORIZON_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "sync/varint.h"

/* The place of a change in the delta, whose order is by xid and then by time. */
typedef struct LogPosition
{
	uint64 xid;     /* top-level; 0 for no position */
	TimestampTz at; /* strictly rising within a transaction */
} LogPosition;

/*
 * A horizon sees the changes of every transaction below xmax that is not open.
 * It may also see the first changes of one more, the one in which it was taken.
 */
typedef struct Horizon
{
	uint64 xmax;
	int nopen;
	uint64 *open; /* ascending, and below xmax */
	LogPosition own;
} Horizon;

extern Horizon sync_horizon_of(Snapshot snapshot);

extern bool sync_horizon_sees_xid(const Horizon *horizon, uint64 xid);
extern bool sync_horizon_sees(const Horizon *horizon, const LogPosition *position);

/* The lowest xid that the horizon does not see. */
extern uint64 sync_horizon_xmin(const Horizon *horizon);

/* Does the outer see every transaction that the inner does? */
extern bool sync_horizon_contains(const Horizon *outer, const Horizon *inner);

/* Sees each transaction that either does.  Its "own" is that of the later one. */
extern Horizon sync_horizon_union(const Horizon *earlier, const Horizon *later);

extern void sync_horizon_lower(Horizon *horizon, uint64 xmax);

/* Add an xid to the open ones, having reserved room for it; or take one out. */
extern void sync_horizon_reserve(Horizon *horizon, int more);
extern void sync_horizon_open(Horizon *horizon, uint64 xid);
extern void sync_horizon_close(Horizon *horizon, uint64 xid);

/*
 * Find the first run of xids, from *low on, that may have changes which "to" sees
 * and "from" does not.
 */
extern bool sync_horizon_next_run(const Horizon *from, const Horizon *to, uint64 *low,
								  uint64 *high);

extern void sync_position_append(StringInfo out, const LogPosition *position);
extern LogPosition sync_position_read(VarintReader *reader);
extern void sync_horizon_append(StringInfo out, const Horizon *horizon);
extern Horizon sync_horizon_read(VarintReader *reader);

/* As a bytea. */
extern Datum sync_horizon_pack(const Horizon *horizon);
extern Horizon sync_horizon_unpack(Datum packed);

/* The full form of an xid that is recent enough to be in use. */
extern uint64 sync_widen_xid(TransactionId xid, uint64 near);

extern uint64 sync_own_xid(void); /* or 0 */

#endif /* SYNC_EXT_SYNC_HORIZON_H */
