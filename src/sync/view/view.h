/*-------------------------------------------------------------------------
 *
 * view.h
 *	  The part of a versioned table that the caller may see, and asks to.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_VIEW_H
#define SYNC_EXT_SYNC_VIEW_H

#include "sync/log/log.h"
#include "sync/view/filter.h"
#include "sync/view/item.h"
#include "sync/view/rowtest.h"
#include "sync/view/statement.h"

typedef struct SyncView
{
	SyncTable *table;
	ColumnList fields; /* those that the caller may read; the metadata always goes */
	Expr *policy;      /* row-level security; NULL if none applies */
	SyncFilter filter;
	bool whole_tombstones; /* with the row's last values? */
	uint64 hash;           /* changes when the role, its privileges or the filter do */

	SyncRowTest *test; /* opened on first use */
	MemoryContext context;
} SyncView;

/* Raises an error unless the caller may read the key. */
extern SyncView *sync_view_open(SyncTable *table, Jsonb *filter);
extern void sync_view_close(SyncView *view);

/* Compile a filter that the caller must be allowed to evaluate. */
extern SyncFilter sync_view_filter(const SyncView *view, Jsonb *filter);

extern bool sync_view_may_read(const SyncView *view, int column);

/* Can the policy change its answer with no change to the row, or to the role? */
extern bool sync_view_needs_scope(const SyncView *view);

/* Has it a policy or a filter? */
extern bool sync_view_is_restricted(const SyncView *view);

extern bool sync_view_holds(SyncView *view, const SyncRow *row);

/* Could the caller have seen the image of an entry? */
extern bool sync_view_held(SyncView *view, const LogEntry *entry);

/* Are policies known to keep ACL_UPDATE_CHR or ACL_DELETE_CHR from the row? */
extern bool sync_view_forbids(const SyncView *view, char command, const SyncRow *row);

/* Add the view's columns as a target list; the map is of the result's rows. */
extern const int *sync_view_select(const SyncView *view, Statement *statement);

extern void sync_view_append_row(const SyncView *view, StringInfo out,
								 const SyncRow *row);

extern char *sync_view_item(const SyncView *view, const SyncRow *row);

/* The entry's image must be one that the view held. */
extern void sync_view_append_tombstone(const SyncView *view, StringInfo out,
									   const LogEntry *entry);

/* A row as JSON, as far as the caller may see it, which may be "null". */
extern const char *sync_view_describe(SyncTable *table, const SyncRow *row);

#endif /* SYNC_EXT_SYNC_VIEW_H */
