/*-------------------------------------------------------------------------
 *
 * finder.c
 *	  Finding a versioned table's row by its key, with no plan.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "sync/access/finder.h"
#include "sync/table/catalog.h"
#include "sync/table/row.h"

RowFinder *
sync_finder_open(SyncTable *table, LOCKMODE lockmode)
{
	RowFinder *finder = palloc0(sizeof(RowFinder));

	finder->table = table;
	finder->lockmode = lockmode;
	finder->root = table_open(table->relid, AccessShareLock);
	finder->context = CurrentMemoryContext;
	return finder;
}

void
sync_finder_close(RowFinder *finder)
{
	ListCell *cell;

	if (finder == NULL)
		return;
	foreach(cell, finder->probes)
		sync_probe_close(lfirst(cell));
	table_close(finder->root, NoLock);
}

/* A primary key includes every partitioning column, so the key is all we need. */
static Datum
partition_value(const SyncTable *table, Relation parent, AttrNumber attnum,
				const SyncKey *key)
{
	const char *name =
		NameStr(TupleDescAttr(RelationGetDescr(parent), attnum - 1)->attname);

	for (int i = 0; i < table->nkeys; i++)
	{
		if (strcmp(table->columns[table->keys[i]].name, name) == 0)
			return key->values[i];
	}
	elog(ERROR, "partitioning column \"%s\" is not in the primary key", name);
}

/*
 * The partition for a key, or InvalidOid.  The executor's tuple routing will not
 * do: it raises an error for a key whose partition has been detached.
 */
static Oid
choose_partition(const SyncTable *table, Relation parent, const SyncKey *key)
{
	PartitionKey partkey = RelationGetPartitionKey(parent);
	PartitionDesc partitions = RelationGetPartitionDesc(parent, true);
	PartitionBoundInfo bounds = partitions->boundinfo;
	Datum values[PARTITION_MAX_KEYS] = {0};
	bool isnull[PARTITION_MAX_KEYS] = {false};
	bool equal = false;
	int index;

	if (partitions->nparts == 0)
		return InvalidOid;
	for (int i = 0; i < partkey->partnatts; i++)
		values[i] = partition_value(table, parent, partkey->partattrs[i], key);

	if (partkey->strategy == PARTITION_STRATEGY_HASH)
		index = bounds->indexes[compute_partition_hash_value(
									partkey->partnatts, partkey->partsupfunc,
									partkey->partcollation, values, isnull) %
								bounds->nindexes];
	else if (partkey->strategy == PARTITION_STRATEGY_RANGE)
		index = bounds->indexes[1 + partition_range_datum_bsearch(
										partkey->partsupfunc, partkey->partcollation,
										bounds, partkey->partnatts, values, &equal)];
	else
	{
		index = partition_list_bsearch(partkey->partsupfunc, partkey->partcollation,
									   bounds, values[0], &equal);
		index = index >= 0 && equal ? bounds->indexes[index] : -1;
	}

	if (index < 0)
		index = bounds->default_index;
	return index < 0 ? InvalidOid : partitions->oids[index];
}

/* A partition's part of the key may be a unique constraint, and its own key another. */
static Oid
key_index_of(const RowFinder *finder, Relation leaf)
{
	Oid root_index = RelationGetPrimaryKeyIndex(finder->root, false);
	ListCell *cell;

	if (leaf == finder->root)
		return root_index;
	foreach(cell, RelationGetIndexList(leaf))
	{
		if (sync_partition_root(lfirst_oid(cell)) == root_index)
			return lfirst_oid(cell);
	}
	elog(ERROR, "partition \"%s\" has no index for the primary key",
		 RelationGetRelationName(leaf));
}

static Probe *
probe_leaf(RowFinder *finder, Relation leaf)
{
	MemoryContext old_context;
	Probe *probe;
	ListCell *cell;

	foreach(cell, finder->probes)
	{
		if (((Probe *) lfirst(cell))->heap == leaf)
			return lfirst(cell);
	}

	old_context = MemoryContextSwitchTo(finder->context);
	probe = sync_probe_open(RelationGetRelid(leaf), key_index_of(finder, leaf),
							finder->lockmode, finder->table->nkeys);
	finder->probes = lappend(finder->probes, probe);
	MemoryContextSwitchTo(old_context);
	return probe;
}

/* Point the finder at the leaf under rel where the key would be, if there is one. */
static bool
descend(RowFinder *finder, Relation rel, const SyncKey *key)
{
	Oid child_oid;
	Relation child;
	bool found;

	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
	{
		if (finder->probe != NULL && finder->probe->heap == rel)
			return true;
		finder->probe = probe_leaf(finder, rel);
		finder->row.map = sync_table_map(finder->table, rel);
		return true;
	}

	child_oid = choose_partition(finder->table, rel, key);
	child = OidIsValid(child_oid) ? try_table_open(child_oid, finder->lockmode) : NULL;
	if (child == NULL)
		return false;
	found = descend(finder, child, key);
	table_close(child, NoLock);
	return found;
}

bool
sync_finder_find(RowFinder *finder, const SyncKey *key, Snapshot snapshot)
{
	if (!descend(finder, finder->root, key))
		return false;
	sync_probe_where_key(finder->probe, finder->table, key);
	sync_probe_start(finder->probe, snapshot);
	return sync_finder_next(finder);
}

bool
sync_finder_fetch(RowFinder *finder, const SyncKey *key, ItemPointer place,
				  Snapshot snapshot)
{
	if (place == NULL || !descend(finder, finder->root, key) ||
		!sync_probe_fetch(finder->probe, place, snapshot))
		return false;
	finder->row = sync_slot_row(finder->probe->slot, finder->row.map);
	return sync_row_has_this_key(finder->table, &finder->row, key);
}

bool
sync_finder_next(RowFinder *finder)
{
	if (!sync_probe_next(finder->probe, ForwardScanDirection))
		return false;
	finder->row = sync_slot_row(finder->probe->slot, finder->row.map);
	return true;
}

bool
sync_finder_find_live(RowFinder *finder, const SyncKey *key, Snapshot snapshot)
{
	return sync_finder_find(finder, key, snapshot) &&
		   !sync_row_meta(finder->table, &finder->row).deleted;
}

HeapTupleHeader
sync_finder_header(RowFinder *finder)
{
	return ExecFetchSlotHeapTuple(finder->probe->slot, false, NULL)->t_data;
}
