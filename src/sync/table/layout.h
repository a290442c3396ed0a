/*-------------------------------------------------------------------------
 *
 * layout.h
 *	  The metadata columns, and the names, columns and indexes of the side tables.
 *
 * sides.c creates what is described here, and table.c checks it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_LAYOUT_H
#define SYNC_EXT_SYNC_LAYOUT_H

#include "catalog/pg_attribute.h"
#include "utils/relcache.h"

#include "sync/table/settings.h"

typedef enum SyncMetaColumn
{
	META_VERSION,
	META_CHANGED,
	META_DELETED,
	META_TTL
} SyncMetaColumn;

#define NUM_META_COLUMNS (META_TTL + 1)

extern const char *const sync_meta_names[NUM_META_COLUMNS];
extern const Oid sync_meta_types[NUM_META_COLUMNS];

typedef enum SideKind
{
	SIDE_DELTA,
	SIDE_TOMBSTONES,
	SIDE_RECEIPTS
} SideKind;

#define NUM_SIDES (SIDE_RECEIPTS + 1)

/* The first columns of the delta and the tombstones; see LogEntry. */
typedef enum LogColumn
{
	LOG_XID,
	LOG_AT,
	LOG_VERSION,
	LOG_CHANGED,
	LOG_EXPIRES_AT,
	LOG_CLIENT,
	LOG_TID,
	LOG_OP,
	LOG_DRAFT,
	LOG_ROLE,
	LOG_ACTOR,
	LOG_SIDE_EFFECTS
} LogColumn;

#define NUM_LOG_COLUMNS (LOG_SIDE_EFFECTS + 1)

typedef enum LogOp
{
	OP_INSERT = 'i', /* of version 1: never looked up by key, so not in that index */
	OP_CREATE = 'c', /* any other insert */
	OP_UPDATE = 'u',
	OP_DELETE = 'd',
	OP_LEAVE = 'l' /* goes with an update, and tells the row's former tenant of it */
} LogOp;

/* With partition_by, they also have this one: whose change it is. */
#define TENANT_COLUMN "sync$tenant"

typedef enum ReceiptColumn
{
	RECEIPT_ID,
	RECEIPT_EXPIRES_AT,
	RECEIPT_SQLSTATE,
	RECEIPT_RESULT
} ReceiptColumn;

#define NUM_RECEIPT_COLUMNS (RECEIPT_RESULT + 1)

typedef enum SideIndex
{
	DELTA_BY_POSITION,
	DELTA_BY_KEY, /* partial: it leaves out OP_INSERT */
	DELTA_BY_TENANT,
	TOMBSTONES_BY_KEY,
	TOMBSTONES_BY_EXPIRY,
	TOMBSTONES_BY_TENANT,
	RECEIPTS_BY_ID,
	RECEIPTS_BY_EXPIRY
} SideIndex;

#define NUM_SIDE_INDEXES (RECEIPTS_BY_EXPIRY + 1)

typedef struct SideColumn
{
	const char *name;
	Oid type;
	const char *options;
} SideColumn;

typedef struct SideLayout
{
	const char *suffix;
	int ncolumns;
	const SideColumn *columns;
} SideLayout;

extern const SideLayout sync_side_layouts[NUM_SIDES];

/* Qualified and quoted. */
extern char *sync_side_name(const char *log_name, SideKind kind);

/* InvalidOid if there is no such relation. */
extern Oid sync_side_relid(const char *log_name, SideKind kind);

/* Anyone can create a trigger that names another's side table: check the owner too. */
extern Oid sync_own_side_relid(Oid relid, const SyncSettings *settings, SideKind kind);

/* Is it a plain, logged table that starts with the columns of its layout? */
extern bool sync_side_is_sound(Relation side, SideKind kind);

extern SideKind sync_side_of_index(SideIndex kind);
extern List *sync_side_index_columns(SideIndex kind, List *key_names);

/* A valid index of that kind, or InvalidOid. */
extern Oid sync_side_find_index(Relation side, SideIndex kind, List *key_names);

/* We evaluate no predicate, and know only that of DELTA_BY_KEY.  Refuse any other. */
extern void sync_side_check_predicates(Relation side);
extern void sync_side_refuse_index(Relation side, Oid index);

/* Do the side tables mirror this column of the table? */
extern bool sync_column_is_logged(const SyncSettings *settings,
								  Form_pg_attribute attribute);

/* The SyncMetaColumn of that name, or -1. */
extern int sync_meta_column(const char *name);

/* Of a metadata column, which must be there and have its type. */
extern AttrNumber sync_meta_attnum(Oid relid, SyncMetaColumn meta);

#endif /* SYNC_EXT_SYNC_LAYOUT_H */
