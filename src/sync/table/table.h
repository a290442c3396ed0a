/*-------------------------------------------------------------------------
 *
 * table.h
 *	  What a backend knows of a versioned table: columns, key and side tables.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_TABLE_H
#define SYNC_EXT_SYNC_TABLE_H

#include "executor/tuptable.h"
#include "fmgr.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"
#include "utils/typcache.h"

#include "sync/table/layout.h"
#include "sync/table/shmem.h"

typedef struct SyncColumn
{
	char *name;
	char *label; /* "name": as JSON */
	int label_length;
	AttrNumber attnum; /* in the root */
	Oid type;
	int32 typmod;
	Oid base_type; /* with domains looked through */
	Oid collation;
	TypeCacheEntry *operators; /* of the base type */
	bool is_key;
	bool is_set;
	bool is_scalar; /* does its JSON always convert back to the same value? */
	bool has_default;
	bool is_identity;
	bool is_computed; /* generated, or an identity that cannot be given */
	FmgrInfo to_json; /* set up on first use */
} SyncColumn;

/* The delta or the tombstones.  Both have the columns in layout.h, then the table's. */
typedef struct SyncSide
{
	Oid relid;
	int *map;    /* see SyncRow */
	int tenant;  /* the offset of the tenant column, or -1 */
	Oid by_time; /* the delta by log position; tombstones by expiry */
	Oid by_key;
	Oid by_tenant; /* only with partition_by */
} SyncSide;

/* Good until the transaction ends, even once stale. */
typedef struct SyncTable
{
	Oid relid;
	char *name;
	Oid owner;
	SyncSettings settings;
	SyncShared *shared;

	int ncolumns; /* the synced columns; the metadata follows them */
	SyncColumn *columns;
	int *map; /* of the root; see SyncRow */
	int nkeys;
	int keys[INDEX_MAX_KEYS]; /* indexes into columns */
	int tenant;               /* likewise, or -1 */
	bool key_is_generated;

	SyncSide delta;
	SyncSide tombstones;
	Oid receipts;
	Oid receipts_by_id;
	Oid receipts_by_expiry;

	/* These are set on first use. */
	FmgrInfo from_json;
	TimestampTz run; /* see runs.h */

	MemoryContext context;
	bool built;
	bool stale;
} SyncTable;

#define SyncMetaIndex(table, meta) ((table)->ncolumns + (meta))
#define SyncAllColumns(table) ((table)->ncolumns + NUM_META_COLUMNS)

/*
 * A row, wherever it lies: in the root, a partition, a side table or a query's
 * result.  Column i of the SyncTable is at offset map[i].
 */
typedef struct SyncRow
{
	Datum *values;
	bool *isnull;
	const int *map;
} SyncRow;

#define SyncRowValue(row, column) ((row)->values[(row)->map[column]])
#define SyncRowIsNull(row, column) ((row)->isnull[(row)->map[column]])

typedef struct SyncKey
{
	Datum values[INDEX_MAX_KEYS];
} SyncKey;

typedef struct SyncMeta
{
	int64 version;
	int64 changed; /* epoch milliseconds */
	bool deleted;
	int64 ttl; /* epoch seconds, or 0 */
} SyncMeta;

/* Lock a versioned table and its side tables against DDL, and describe it. */
extern SyncTable *sync_table_open(Oid relid);

/* Only pushing and purging need the receipts, and call this first. */
extern SyncTable *sync_table_open_with_receipts(Oid relid);

/* The versioned table that a locked relation is, or is a partition of; or NULL. */
extern SyncTable *sync_table_containing(Relation rel, const int **map);

/* Where the columns lie in the table itself, or in a partition of it. */
extern const int *sync_table_map(SyncTable *table, Relation rel);

/* The index of a synced or metadata column, or -1. */
extern int sync_table_column(const SyncTable *table, const char *name);

#endif /* SYNC_EXT_SYNC_TABLE_H */
