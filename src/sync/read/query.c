/*-------------------------------------------------------------------------
 *
 * query.c
 *	  sync.query(): AppSync's Sync operation, for clients that hold only a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "common/visibility.h"
#include "sync/errors.h"
#include "sync/log/activity.h"
#include "sync/log/marks.h"
#include "sync/read/page.h"
#include "sync/table/call.h"

PG_FUNCTION_INFO_V1(sync_query);

/* A time cannot carry a witness, by which to find out that they rolled back. */
static void
refuse_own_writes(const SyncPage *page, const LogState *state)
{
	if (sync_page_own_change(page).xid != 0 ||
		(state->reset_xid != 0 && state->reset_xid == sync_own_xid()))
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg(
				 "cannot query table \"%s\" after writing to it in the same transaction",
				 page->view->table->name),
			 errhint("Commit first, or use sync.pull().")));
}

/* Returns false if there is nothing to do but send the client's time back. */
static bool
begin_sync(SyncPage *page, const LogState *state, SyncCursor *token, int64 last_sync,
		   int64 issued)
{
	const SyncTable *table = page->view->table;
	Horizon horizon;
	MarkVerdict verdict = sync_marks_find(table, state, last_sync, &horizon);

	if (verdict == MARK_FOUND)
		sync_page_start_at(page, state, &horizon);
	token->started_at = verdict == MARK_AHEAD
							? last_sync
							: sync_marks_started_at(table, page->snapshot, state, issued);
	return verdict != MARK_AHEAD;
}

/* Most polls end here.  Returns false if this one does not. */
static bool
is_up_to_date(const SyncTable *table, SyncCursor *token, int64 last_sync)
{
	if (sync_activity_if_any(table->relid) != NULL ||
		(token->started_at = sync_marks_renew(table, last_sync)) == 0)
		return false;
	sync_count(table->shared, COUNT_DELTA_SYNCS, 1);
	return true;
}

static void
fill(SyncPage *page, SyncCursor *token, int64 last_sync, bool is_first)
{
	const SyncTable *table = page->view->table;
	int64 issued = is_first && !RecoveryInProgress() ? sync_marks_issue(table) : 0;
	LogState state;

	page->bookmark = sync_bookmark_for(table, token->bookmarks, true);
	token->bookmarks = list_make1(page->bookmark);
	page->snapshot = visibility_push_snapshot();
	state = sync_state_read(table->delta.relid, page->snapshot);
	refuse_own_writes(page, &state);

	if (!is_first || begin_sync(page, &state, token, last_sync, issued))
		sync_page_fill(page);
	sync_view_close(page->view);
	PopActiveSnapshot();
}

static void
answer(SyncTable *table, int64 last_sync, int64 max_items, const char *next_token,
	   Jsonb *filter, StringInfo out)
{
	SyncPage page = {.view = sync_view_open(table, filter),
					 .list_tombstones = true,
					 .out = out,
					 .room = max_items};
	SyncCursor token = {CURSOR_QUERY};

	if (next_token != NULL)
	{
		token = sync_cursor_parse(next_token, CURSOR_QUERY);
		if (list_length(token.bookmarks) != 1)
			ereport(ERROR, (errbadrequest("malformed token")));
	}

	appendStringInfoString(out, "{\"items\":[");
	if (next_token != NULL || !is_up_to_date(table, &token, last_sync))
		fill(&page, &token, last_sync, next_token == NULL);

	/* A server that is behind hands the client's place back, in the form that it came. */
	if (page.behind && next_token == NULL)
		token.started_at = last_sync;
	appendStringInfoString(out, "],\"nextToken\":");
	if (page.more || (page.behind && next_token != NULL))
		appendStringInfo(out, "\"%s\"", sync_cursor_text(&token));
	else
		appendStringInfoString(out, "null");
	appendStringInfo(out,
					 ",\"startedAt\":" INT64_FORMAT ",\"scannedCount\":" INT64_FORMAT
					 ",\"reset\":%s}",
					 token.started_at, page.count, page.reset ? "true" : "false");
}

Datum
sync_query(PG_FUNCTION_ARGS)
{
	SyncTable *table = sync_table_open(sync_table_argument(fcinfo, 0));
	int64 last_sync = PG_ARGISNULL(1) ? 0 : PG_GETARG_INT64(1);
	int64 max_items = sync_max_items_argument(fcinfo, 2);
	StringInfoData out;

	if (last_sync < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("last_sync must not be negative")));

	sync_json_begin(&out);
	PG_TRY();
	{
		answer(table, last_sync, max_items, arg_string_or_null(fcinfo, 3),
			   arg_jsonb(fcinfo, 4), &out);
	}
	PG_CATCH();
	{
		sync_count(table->shared, COUNT_SYNC_ERRORS, 1);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return sync_json_end(&out);
}
