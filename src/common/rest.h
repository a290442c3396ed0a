/*-------------------------------------------------------------------------
 *
 * rest.h
 *	  Sparing a chore its visits to relations that have nothing due.
 *
 * A relation rests until the time that its last visit set, or until a change to it
 * calls wakeup_at_end(), or until its definition has another version.  For what
 * escapes all three it is visited afresh about once an hour.  So a rest that is
 * lost costs a visit, and nothing else.
 * Only the worker for chores may call the first two.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_REST_H
#define SYNC_EXT_REST_H

#include "datatype/timestamp.h"

#include "common/wakeup.h"

/* No rest lasts longer, so a visit need not look further ahead. */
#define LONGEST_REST USECS_PER_HOUR

typedef struct Rest
{
	TimestampTz until;    /* for the visit to set, once it has succeeded */
	TimestampTz bookmark; /* the chore's own; DT_NOBEGIN when starting afresh */

	/* Private */
	TimestampTz afresh_at;
	WakeupWatch watch;
	uint32 version;
} Rest;

/* For the chore's listing: does the relation need a visit? */
extern bool rest_is_over(Oid relid, uint32 version, TimestampTz now);

/*
 * Begin a visit, before taking its snapshot.  Unless this sets *is_quiet, the
 * relation is in use, and "until" must be left alone.
 */
extern Rest *rest_begin_visit(Oid relid, bool *is_quiet);

/* Have the next round start afresh.  The relation must be locked. */
extern void rest_forget(Oid relid);

#endif /* SYNC_EXT_REST_H */
