/*-------------------------------------------------------------------------
 *
 * scoped.h
 *	  Lists of things that must not outlast the subtransaction that made them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SCOPED_H
#define SYNC_EXT_SYNC_SCOPED_H

#include "nodes/pg_list.h"
#include "utils/resowner.h"

/* The first field of each item.  An abort frees what belongs to the last two. */
typedef struct Scope
{
	SubTransactionId subxid;
	MemoryContext context;
	ResourceOwner owner;
} Scope;

/* A static variable, of which only the first field needs a value. */
typedef struct ScopedList
{
	/* Called before a commit, with a snapshot, for an item that it must remove. */
	void (*close)(void *item);

	List *items;
	bool registered;
} ScopedList;

extern void sync_scoped_add(ScopedList *list, Scope *item);
extern void sync_scoped_remove(ScopedList *list, Scope *item);

#endif /* SYNC_EXT_SYNC_SCOPED_H */
