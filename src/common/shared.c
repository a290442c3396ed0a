/*-------------------------------------------------------------------------
 *
 * shared.c
 *	  Per-relation hints and counters in shared memory.
 *
 * All of it is dynamic shared memory, made on first use, so that preloading
 * changes nothing.  The areas hang in a chained hash table under one lock, which
 * is enough because callers cache the addresses.  (dshash cannot be scanned
 * before PostgreSQL 15.)
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/shared.h"

#define NUM_BUCKETS 4096
#define CHECKS_PER_ROUND 500

typedef struct AreaEntry
{
	dsa_pointer next;
	Oid dboid; /* InvalidOid in the cluster's areas */
	Oid relid; /* InvalidOid in a database's own area */
	Size size; /* in the key, lest a reused OID find an area of another kind */
	uint64 area[FLEXIBLE_ARRAY_MEMBER];
} AreaEntry;

typedef struct Directory
{
	LWLock lock; /* protects the rest, and the chains */
	int tranche_id;
	bool has_heap;
	dsa_handle heap;
	dsa_pointer buckets[NUM_BUCKETS];
} Directory;

static Directory *directory;
static dsa_area *heap;

static void
init_directory(void *memory)
{
	Directory *new_directory = memory;

	memset(new_directory, 0, sizeof(Directory));
	new_directory->tranche_id = LWLockNewTrancheId();
	LWLockInitialize(&new_directory->lock, new_directory->tranche_id);
}

static void
attach(void)
{
	MemoryContext old_context;
	bool found;

	if (likely(heap != NULL))
		return;

	old_context = MemoryContextSwitchTo(TopMemoryContext);
	if (directory == NULL)
		directory =
			GetNamedDSMSegment("sync_ext", sizeof(Directory), init_directory, &found);
	LWLockRegisterTranche(directory->tranche_id, "sync_ext");

	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	if (directory->has_heap)
		heap = dsa_attach(directory->heap);
	else
	{
		heap = dsa_create(directory->tranche_id);
		dsa_pin(heap);
		directory->heap = dsa_get_handle(heap);
		directory->has_heap = true;
	}
	dsa_pin_mapping(heap);
	LWLockRelease(&directory->lock);
	MemoryContextSwitchTo(old_context);
}

static dsa_pointer *
bucket_of(Oid dboid, Oid relid)
{
	return &directory->buckets[hash_combine(dboid, murmurhash32(relid)) % NUM_BUCKETS];
}

static AreaEntry *
entry_at(dsa_pointer pointer)
{
	return dsa_get_address(heap, pointer);
}

static AreaEntry *
find_entry(Oid dboid, Oid relid, Size size)
{
	AreaEntry *entry = entry_at(*bucket_of(dboid, relid));

	while (entry != NULL &&
		   (entry->dboid != dboid || entry->relid != relid || entry->size != size))
		entry = entry_at(entry->next);
	return entry;
}

static AreaEntry *
add_entry(Oid dboid, Oid relid, Size size, SharedAreaInit init)
{
	dsa_pointer *bucket = bucket_of(dboid, relid);
	dsa_pointer pointer = dsa_allocate0(heap, offsetof(AreaEntry, area) + size);
	AreaEntry *entry = entry_at(pointer);

	entry->dboid = dboid;
	entry->relid = relid;
	entry->size = size;
	if (init != NULL)
		init(entry->area);

	entry->next = *bucket;
	*bucket = pointer;
	return entry;
}

static void *
find_or_add_area(Oid dboid, Oid relid, Size size, SharedAreaInit init)
{
	AreaEntry *entry;

	attach();
	LWLockAcquire(&directory->lock, LW_SHARED);
	entry = find_entry(dboid, relid, size);
	LWLockRelease(&directory->lock);
	if (entry != NULL)
		return entry->area;

	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	entry = find_entry(dboid, relid, size);
	if (entry == NULL)
		entry = add_entry(dboid, relid, size, init);
	LWLockRelease(&directory->lock);
	return entry->area;
}

void *
shared_area(Oid relid, Size size, SharedAreaInit init)
{
	Assert(OidIsValid(relid));
	return find_or_add_area(MyDatabaseId, relid, size, init);
}

void *
shared_database_area(Oid dboid, Size size, SharedAreaInit init)
{
	return find_or_add_area(dboid, InvalidOid, size, init);
}

void *
shared_cluster_area(SharedClusterArea id, Size size, SharedAreaInit init)
{
	return find_or_add_area(InvalidOid, id, size, init);
}

dsa_area *
shared_heap(void)
{
	attach();
	return heap;
}

int
shared_tranche_id(void)
{
	attach();
	return directory->tranche_id;
}

/* The relations of a database that have areas; or, given none, the databases. */
static List *
list_owners(Oid dboid)
{
	List *owners = NIL;

	attach();
	LWLockAcquire(&directory->lock, LW_SHARED);
	for (int i = 0; i < NUM_BUCKETS; i++)
	{
		AreaEntry *entry = entry_at(directory->buckets[i]);

		for (; entry != NULL; entry = entry_at(entry->next))
		{
			if (!OidIsValid(entry->dboid))
				continue;
			if (!OidIsValid(dboid))
				owners = lappend_oid(owners, entry->dboid);
			else if (entry->dboid == dboid && OidIsValid(entry->relid))
				owners = lappend_oid(owners, entry->relid);
		}
	}
	LWLockRelease(&directory->lock);

	list_sort(owners, list_oid_cmp);
	list_deduplicate_oid(owners);
	return owners;
}

/* Free one chain's areas of a relation or, given none, of the whole database. */
static void
free_in_chain(dsa_pointer *link, Oid dboid, Oid relid)
{
	LWLockAcquire(&directory->lock, LW_EXCLUSIVE);
	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		AreaEntry *entry = entry_at(pointer);

		if (entry->dboid == dboid && (!OidIsValid(relid) || entry->relid == relid))
		{
			*link = entry->next;
			dsa_free(heap, pointer);
		}
		else
			link = &entry->next;
	}
	LWLockRelease(&directory->lock);
}

List *
shared_databases(void)
{
	return list_owners(InvalidOid);
}

void
shared_free_database(Oid dboid)
{
	attach();
	for (int i = 0; i < NUM_BUCKETS; i++)
		free_in_chain(&directory->buckets[i], dboid, InvalidOid);
}

static bool
relation_exists(Oid relid)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid));
}

/* There is no hurry, so with many relations each round takes the next few. */
static List *
list_missing_relations(void)
{
	uint32 *next = shared_database_area(MyDatabaseId, sizeof(uint32), NULL);
	List *owners = list_owners(MyDatabaseId);
	List *missing = NIL;

	for (int i = 0; i < Min(list_length(owners), CHECKS_PER_ROUND); i++)
	{
		Oid relid = list_nth_oid(owners, (*next)++ % list_length(owners));

		CHECK_FOR_INTERRUPTS();
		if (!relation_exists(relid))
			missing = lappend_oid(missing, relid);
	}
	return missing;
}

/*
 * A relation that we cannot see may be one whose creation has yet to commit.
 * Its creator holds its lock, so one that is missing under the lock is gone.
 */
static bool
reclaim_area(Oid relid)
{
	if (ConditionalLockRelationOid(relid, AccessShareLock) && !relation_exists(relid))
	{
		free_in_chain(bucket_of(MyDatabaseId, relid), MyDatabaseId, relid);
		elog(DEBUG1, "freed the shared memory of dropped relation %u", relid);
	}
	return false;
}

const Chore shared_reclaim_chore = {
	.name = "freeing shared memory",
	.list = list_missing_relations,
	.step = reclaim_area,
};
