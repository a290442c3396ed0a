/*-------------------------------------------------------------------------
 *
 * pull.c
 *	  sync.pull() and sync.pull_all(): syncing by cursor, and waiting for changes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/attempt.h"
#include "common/visibility.h"
#include "common/wakeup.h"
#include "sync/errors.h"
#include "sync/jsonb.h"
#include "sync/log/activity.h"
#include "sync/read/page.h"
#include "sync/table/call.h"

PG_FUNCTION_INFO_V1(sync_pull);
PG_FUNCTION_INFO_V1(sync_pull_all);
PG_FUNCTION_INFO_V1(sync_channel);

typedef struct Pull
{
	bool several; /* is this pull_all? */
	List *relids;
	char *cursor; /* or NULL */
	int64 max_items;
	Jsonb *filters; /* by table if "several", else the filter itself */
	char *scope;
	int64 wait; /* microseconds */
	StringInfoData out;
	bool answered; /* does "out" have anything for the client? */
} Pull;

/* In the order of the tables. */
static Jsonb **
filters_of(const Pull *pull, const List *tables)
{
	Jsonb **filters = palloc0(list_length(tables) * sizeof(Jsonb *));
	ListCell *cell;

	if (!pull->several || sync_jsonb_is_null(pull->filters))
	{
		filters[0] = pull->filters;
		return filters;
	}
	if (!sync_jsonb_is_object(pull->filters))
		ereport(ERROR, (errbadrequest("filters is not a JSON object")));

	foreach(cell, sync_jsonb_fields(pull->filters))
	{
		const JsonField *field = lfirst(cell);
		int index = sync_table_named(tables, field->name);

		if (filters[index] != NULL)
			ereport(ERROR,
					(errbadrequest("filters names table \"%s\" twice", field->name)));
		filters[index] = field->value;
	}
	return filters;
}

static void
check_scope(const Pull *pull, const SyncView *view)
{
	if (pull->scope == NULL && sync_view_needs_scope(view))
		ereport(
			ERROR,
			(errbadrequest("pull of table \"%s\" needs a scope", view->table->name),
			 errdetail("A policy reads another table, a setting or the clock, so rows "
					   "can come into view or leave it without changing."),
			 errhint(
				 "Pass text that changes whenever the caller's access does, such as: "
				 "scope => (SELECT concat_ws(':', $1, md5(string_agg(project_id::text, "
				 "',' ORDER BY project_id))) FROM memberships WHERE user_id = $1).")));
}

static bool
write_answer(Pull *pull, const List *tables, StringInfo out)
{
	List *bookmarks =
		pull->cursor ? sync_cursor_parse(pull->cursor, CURSOR_PULL).bookmarks : NIL;
	Jsonb **filters = filters_of(pull, tables);
	Snapshot snapshot = visibility_push_snapshot();
	SyncCursor cursor = {CURSOR_PULL};
	int64 room = pull->max_items;
	int nquiet = 0;
	bool more = false;
	bool reset = false;
	ListCell *cell;

	appendStringInfoString(out, pull->several ? "{\"tables\":{" : "");
	foreach(cell, tables)
	{
		SyncTable *table = lfirst(cell);
		SyncPage page = {
			.bookmark = sync_bookmark_for(table, bookmarks, !pull->several),
			.scope_hash = pull->scope
							  ? hash_bytes_extended((const unsigned char *) pull->scope,
													(int) strlen(pull->scope), 1)
							  : 0,
			.snapshot = snapshot,
			.out = out,
			.room = room,
		};

		page.view = sync_view_open(table, filters[foreach_current_index(cell)]);
		check_scope(pull, page.view);

		if (pull->several)
		{
			appendStringInfoString(out, cursor.bookmarks != NIL ? "," : "");
			escape_json(out, sync_table_label(tables, table));
			appendStringInfoChar(out, ':');
		}
		appendStringInfoString(out, "{\"items\":[");

		/* Going back to a finished table could keep the later ones from their turn. */
		if (!more && !page.bookmark->waiting)
		{
			if (sync_page_is_quiet(&page))
				nquiet++;
			else
				sync_page_fill(&page);
			page.bookmark->waiting = !page.more && !page.behind;
		}
		sync_view_close(page.view);

		appendStringInfoChar(out, ']');
		if (pull->several)
			appendStringInfoString(out,
								   page.reset ? ",\"reset\":true}" : ",\"reset\":false}");
		cursor.bookmarks = lappend(cursor.bookmarks, page.bookmark);
		room = page.room;
		more |= page.more;
		reset |= page.reset;
	}
	PopActiveSnapshot();

	foreach(cell, cursor.bookmarks)
		((Bookmark *) lfirst(cell))->waiting &= more;

	if (nquiet < list_length(tables) || nquiet < list_length(bookmarks))
		pull->cursor = sync_cursor_text(&cursor);
	appendStringInfoString(out, pull->several ? "},\"cursor\":\"" : ",\"cursor\":\"");
	appendStringInfoString(out, pull->cursor);
	appendStringInfoString(out, more ? "\",\"more\":true" : "\",\"more\":false");
	if (!pull->several)
		appendStringInfoString(out, reset ? ",\"reset\":true" : ",\"reset\":false");
	appendStringInfoChar(out, '}');
	return more || reset || room < pull->max_items;
}

/* Advances the cursor.  Returns pull->answered. */
static bool
answer(void *arg)
{
	Pull *pull = arg;
	List *volatile tables = NIL;

	for (int i = 0; i < list_length(pull->relids); i++)
		tables = lappend(tables, sync_table_open(list_nth_oid(pull->relids, i)));

	sync_json_begin(&pull->out);
	PG_TRY();
	{
		pull->answered = write_answer(pull, tables, &pull->out);
	}
	PG_CATCH();
	{
		for (int i = 0; i < list_length(tables); i++)
			sync_count(((SyncTable *) list_nth(tables, i))->shared, COUNT_SYNC_ERRORS, 1);
		PG_RE_THROW();
	}
	PG_END_TRY();
	return pull->answered;
}

static void
await_answer(Pull *pull)
{
	TimestampTz deadline = GetCurrentTimestamp() + pull->wait;
	MemoryContext caller_context = CurrentMemoryContext;
	MemoryContext attempt_context =
		AllocSetContextCreate(caller_context, "sync_ext poll", ALLOCSET_DEFAULT_SIZES);
	StringInfoData reached;
	Oid *relids = palloc(list_length(pull->relids) * sizeof(Oid));

	for (int i = 0; i < list_length(pull->relids); i++)
		relids[i] = list_nth_oid(pull->relids, i);
	initStringInfo(&reached);
	wakeup_listen(relids, list_length(pull->relids));

	for (;;)
	{
		ErrorData *error;

		/* Rolling an empty answer back gives up its locks before we sleep. */
		MemoryContextSwitchTo(attempt_context);
		if ((error = attempt_call(answer, pull)) != NULL)
			ReThrowError(error);
		MemoryContextSwitchTo(caller_context);
		if (pull->answered || !wakeup_sleep(deadline))
			break;

		/* Go on from here, past the changes that were for others. */
		if (pull->cursor != reached.data)
		{
			resetStringInfo(&reached);
			appendStringInfoString(&reached, pull->cursor);
			pull->cursor = reached.data;
		}
		MemoryContextReset(attempt_context);
	}
	wakeup_unlisten();
}

static int64
wait_argument(FunctionCallInfo fcinfo, int argno)
{
	int64 wait =
		PG_ARGISNULL(argno) ? 0 : arg_duration(fcinfo, argno, "wait", MAX_WAIT_SECONDS);

	if (wait > 0)
		visibility_check_can_wait();
	return wait;
}

/* The two functions' arguments differ only in the first. */
static Datum
pull_tables(FunctionCallInfo fcinfo, List *relids, bool several)
{
	Pull pull = {
		.several = several,
		.relids = relids,
		.cursor = arg_string_or_null(fcinfo, 1),
		.max_items = several && PG_ARGISNULL(2) ? PG_INT64_MAX
												: sync_max_items_argument(fcinfo, 2),
		.filters = arg_jsonb(fcinfo, 3),
		.scope = arg_string_or_null(fcinfo, 4),
		.wait = wait_argument(fcinfo, 5),
	};

	if (pull.wait > 0)
		await_answer(&pull);
	else
		(void) answer(&pull);
	return sync_json_end(&pull.out);
}

Datum
sync_pull(PG_FUNCTION_ARGS)
{
	return pull_tables(fcinfo, list_make1_oid(sync_table_argument(fcinfo, 0)), false);
}

Datum
sync_pull_all(PG_FUNCTION_ARGS)
{
	return pull_tables(fcinfo, sync_tables_argument(fcinfo, 0), true);
}

Datum
sync_channel(PG_FUNCTION_ARGS)
{
	const SyncView *view =
		sync_view_open(sync_table_open(sync_table_argument(fcinfo, 0)), NULL);

	PG_RETURN_TEXT_P(cstring_to_text(sync_channel_name(&view->table->settings)));
}
