/*-------------------------------------------------------------------------
 *
 * group_scan.c
 *	  Finding the groups of a standard queue, and their messages.
 *
 * Without an index by group, we make at most one pass over the queue, in order of
 * id, and sort what we meet into groups.
 *
 * With one, we follow the visible messages to their groups.  A busy group may have
 * any number of those, so after passing too many in vain we turn to the index.  We
 * go round it from where the last reader left off, so no group starves, and none is
 * in another's way.  If the groups are few, we go all the way and give out the oldest
 * first.  Each step reads a page of the index, so if they are many we take no more
 * steps than we need.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"

#include "common/shared.h"
#include "pgmq/group_scan.h"
#include "pgmq/order.h"
#include "queue/engine/send.h"
#include "queue/engine/store.h"

#define MAX_PASSED 50
#define FEW_GROUPS 16

struct MessageGroup
{
	text *name;    /* the hash key; NULL is a group too */
	bool listed;   /* it is in the scan's list */
	bool surveyed; /* we have come by it in the index */
	int64 first_id;
	int64 last_id; /* of the members given out */
	List *ids;     /* without the index: the members met so far */
	int position;  /* in ids */
};

/* How many groups there seem to be. */
typedef struct Laps
{
	int64 this_lap; /* steps since the start of the index */
	int64 last_lap;
} Laps;

struct GroupScan
{
	Claim *claim;
	Table *table;
	bool indexed;
	HTAB *groups;
	List *listed;
	int position; /* in listed */
	bool ended;
	RowScan members;
	RowScan pass; /* over the queue, or round the index */

	/* With the index */
	IdOrder visible;
	int passed;
	text *surveyed_to; /* NULL until we turn to the index */
	Laps laps;
};

/* The shared area of the index. */
typedef struct Bookmark
{
	LWLock lock;
	char group[MAX_KEY_BYTES + 1];
	Laps laps;
} Bookmark;

static uint32
hash_name(const void *key, Size size)
{
	const text *name = *(text *const *) key;

	if (name == NULL)
		return 0;
	return hash_bytes((const unsigned char *) VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
}

static int
match_names(const void *a, const void *b, Size size)
{
	return !same_text(*(text *const *) a, *(text *const *) b);
}

GroupScan *
pgmq_groups_begin(Claim *claim)
{
	GroupScan *scan = palloc0(sizeof(GroupScan));
	HASHCTL control = {.keysize = sizeof(text *),
					   .entrysize = sizeof(MessageGroup),
					   .hash = hash_name,
					   .match = match_names,
					   .hcxt = CurrentMemoryContext};
	int index;

	scan->claim = claim;
	scan->table = queue_table(claim->queue, TABLE_MESSAGES);
	scan->indexed = qtable_has_index(scan->table, MSG_BY_GROUP);
	scan->groups = hash_create("sync_ext pgmq groups", FEW_GROUPS, &control,
							   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);

	index = scan->indexed ? MSG_BY_GROUP : MSG_BY_ID;
	qscan_begin(&scan->members, scan->table, index, GetActiveSnapshot());
	qscan_begin(&scan->pass, scan->table, index, GetActiveSnapshot());
	if (scan->indexed)
		pgmq_order_begin(&scan->visible, claim);
	return scan;
}

void
pgmq_groups_end(GroupScan *scan)
{
	if (scan->indexed)
		pgmq_order_end(&scan->visible);
	qscan_end(&scan->pass);
	qscan_end(&scan->members);
	hash_destroy(scan->groups);
}

static MessageGroup *
group_of(GroupScan *scan, const Row *row)
{
	text *name = row_text(row, MSG_GROUP);
	bool found;
	MessageGroup *group = hash_search(scan->groups, &name, HASH_ENTER, &found);

	if (!found)
		*group =
			(MessageGroup){name == NULL ? NULL : DatumGetTextPCopy(PointerGetDatum(name)),
						   .first_id = row_int64(row, MSG_ID), .last_id = PG_INT64_MIN};
	return group;
}

/* Returns false if it was there already. */
static bool
add_to_list(List **list, MessageGroup *group)
{
	if (group->listed)
		return false;
	group->listed = true;
	*list = lappend(*list, group);
	return true;
}

/* Take one step of the pass over a queue that has no index by group. */
static void
meet_message(GroupScan *scan)
{
	MessageGroup *group;
	int64 *id;

	if (!qscan_next(&scan->pass))
	{
		scan->ended = true;
		return;
	}

	id = palloc(sizeof(int64));
	*id = row_int64(&scan->pass.row, MSG_ID);
	group = group_of(scan, &scan->pass.row);
	group->ids = lappend(group->ids, id);
	add_to_list(&scan->listed, group);
}

static void
follow_visible_message(GroupScan *scan)
{
	const Row *row = pgmq_order_next(&scan->visible);

	if (row == NULL)
		scan->ended = true;
	else if (!add_to_list(&scan->listed, group_of(scan, row)))
		scan->passed++;
}

static void
init_bookmark(void *area)
{
	LWLockInitialize(&((Bookmark *) area)->lock, shared_tranche_id());
}

static Bookmark *
lock_bookmark(GroupScan *scan)
{
	Bookmark *bookmark =
		shared_area(RelationGetRelid(qtable_index(scan->table, MSG_BY_GROUP)),
					sizeof(Bookmark), init_bookmark);

	LWLockAcquire(&bookmark->lock, LW_EXCLUSIVE);
	return bookmark;
}

/* The first group from that name on, or after it; or NULL.  Nulls come only by name. */
static MessageGroup *
seek_group(GroupScan *scan, StrategyNumber strategy, const text *name)
{
	RowScan *index = &scan->pass;

	qscan_restart(index);
	qscan_where_text(index, MSG_GROUP, name);
	if (name != NULL)
		qscan_init_key(index, &index->keys[0], MSG_GROUP, strategy,
					   PointerGetDatum(name));
	return qscan_next(index) ? group_of(scan, &index->row) : NULL;
}

static void
load_bookmark(GroupScan *scan)
{
	Bookmark *bookmark = lock_bookmark(scan);

	scan->surveyed_to = cstring_to_text(bookmark->group);
	scan->laps = bookmark->laps;
	LWLockRelease(&bookmark->lock);
}

static void
save_bookmark(GroupScan *scan)
{
	Bookmark *bookmark = lock_bookmark(scan);

	text_to_cstring_buffer(scan->surveyed_to, bookmark->group, sizeof(bookmark->group));
	bookmark->laps = scan->laps;
	LWLockRelease(&bookmark->lock);
}

/* The next group on the way round the index, or NULL if we have come full circle. */
static MessageGroup *
step_round(GroupScan *scan)
{
	MessageGroup *group = seek_group(scan, BTGreaterStrategyNumber, scan->surveyed_to);
	bool wraps = group == NULL;

	if (wraps)
		group = seek_group(scan, BTGreaterEqualStrategyNumber, cstring_to_text(""));
	if (group == NULL || group->surveyed)
		return NULL;

	if (wraps)
		scan->laps = (Laps){.last_lap = scan->laps.this_lap};
	scan->laps.this_lap++;
	group->surveyed = true;
	scan->surveyed_to = group->name;
	return group;
}

static int
older_first(const ListCell *a, const ListCell *b)
{
	return compare_int64(((const MessageGroup *) lfirst(a))->first_id,
						 ((const MessageGroup *) lfirst(b))->first_id);
}

/* List the next few groups of the index. */
static void
survey_index(GroupScan *scan)
{
	int wanted = scan->claim->wanted - scan->claim->count;
	MessageGroup *group;
	List *found = NIL;

	if (scan->surveyed_to == NULL)
		load_bookmark(scan);
	if (Max(scan->laps.this_lap, scan->laps.last_lap) <= FEW_GROUPS)
		wanted = Max(wanted, FEW_GROUPS);

	while (!scan->ended && list_length(found) < wanted)
	{
		if ((group = step_round(scan)) != NULL)
			add_to_list(&found, group);
		else
			scan->ended = true;
	}

	/* Else the read that follows a count would pass these groups by. */
	if (!scan->claim->only_count)
		save_bookmark(scan);

	if ((group = seek_group(scan, BTEqualStrategyNumber, NULL)) != NULL)
		add_to_list(&found, group);
	list_sort(found, older_first);
	scan->listed = list_concat(scan->listed, found);
}

MessageGroup *
pgmq_next_group(GroupScan *scan)
{
	while (scan->position == list_length(scan->listed))
	{
		if (scan->ended)
			return NULL;

		if (!scan->indexed)
			meet_message(scan);
		else if (scan->passed < MAX_PASSED)
			follow_visible_message(scan);
		else
			survey_index(scan);
	}
	return list_nth(scan->listed, scan->position++);
}

/* Put the group's next row in scan->members, whatever the policies say of it. */
static bool
fetch_member(GroupScan *scan, MessageGroup *group)
{
	qscan_restart(&scan->members);
	if (scan->indexed)
	{
		qscan_where_text(&scan->members, MSG_GROUP, group->name);
		qscan_where(&scan->members, MSG_ID, BTGreaterStrategyNumber, group->last_id);
	}
	else
	{
		while (group->position == list_length(group->ids))
		{
			if (scan->ended)
				return false;
			meet_message(scan);
		}
		qscan_where(&scan->members, MSG_ID, BTEqualStrategyNumber,
					*(int64 *) list_nth(group->ids, group->position++));
	}
	return qscan_next(&scan->members);
}

const Row *
pgmq_next_member(GroupScan *scan, MessageGroup *group)
{
	const Row *row = &scan->members.row;

	while (fetch_member(scan, group))
	{
		group->last_id = row_int64(row, MSG_ID);
		if (qtable_shows(scan->table, row))
			return row;
	}
	return NULL;
}
