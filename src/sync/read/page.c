/*-------------------------------------------------------------------------
 *
 * page.c
 *	  One table's share of a sync call: the engine behind query, pull and pull_all.
 *
 * This decides what a bookmark is still worth, runs the scan that it calls for, and
 * binds the new bookmark to what the client has now seen.  README.md argues why.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"

#include "sync/clock.h"
#include "sync/errors.h"
#include "sync/log/runs.h"
#include "sync/read/page.h"
#include "sync/write/writer.h"

typedef enum Verdict
{
	GO_ON,
	WAIT,
	START_OVER
} Verdict;

static uint32
name_hash(const char *name)
{
	return string_hash(name, NAMEDATALEN);
}

/*
 * A table that was restored, or swapped in under the same name, takes over the
 * old one's bookmark, and resets it.  But that of a table which is still there was
 * sent by mistake.
 */
static const Bookmark *
predecessor(const SyncTable *table, const List *bookmarks, bool sole)
{
	ListCell *cell;

	foreach(cell, bookmarks)
	{
		const Bookmark *old = lfirst(cell);
		const char *name;

		if (!sole && old->name_hash != name_hash(table->name))
			continue;
		name = get_rel_name(old->relid);
		if (name == NULL || name_hash(name) != old->name_hash)
			return old;
		if (sole && list_length(bookmarks) == 1)
			ereport(ERROR,
					(errbadrequest("cursor or token belongs to another table than \"%s\"",
								   table->name)));
	}
	return NULL;
}

Bookmark *
sync_bookmark_for(const SyncTable *table, const List *bookmarks, bool sole)
{
	Bookmark *bookmark = palloc0(sizeof(Bookmark));
	const Bookmark *old = NULL;

	for (int i = 0; i < list_length(bookmarks) && old == NULL; i++)
	{
		if (((Bookmark *) list_nth(bookmarks, i))->relid == table->relid)
			old = list_nth(bookmarks, i);
	}
	if (old == NULL)
		old = predecessor(table, bookmarks, sole);
	if (old != NULL)
		*bookmark = *old;

	bookmark->relid = table->relid;
	bookmark->name_hash = name_hash(table->name);
	return bookmark;
}

static uint64
binding(const SyncPage *page)
{
	const uint64 parts[] = {page->view->table->delta.relid, page->view->hash,
							page->scope_hash};

	return hash_bytes_extended((const unsigned char *) parts, sizeof(parts), 0);
}

LogPosition
sync_page_own_change(const SyncPage *page)
{
	const SyncTable *table = page->view->table;

	if (sync_activity_if_any(table->relid) == NULL || sync_own_xid() == 0)
		return (LogPosition){0};

	if (sync_writer_is_open(table->relid))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("cannot sync table \"%s\" while a statement is writing to it",
						table->name),
				 errhint("Sync in a statement of its own.")));
	return sync_log_last_of(table, sync_own_xid(), DT_NOEND, page->snapshot);
}

/* Did the uncommitted changes that the client saw come to pass? */
static Verdict
judge_witness(const SyncPage *page, const Horizon *here)
{
	const LogPosition *witness = &page->bookmark->witness;
	LogPosition found;

	if (witness->xid == 0)
		return GO_ON;
	found =
		sync_log_last_of(page->view->table, witness->xid, witness->at, page->snapshot);
	if (found.xid != 0 && found.at == witness->at)
		return GO_ON;

	if (witness->xid == sync_own_xid() || sync_horizon_sees_xid(here, witness->xid))
		return START_OVER;
	if (!RecoveryInProgress() &&
		witness->xid >= U64FromFullTransactionId(ReadNextFullTransactionId()))
		return START_OVER;
	return WAIT;
}

/* Is the bookmark for this table and caller, in this server's history? */
static Verdict
judge_binding(const SyncPage *page)
{
	const Bookmark *bookmark = page->bookmark;
	WalVerdict wal;

	if (bookmark->phase == PHASE_NONE || bookmark->origin != (uint32) sync_origin())
		return START_OVER;

	/* A standby that is behind may differ from the cursor in every other way too. */
	if ((wal = sync_wal_judge(&bookmark->wal)) == WAL_AHEAD)
		return WAIT;
	if (wal == WAL_LOST || bookmark->binding != binding(page) ||
		!sync_run_reached(page->view->table, bookmark->run, bookmark->wal.lsn))
		return START_OVER;
	return GO_ON;
}

/* Does the log still lead from the bookmark to here? */
static Verdict
judge_log(const SyncPage *page, const LogState *state, const Horizon *here)
{
	const Bookmark *bookmark = page->bookmark;
	const Horizon *furthest =
		bookmark->phase == PHASE_DELTA ? &bookmark->goal : &bookmark->seen;
	Verdict witness;

	if (bookmark->epoch != state->epoch)
		return START_OVER;

	/* A base scan reads no history, and must get to its end whatever is purged. */
	if (bookmark->phase != PHASE_BASE &&
		!sync_losses_are_seen(&state->losses, &bookmark->seen))
		return START_OVER;

	if ((witness = judge_witness(page, here)) != GO_ON)
		return witness;
	return sync_log_is_behind(page->view->table, here, furthest) ? WAIT : GO_ON;
}

/* Has nothing been committed to the table since, not even a reset? */
static bool
is_up_to_date(const SyncPage *page, const Horizon *reach)
{
	const Bookmark *bookmark = page->bookmark;

	return bookmark->phase == PHASE_IDLE && bookmark->witness.xid == 0 &&
		   sync_activity_if_any(bookmark->relid) == NULL &&
		   sync_horizon_contains(&bookmark->seen, reach) && judge_binding(page) == GO_ON;
}

/*
 * Cut the horizon down to this table's last commit, and return the place in WAL
 * that it depends on, which is made durable: the client must not keep a commit
 * that a crash takes back, nor a horizon whose xids are then used again.
 */
static WalPlace
anchor(const SyncTable *table, Horizon *horizon)
{
	WalPlace place;
	CommitPoint point;

	if (RecoveryInProgress())
		return sync_wal_end();

	point = sync_commit_point(table->shared, sync_horizon_xmin(horizon), horizon->xmax);
	sync_horizon_lower(horizon, point.xmax);
	XLogFlush(point.lsn);

	place = sync_wal_end();
	place.lsn = point.lsn;
	return place;
}

void
sync_page_start_at(SyncPage *page, const LogState *state, const Horizon *horizon)
{
	Bookmark *bookmark = page->bookmark;

	bookmark->phase = PHASE_IDLE;
	bookmark->origin = (uint32) sync_origin();
	bookmark->binding = binding(page);
	bookmark->epoch = state->epoch;
	bookmark->seen = *horizon;
	bookmark->wal = sync_wal_end();
	bookmark->wal.lsn = InvalidXLogRecPtr;
	bookmark->run = sync_run_current(page->view->table);
}

static void
start_base_scan(SyncPage *page, const LogState *state, const Horizon *here)
{
	Bookmark *bookmark = page->bookmark;

	bookmark->with_tombstones = page->list_tombstones || bookmark->phase != PHASE_NONE;
	sync_page_start_at(page, state, here);
	bookmark->phase = PHASE_BASE;
	bookmark->began_ms = sync_now_ms();
	bookmark->last_key = NIL;
	bookmark->witness = (LogPosition){0};
	page->reset = true;
	sync_count(page->view->table->shared, COUNT_BASE_SYNCS, 1);
}

/* Returns false if the bookmark is best left as it came. */
static bool
scan(SyncPage *page, const Horizon *reach)
{
	const SyncTable *table = page->view->table;
	Bookmark *bookmark = page->bookmark;

	if (bookmark->phase == PHASE_IDLE)
	{
		sync_count(table->shared, COUNT_DELTA_SYNCS, 1);

		/*
		 * A standby would anchor it at the end of WAL, which is more easily lost.  But
		 * it must see its open transactions end, or purging would come to void it.
		 */
		if (RecoveryInProgress() && bookmark->seen.nopen == 0 &&
			bookmark->witness.xid == 0 &&
			!sync_log_has_changes(table, &bookmark->seen, reach, page->snapshot))
			return false;

		bookmark->phase = PHASE_DELTA;
		bookmark->goal = *reach;
		bookmark->last_change = (LogPosition){0};
	}

	if (bookmark->phase == PHASE_BASE)
		sync_scan_base(page);
	else
		sync_scan_delta(page);

	if (!page->more)
	{
		if (bookmark->phase == PHASE_DELTA)
			bookmark->seen = sync_horizon_union(&bookmark->seen, &bookmark->goal);
		bookmark->phase = PHASE_IDLE;
	}
	return true;
}

static void
fill(SyncPage *page)
{
	SyncTable *table = page->view->table;
	Bookmark *bookmark = page->bookmark;
	TimestampTz run = sync_run_current(table);
	Horizon here = sync_horizon_of(page->snapshot);
	Horizon reach = here;
	WalPlace place = anchor(table, &reach);
	Verdict verdict;
	LogState state;

	if (is_up_to_date(page, &reach))
	{
		sync_count(table->shared, COUNT_DELTA_SYNCS, 1);
		return;
	}

	verdict = judge_binding(page);
	reach.own = sync_page_own_change(page);
	state = sync_state_read(table->delta.relid, page->snapshot);
	if (verdict == GO_ON)
		verdict = judge_log(page, &state, &here);

	page->behind = verdict == WAIT;
	page->more = verdict == START_OVER && page->room == 0;
	if (page->behind || page->more)
		return;

	if (verdict == START_OVER)
		start_base_scan(page, &state, &reach);
	if (!scan(page, &reach))
		return;

	/* The items show the table as it is now, whichever horizon chose them. */
	place.lsn = Max(place.lsn, bookmark->wal.lsn);
	bookmark->wal = place;
	bookmark->run = run;
	bookmark->witness = reach.own;
	if (reach.own.xid != 0)
		sync_activity(table->relid)->synced_at = page->snapshot->curcid;
}

/* Most polls end here, on what shared memory knows. */
bool
sync_page_is_quiet(const SyncPage *page)
{
	SyncShared *shared = page->view->table->shared;
	CommitPoint point;

	if (!sync_commit_last(shared, &point) ||
		!is_up_to_date(page, &(Horizon){.xmax = point.xmax}))
		return false;
	sync_count(shared, COUNT_DELTA_SYNCS, 1);
	return true;
}

void
sync_page_fill(SyncPage *page)
{
	TimestampTz began = GetCurrentTimestamp();
	TimestampTz ended;

	fill(page);
	ended = GetCurrentTimestamp();
	sync_count(page->view->table->shared, COUNT_SYNC_USECS, Max(ended - began, 0));
}
