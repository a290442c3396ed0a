/*-------------------------------------------------------------------------
 *
 * base_scan.c
 *	  Paging through a whole table, and its tombstones, in key order.
 *
 * The rows come from a query, so that the planner can use an index for the filter
 * or the policy.  The tombstones are merged in from an index scan of our own.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "sync/access/finder.h"
#include "sync/canonical.h"
#include "sync/errors.h"
#include "sync/read/page.h"
#include "sync/table/row.h"
#include "sync/view/expr.h"

typedef struct BaseScan
{
	SyncPage *page;
	SyncTable *table;
	MemoryContext context;
	MemoryContext row_context;

	/* The current query */
	const int *map;
	int64 rows_left; /* of its LIMIT */
	SyncKey after;
	bool has_after;
	SyncKey *up_to; /* or NULL */

	Probe *tombstones;
	LogEntry tombstone; /* the next to consider */
	bool has_tombstone;

	RowFinder *finder;
	Probe *history;
} BaseScan;

static void
parse_last_key(BaseScan *scan, List *texts)
{
	const SyncTable *table = scan->table;

	if (list_length(texts) != table->nkeys)
		ereport(ERROR, (errbadrequest("cursor does not fit the key of table \"%s\"",
									  table->name)));
	for (int i = 0; i < table->nkeys; i++)
		scan->after.values[i] = sync_canonical_input(
			table->columns[table->keys[i]].base_type, list_nth(texts, i));
	scan->has_after = true;
}

/* Only the item that fills the page can be where the next one starts. */
static void
note_item(BaseScan *scan, const SyncKey *key)
{
	const SyncTable *table = scan->table;
	Bookmark *bookmark = scan->page->bookmark;
	MemoryContext old_context;

	if (scan->page->room > 0)
		return;
	old_context = MemoryContextSwitchTo(scan->context);
	bookmark->last_key = NIL;
	for (int i = 0; i < table->nkeys; i++)
		bookmark->last_key =
			lappend(bookmark->last_key,
					sync_canonical_output(table->columns[table->keys[i]].base_type,
										  key->values[i]));
	MemoryContextSwitchTo(old_context);
}

static void
next_tombstone(BaseScan *scan)
{
	scan->has_tombstone = sync_log_next(scan->tombstones, &scan->table->tombstones,
										ForwardScanDirection, &scan->tombstone);
}

static Probe *
open_tombstones(const BaseScan *scan)
{
	const SyncTable *table = scan->table;
	const SyncSide *side = &table->tombstones;
	const Datum *tenant = scan->page->view->filter.tenant;
	int first = tenant != NULL ? 1 : 0;
	Probe *probe = sync_probe_open(side->relid, tenant ? side->by_tenant : side->by_key,
								   AccessShareLock, first + (scan->has_after ? 1 : 0));

	if (tenant != NULL)
		sync_probe_where_equal(probe, 0, &table->columns[table->tenant], *tenant);
	if (scan->has_after)
		sync_probe_where_after(probe, first, table, &scan->after);
	sync_probe_start(probe, scan->page->snapshot);
	return probe;
}

/*
 * The next row of a filter or policy may lie far beyond the tombstones that fill this
 * page, and each page would search all that way.  So stop the query after some.
 */
static SyncKey *
find_stop(const BaseScan *scan, int64 count)
{
	const SyncTable *table = scan->table;
	SyncKey *stop = NULL;
	LogEntry entry;
	Probe *probe;

	if (!scan->has_tombstone || !sync_view_is_restricted(scan->page->view))
		return NULL;

	probe = open_tombstones(scan);
	while (stop == NULL &&
		   sync_log_next(probe, &table->tombstones, ForwardScanDirection, &entry))
	{
		SyncKey key;

		sync_row_key(table, &entry.image, &key);
		if (--count == 0)
			stop = sync_key_copy(table, &key);
	}
	sync_probe_close(probe);
	return stop;
}

/* Send the tombstones up to a key, but for a live row's own; with none, all the rest. */
static bool
send_tombstones(BaseScan *scan, const SyncKey *up_to, bool is_live)
{
	SyncPage *page = scan->page;

	for (; scan->has_tombstone; next_tombstone(scan))
	{
		MemoryContext old_context;
		SyncKey key;
		int order;

		sync_row_key(scan->table, &scan->tombstone.image, &key);
		order = up_to != NULL ? sync_keys_compare(scan->table, &key, up_to) : -1;
		if (order > 0)
			break;

		/* One from after the scan began is left to the next delta. */
		if ((order == 0 && is_live) ||
			!sync_horizon_sees(&page->bookmark->seen, &scan->tombstone.position) ||
			!sync_view_held(page->view, &scan->tombstone))
			continue;
		if (!sync_page_next_item(page))
			return false;

		old_context = MemoryContextSwitchTo(scan->row_context);
		sync_view_append_tombstone(page->view, page->out, &scan->tombstone);
		note_item(scan, &key);
		MemoryContextSwitchTo(old_context);
		MemoryContextReset(scan->row_context);
	}
	return true;
}

static bool
written_since(const Horizon *horizon, HeapTupleHeader header)
{
	TransactionId xid = HeapTupleHeaderGetXmin(header);

	return TransactionIdIsNormal(xid) &&
		   !sync_horizon_sees_xid(horizon, sync_widen_xid(xid, horizon->xmax));
}

/* A rewrite, such as pg_repack's, gives rows a new xmin and logs nothing. */
static bool
maybe_rewritten_since(const Horizon *horizon, Relation leaf)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(RelationGetRelid(leaf)));
	bool changed = !HeapTupleIsValid(tuple) || written_since(horizon, tuple->t_data);

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return changed;
}

/*
 * Rows that were created after the scan began are left to the next delta, or
 * inserts could keep it from ever ending.  That is safe if the next delta has the
 * row, which the row's xmin proves.  Whether the row is new, rather than changed,
 * we may judge by the clock, since either answer is then safe.
 */
static bool
is_newcomer(BaseScan *scan, const SyncRow *row, const SyncKey *key)
{
	SyncPage *page = scan->page;
	const Bookmark *bookmark = page->bookmark;
	LogEntry entry;

	if (page->reset || bookmark->seen.own.xid != 0 ||
		sync_row_meta(scan->table, row).changed <= bookmark->began_ms)
		return false;

	if (scan->finder == NULL)
	{
		MemoryContext old_context = MemoryContextSwitchTo(scan->context);

		scan->finder = sync_finder_open(scan->table, AccessShareLock);
		scan->history = sync_history_open(scan->table);
		MemoryContextSwitchTo(old_context);
	}
	if (!sync_finder_find(scan->finder, key, page->snapshot) ||
		!written_since(&bookmark->seen, sync_finder_header(scan->finder)) ||
		maybe_rewritten_since(&bookmark->seen, scan->finder->probe->heap))
		return false;

	sync_history_start(scan->history, scan->table, key,
					   sync_horizon_xmin(&bookmark->seen), LAST_XID, page->snapshot);
	while (sync_history_next(scan->history, scan->table, key, &entry))
	{
		if (sync_entry_has_image(&entry) &&
			sync_row_meta(scan->table, &entry.image).changed <= bookmark->began_ms)
			return false;
	}
	return true;
}

static void
resume_after(BaseScan *scan, const SyncKey *key)
{
	MemoryContext old_context = MemoryContextSwitchTo(scan->context);

	scan->after = *sync_key_copy(scan->table, key);
	scan->has_after = true;
	MemoryContextSwitchTo(old_context);
}

static bool
receive_row(TupleTableSlot *slot, void *arg)
{
	BaseScan *scan = arg;
	SyncPage *page = scan->page;
	SyncRow row = sync_slot_row(slot, scan->map);
	MemoryContext old_context;
	SyncKey key;

	sync_row_key(scan->table, &row, &key);
	if (--scan->rows_left == 0)
		resume_after(scan, &key);

	/* A tombstone in the table is also among the others. */
	if (sync_row_meta(scan->table, &row).deleted)
		return send_tombstones(scan, &key, false);
	if (!send_tombstones(scan, &key, true))
		return false;

	old_context = MemoryContextSwitchTo(scan->row_context);
	if (!is_newcomer(scan, &row, &key) && sync_page_next_item(page))
	{
		sync_view_append_row(page->view, page->out, &row);
		note_item(scan, &key);
	}
	MemoryContextSwitchTo(old_context);
	MemoryContextReset(scan->row_context);
	return !page->more;
}

static void
run_query(BaseScan *scan, int64 limit)
{
	const SyncTable *table = scan->table;
	const SyncView *view = scan->page->view;
	List *clauses = view->filter.expr != NULL ? list_make1(view->filter.expr) : NIL;
	Statement statement;

	sync_statement_init(&statement, "SELECT ");
	scan->map = sync_view_select(view, &statement);
	appendStringInfoString(&statement.sql, "FROM ");
	sync_statement_add_table(&statement, table->relid);

	clauses = list_concat(
		clauses,
		sync_expr_key_range(table, scan->has_after ? &scan->after : NULL, scan->up_to));
	if (clauses != NIL)
	{
		appendStringInfoString(&statement.sql, " WHERE ");
		sync_statement_add(&statement, sync_expr_all(clauses));
	}
	for (int i = 0; i < table->nkeys; i++)
		appendStringInfo(&statement.sql, "%s%d", i == 0 ? " ORDER BY " : ",",
						 scan->map[table->keys[i]] + 1);
	appendStringInfo(&statement.sql, " LIMIT " INT64_FORMAT, limit);

	scan->rows_left = limit;
	(void) sync_statement_run(&statement, true, receive_row, scan);
}

void
sync_scan_base(SyncPage *page)
{
	BaseScan scan = {
		.page = page, .table = page->view->table, .context = CurrentMemoryContext};

	/* A literal limit lets a generic plan serve, and a rounded one keeps plans few. */
	int64 limit = (int64) pg_nextpower2_64(Min(page->room, PG_INT64_MAX / 4) + 1);

	scan.row_context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext row",
											 ALLOCSET_DEFAULT_SIZES);
	if (page->bookmark->last_key != NIL)
		parse_last_key(&scan, page->bookmark->last_key);
	if (page->bookmark->with_tombstones)
	{
		scan.tombstones = open_tombstones(&scan);
		next_tombstone(&scan);
	}

	/* Rows that are passed over can use up the limit before the page is full. */
	do
	{
		scan.up_to = find_stop(&scan, limit);
		run_query(&scan, limit);
		if (!page->more && scan.rows_left > 0 &&
			send_tombstones(&scan, scan.up_to, false) && scan.up_to != NULL)
			resume_after(&scan, scan.up_to);
		limit = Min(limit, PG_INT64_MAX / 8) * 4;
	} while (!page->more && (scan.rows_left == 0 || scan.up_to != NULL));

	sync_probe_close(scan.tombstones);
	sync_probe_close(scan.history);
	sync_finder_close(scan.finder);
	MemoryContextDelete(scan.row_context);
}
