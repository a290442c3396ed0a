/*-------------------------------------------------------------------------
 *
 * mutation.h
 *	  Writes that carry a version, and what comes of them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_MUTATION_H
#define SYNC_EXT_SYNC_MUTATION_H

#include "sync/view/view.h"

typedef enum MutationOp
{
	MUTATION_PUT,
	MUTATION_UPDATE,
	MUTATION_DELETE
} MutationOp;

extern const char *const sync_mutation_ops[];

typedef struct Mutation
{
	MutationOp op;
	Jsonb *item;
	Jsonb *condition; /* or NULL */
	ConflictHandler handler;
	int64 client; /* or 0 */
} Mutation;

typedef struct Outcome
{
	int sqlstate;        /* of a rejection, else 0 */
	const char *message; /* likewise */
	bool conflict;
	const char *item; /* JSON: the stored row, a tombstone, or null */
	List *discarded;  /* of char * */
} Outcome;

/*
 * A rejection by the row's state is returned, and has written nothing.  Bad input
 * and the table's own objections are raised.
 */
extern Outcome sync_mutate(SyncView *view, const Mutation *mutation);

/* The live row with this key as JSON, or null if the caller can see none. */
extern const char *sync_stored_item(SyncView *view, Jsonb *key);

extern void sync_outcome_reject(Outcome *outcome, int sqlstate, const char *reason);
extern void sync_outcome_raise(const Outcome *outcome); /* if it is a rejection */

/* The fields of the result, without the braces. */
extern void sync_outcome_append(StringInfo out, const Outcome *outcome);

#endif /* SYNC_EXT_SYNC_MUTATION_H */
