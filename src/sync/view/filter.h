/*-------------------------------------------------------------------------
 *
 * filter.h
 *	  AppSync's filter grammar.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_FILTER_H
#define SYNC_EXT_SYNC_FILTER_H

#include "nodes/bitmapset.h"
#include "nodes/primnodes.h"
#include "utils/jsonb.h"

#include "sync/table/table.h"

typedef struct SyncFilter
{
	Expr *expr;         /* NULL if it lets every row through */
	Bitmapset *columns; /* the indexes of those that it reads */
	Datum *tenant; /* the one value that it allows the partition_by column; or NULL */
	bool moves;    /* does it name a time such as "now"? */
	uint64 hash;
} SyncFilter;

/* Accepts NULL.  Raises BadRequest. */
extern SyncFilter sync_filter_compile(SyncTable *table, Jsonb *filter);

#endif /* SYNC_EXT_SYNC_FILTER_H */
