/*-------------------------------------------------------------------------
 *
 * page.h
 *	  One table's share of a sync call: the engine behind query, pull and pull_all.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_PAGE_H
#define SYNC_EXT_SYNC_PAGE_H

#include "sync/log/state.h"
#include "sync/read/cursor.h"
#include "sync/view/view.h"

typedef struct SyncPage
{
	/* Set by the caller */
	SyncView *view;
	Bookmark *bookmark; /* is advanced */
	uint64 scope_hash;
	bool list_tombstones; /* in a base scan, even if the client is new */
	Snapshot snapshot;    /* must also be the active one */
	StringInfo out;       /* gets the items, with commas between */
	int64 room;           /* for how many; counts down */

	/* Results */
	int64 count;
	bool more;
	bool reset;
	bool behind; /* the client has seen more than this server, or snapshot, has */
} SyncPage;

/* A copy of the table's bookmark among these, or a new one.  "sole" expects no other. */
extern Bookmark *sync_bookmark_for(const SyncTable *table, const List *bookmarks,
								   bool sole);

/* If this returns true, the page is empty and the bookmark stands: no need to fill it. */
extern bool sync_page_is_quiet(const SyncPage *page);
extern void sync_page_fill(SyncPage *page);

/* Put the bookmark at a horizon that is known to suit this server. */
extern void sync_page_start_at(SyncPage *page, const LogState *state,
							   const Horizon *horizon);

/* The transaction's last change to the table; xid 0 if it has made none. */
extern LogPosition sync_page_own_change(const SyncPage *page);

/* For the scans: make ready for one more item, or note that it does not fit. */
static inline bool
sync_page_next_item(SyncPage *page)
{
	if (page->room == 0)
	{
		page->more = true;
		return false;
	}
	page->room--;
	if (page->count++ > 0)
		appendStringInfoCharMacro(page->out, ',');
	return true;
}

/* Each goes on from the bookmark, and leaves it at the last item if there are more. */
extern void sync_scan_base(SyncPage *page);
extern void sync_scan_delta(SyncPage *page);

#endif /* SYNC_EXT_SYNC_PAGE_H */
