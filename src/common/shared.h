/*-------------------------------------------------------------------------
 *
 * shared.h
 *	  Per-relation hints and counters in shared memory.
 *
 * Nothing here survives a restart, so nothing here may be needed for a right
 * answer.  It works the same whether or not the library was preloaded.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SHARED_H
#define SYNC_EXT_SHARED_H

#include "utils/dsa.h"

#include "common/chore.h"

/* The areas that belong to the whole cluster. */
typedef enum SharedClusterArea
{
	SHARED_LISTENERS = 1,
	SHARED_SEATS,
	SHARED_DEMAND,
	SHARED_FLOORS,
	SHARED_SPOTS
} SharedClusterArea;

/* Sets up a new, zeroed area before any other process can see it. */
typedef void (*SharedAreaInit)(void *area);

/*
 * Find or make the area of a relation in this database.  A relation has one
 * area of each size.  The address is good for as long as the relation exists:
 * it may be cached, and used while the relation is locked.
 */
extern void *shared_area(Oid relid, Size size, SharedAreaInit init);

/* Likewise for a database, as long as it exists, and for the cluster. */
extern void *shared_database_area(Oid dboid, Size size, SharedAreaInit init);
extern void *shared_cluster_area(SharedClusterArea id, Size size, SharedAreaInit init);

/* Memory for what varies in size.  Whoever allocates it must free it. */
extern dsa_area *shared_heap(void);

/* The tranche for LWLocks that live in an area. */
extern int shared_tranche_id(void);

/* Frees the areas of this database's dropped relations. */
extern const Chore shared_reclaim_chore;

/* The OIDs of the databases that have areas, and how to free a dropped one's. */
extern List *shared_databases(void);
extern void shared_free_database(Oid dboid);

#endif /* SYNC_EXT_SHARED_H */
