/*-------------------------------------------------------------------------
 *
 * delta_scan.c
 *	  Paging through the keys that changed between two horizons.
 *
 * The delta only says which keys to look at.  What is sent is the row as it is now,
 * or a tombstone if the caller may have the row and should not.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "sync/access/finder.h"
#include "sync/read/page.h"
#include "sync/table/row.h"

#define NUM_HOT_KEYS 256

/* A key that the window is known to have at this version. */
typedef struct HotKey
{
	int64 version;
	SyncKey *key; /* NULL in a free slot */
} HotKey;

typedef struct DeltaScan
{
	SyncPage *page;
	SyncTable *table;
	LogWindow window;
	RowFinder *finder;
	Probe *history;
	MemoryContext context;
	HotKey hot_keys[NUM_HOT_KEYS]; /* by hash; saves looking up each of their entries */
} DeltaScan;

static void
start_history(DeltaScan *scan, const SyncKey *key, uint64 last_xid)
{
	sync_history_start(scan->history, scan->table, key,
					   sync_horizon_xmin(scan->window.from), last_xid,
					   scan->page->snapshot);
}

static HotKey *
hot_key_slot(DeltaScan *scan, const SyncKey *key)
{
	const SyncTable *table = scan->table;
	uint32 hash = 0;

	for (int i = 0; i < table->nkeys; i++)
	{
		const TypeCacheEntry *type = table->columns[table->keys[i]].operators;

		hash = hash_combine(
			hash, datum_image_hash(key->values[i], type->typbyval, type->typlen));
	}
	return &scan->hot_keys[hash % NUM_HOT_KEYS];
}

static void
note_hot_key(DeltaScan *scan, const SyncKey *key, int64 version)
{
	HotKey *slot = hot_key_slot(scan, key);
	MemoryContext old_context = MemoryContextSwitchTo(scan->context);

	if (slot->key != NULL)
		sync_key_free(scan->table, slot->key);
	*slot = (HotKey){version, sync_key_copy(scan->table, key)};
	MemoryContextSwitchTo(old_context);
}

/*
 * A key is sent once, at its highest version in the window.  That depends only on
 * the window, so it is the same entry on whichever page we ask.
 */
static bool
is_superseded(DeltaScan *scan, const LogEntry *entry, const SyncKey *key)
{
	const Horizon *goal = scan->window.to;
	LogEntry other;

	start_history(scan, key, Max(goal->xmax - 1, goal->own.xid));
	while (sync_history_next(scan->history, scan->table, key, &other))
	{
		if (other.version > entry->version && sync_window_holds(&scan->window, &other))
		{
			note_hot_key(scan, key, other.version);
			return true;
		}
	}
	return false;
}

/*
 * The change that last took the row from the caller: the latest, of those that
 * the client has not seen, to find the row in the caller's view.
 */
static bool
find_removal(DeltaScan *scan, const SyncKey *key, LogEntry *removal)
{
	LogEntry entry;
	LogEntry deletion = {0};
	bool found = false;

	start_history(scan, key, LAST_XID);
	while (sync_history_next(scan->history, scan->table, key, &entry))
	{
		if (entry.op == OP_DELETE && entry.version > deletion.version)
			deletion = entry;
		if ((found && entry.version <= removal->version) ||
			sync_horizon_sees(scan->window.from, &entry.position) ||
			!sync_view_held(scan->page->view, &entry))
			continue;
		*removal = entry;
		removal->image = sync_slot_copy_row(scan->history->slot, entry.image.map);
		found = true;
	}

	/* If that transaction went on to delete the row, the caller missed only that. */
	if (found && deletion.position.xid == removal->position.xid &&
		deletion.version > removal->version)
	{
		deletion.image = removal->image;
		*removal = deletion;
	}
	return found;
}

static void
send_change(DeltaScan *scan, const LogEntry *entry)
{
	SyncPage *page = scan->page;
	const SyncRow *row = &scan->finder->row;
	const HotKey *hot;
	LogEntry removal;
	SyncKey key = {0};
	SyncMeta meta = {.deleted = true};

	sync_row_key(scan->table, &entry->image, &key);
	hot = hot_key_slot(scan, &key);
	if (hot->key != NULL && hot->version > entry->version &&
		sync_row_has_this_key(scan->table, &entry->image, hot->key))
		return;

	/* Usually the entry is of the current row, and nothing can have come after it. */
	if (sync_finder_fetch(scan->finder, &key, entry->tid, page->snapshot))
		meta = sync_row_meta(scan->table, row);
	if (meta.version != entry->version || meta.changed != entry->changed)
	{
		if (is_superseded(scan, entry, &key))
			return;
		if (meta.deleted && sync_finder_find(scan->finder, &key, page->snapshot) &&
			sync_row_has_this_key(scan->table, row, &key))
			meta = sync_row_meta(scan->table, row);
	}

	if (!meta.deleted && sync_view_holds(page->view, row))
	{
		if (!sync_page_next_item(page))
			return;
		sync_view_append_row(page->view, page->out, row);
	}
	else
	{
		if (!find_removal(scan, &key, &removal) || !sync_page_next_item(page))
			return;
		sync_view_append_tombstone(page->view, page->out, &removal);
	}
	page->bookmark->last_change = entry->position;
}

void
sync_scan_delta(SyncPage *page)
{
	SyncTable *table = page->view->table;
	Bookmark *bookmark = page->bookmark;
	DeltaScan scan = {.page = page, .table = table};
	MemoryContext row_context;
	LogEntry entry;

	scan.window = (LogWindow){
		.table = table,
		.from = &bookmark->seen,
		.to = &bookmark->goal,
		.tenant = page->view->filter.tenant,
		.snapshot = page->snapshot,
		.next = bookmark->last_change,
	};
	if (sync_window_next(&scan.window, &entry))
	{
		row_context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext row",
											ALLOCSET_DEFAULT_SIZES);
		scan.context = CurrentMemoryContext;
		scan.finder = sync_finder_open(table, AccessShareLock);
		scan.history = sync_history_open(table);
		do
		{
			MemoryContext old_context = MemoryContextSwitchTo(row_context);

			send_change(&scan, &entry);
			MemoryContextSwitchTo(old_context);
			MemoryContextReset(row_context);
		} while (!page->more && sync_window_next(&scan.window, &entry));

		sync_probe_close(scan.history);
		sync_finder_close(scan.finder);
		MemoryContextDelete(row_context);
	}
	sync_window_close(&scan.window);
}
