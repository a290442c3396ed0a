/*-------------------------------------------------------------------------
 *
 * chore.h
 *	  What a module offers the background worker.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CHORE_H
#define SYNC_EXT_CHORE_H

#include "nodes/pg_list.h"

/*
 * Timed work on a set of relations.  The worker makes each call in a
 * transaction of its own, with a snapshot set, as the bootstrap superuser.  So
 * a chore that runs a user's code must do so as that user, and under a time
 * limit.  An error is logged, shown in sync_ext.health, and does not keep the
 * other relations from their turn.
 */
typedef struct Chore
{
	const char *name;

	/* The OIDs of the relations to visit, in order; or NIL, if this does it all. */
	List *(*list)(void);

	/* Do a short piece of work; return true if more is due at once. */
	bool (*step)(Oid relid);
} Chore;

/*
 * See that a worker serves this database.  Every entry point calls this, so
 * that the first use after a restart starts one; repeated calls cost a branch.
 */
extern void chore_ensure_worker(void);

#endif /* SYNC_EXT_CHORE_H */
