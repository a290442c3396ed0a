/*-------------------------------------------------------------------------
 *
 * item.h
 *	  Rows as JSON items, and back.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_ITEM_H
#define SYNC_EXT_SYNC_ITEM_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

#include "sync/table/table.h"

/* Some of a table's synced columns, as indexes. */
typedef struct ColumnList
{
	int count;
	const int *columns;
} ColumnList;

#define SyncKeyColumns(table) ((ColumnList){(table)->nkeys, (table)->keys})

extern ColumnList sync_every_column(const SyncTable *table);

/* An object of those fields, and then of the metadata unless that is NULL. */
extern void sync_item_append(StringInfo out, SyncTable *table, ColumnList fields,
							 const SyncRow *row, const SyncMeta *meta);
extern Jsonb *sync_item_jsonb(SyncTable *table, ColumnList fields, const SyncRow *row,
							  const SyncMeta *meta);

/* One value as it would be sent, which is how values are compared and merged. */
extern Jsonb *sync_item_field(SyncTable *table, const SyncRow *row, int column);

/* As clients see it, to whom 1.5 and 1.50 are one number. */
extern bool sync_item_fields_equal(SyncTable *table, int column, const SyncRow *a,
								   const SyncRow *b);

/* Convert as jsonb_populate_record() does.  Fields that are not given are null. */
extern SyncRow sync_item_parse(SyncTable *table, Jsonb *item);

/* A json result is built in place, after room for its header. */
extern void sync_json_begin(StringInfo out);
extern Datum sync_json_end(StringInfo out);

#endif /* SYNC_EXT_SYNC_ITEM_H */
