/*-------------------------------------------------------------------------
 *
 * cache.h
 *	  What a backend remembers about relations, until their definitions change.
 *
 * Entries are flat and are copied in and out, so an invalidation never pulls
 * anything from under a caller.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_CACHE_H
#define SYNC_EXT_QUEUE_CACHE_H

#include "utils/hsearch.h"
#include "utils/relcache.h"

/* A static variable, of which only the first two fields need a value. */
typedef struct RelationCache
{
	const char *name;
	Size size;
	HTAB *entries;
	uint64 invalidations;
} RelationCache;

typedef void (*RelationCacheBuild)(Relation rel, const void *arg, void *value);

/* Copy the relation's entry to *value, building it from zeroes if there is none. */
extern void qcache_get(RelationCache *cache, Relation rel, RelationCacheBuild build,
					   const void *arg, void *value);
extern void qcache_forget(RelationCache *cache, Oid relid);

#endif /* SYNC_EXT_QUEUE_CACHE_H */
