/*-------------------------------------------------------------------------
 *
 * cache.c
 *	  What a backend remembers about relations, until their definitions change.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/rel.h"

#include "common/invalidation.h"
#include "queue/table/cache.h"

typedef struct CacheEntry
{
	Oid relid;
	char value[FLEXIBLE_ARRAY_MEMBER];
} CacheEntry;

void
qcache_forget(RelationCache *cache, Oid relid)
{
	cache->invalidations++;
	hash_search(cache->entries, &relid, HASH_REMOVE, NULL);
}

static void
invalidate(Datum arg, Oid relid)
{
	RelationCache *cache = (RelationCache *) DatumGetPointer(arg);
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	qcache_forget(cache, relid);
	if (OidIsValid(relid))
		return;

	hash_seq_init(&status, cache->entries);
	while ((entry = hash_seq_search(&status)) != NULL)
		qcache_forget(cache, entry->relid);
}

void
qcache_get(RelationCache *cache, Relation rel, RelationCacheBuild build, const void *arg,
		   void *value)
{
	Oid relid = RelationGetRelid(rel);
	uint64 invalidations = cache->invalidations;
	CacheEntry *entry;

	if (cache->entries == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = offsetof(CacheEntry, value) + cache->size};

		cache->entries = hash_create(cache->name, 16, &control, HASH_ELEM | HASH_BLOBS);
		invalidation_subscribe(invalidate, PointerGetDatum(cache));
	}

	entry = hash_search(cache->entries, &relid, HASH_FIND, NULL);
	if (entry != NULL)
	{
		memcpy(value, entry->value, cache->size);
		return;
	}

	memset(value, 0, cache->size);
	build(rel, arg, value);

	/*
	 * Our lock on the relation keeps the value good for now.  But if an index
	 * came concurrently while we built it, it is no good for next time.
	 */
	if (cache->invalidations == invalidations)
	{
		entry = hash_search(cache->entries, &relid, HASH_ENTER, NULL);
		memcpy(entry->value, value, cache->size);
	}
}
