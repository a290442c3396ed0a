/*-------------------------------------------------------------------------
 *
 * lineage.c
 *	  What happened to a row between the version that a client edited and now.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "sync/jsonb.h"
#include "sync/mutate/lineage.h"
#include "sync/mutate/merge.h"
#include "sync/table/row.h"

/* Bounds the memory: a client's own changes are recognized this many versions back. */
#define MAX_STEPS 1000

static LogEntry *
copy_entry(const LogEntry *entry, TupleTableSlot *slot)
{
	LogEntry *copy = palloc(sizeof(LogEntry));

	*copy = *entry;
	if (entry->side_effects != 0)
		copy->side_effects = JsonbPGetDatum(DatumGetJsonbPCopy(entry->side_effects));
	copy->tid = NULL;
	copy->image = sync_slot_copy_row(slot, entry->image.map);
	return copy;
}

static Jsonb **
values_of(const SyncView *view, const SyncRow *row)
{
	Jsonb **values = palloc0(view->table->ncolumns * sizeof(Jsonb *));

	for (int i = 0; i < view->fields.count; i++)
		values[view->fields.columns[i]] =
			sync_item_field(view->table, row, view->fields.columns[i]);
	return values;
}

static bool
is_side_effect(const SyncTable *table, const LogEntry *step, int column)
{
	return step->side_effects != 0 &&
		   DatumGetBool(
			   DirectFunctionCall2(jsonb_exists, step->side_effects,
								   CStringGetTextDatum(table->columns[column].name)));
}

/* The client's copy has its own changes in it, though not what they were merged with. */
static void
advance_base(SyncTable *table, Jsonb **base, const LogEntry *step, const SyncRow *after)
{
	const SyncRow *before = &step->image;

	for (int column = 0; column < table->ncolumns; column++)
	{
		Merge merge = {.three_way = true, .is_set = table->columns[column].is_set};

		if (base[column] != NULL &&
			!sync_fields_identical(table, column, before, after) &&
			!is_side_effect(table, step, column))
			base[column] =
				sync_merge(&merge, sync_item_field(table, before, column),
						   sync_item_field(table, after, column), base[column]);
	}
}

/* Go back from the stored row, through steps[0], steps[1] and so on. */
static void
attribute_changes(SyncTable *table, const SyncRow *stored, LogEntry **steps, int nsteps,
				  bool reaches_base, int64 client, Lineage *lineage)
{
	const SyncRow *after = stored;
	Bitmapset *own = NULL;
	Bitmapset *asked = NULL; /* by a later step, so that the client has that value */
	Bitmapset *others = NULL;
	Jsonb **outdated = palloc0(table->ncolumns * sizeof(Jsonb *));
	bool all_own = true;

	for (int i = 0; i < nsteps; i++)
	{
		const LogEntry *step = steps[i];

		/*
		 * With no tombstone between them, an earlier row of the key had these
		 * versions.
		 */
		if (step == NULL || step->changed != sync_row_meta(table, after).changed)
			return;
		all_own = all_own && step->client == client;

		if (step->op != OP_UPDATE && step->client != client)
			return;

		for (int column = 0; column < table->ncolumns; column++)
		{
			bool unasked = is_side_effect(table, step, column);

			if (!unasked && (step->op != OP_UPDATE ||
							 sync_fields_identical(table, column, &step->image, after)))
				continue;

			if (step->client != client)
				others = bms_add_member(others, column);
			else
				own = bms_add_member(own, column);

			if (!unasked)
				asked = bms_add_member(asked, column);
			else if (!bms_is_member(column, asked))
				outdated[column] = step->op == OP_UPDATE
									   ? sync_item_field(table, &step->image, column)
									   : sync_jsonb_string(NULL);
		}

		/* A client cannot know the version that its own create was given. */
		if (step->op != OP_UPDATE)
		{
			reaches_base = true;
			break;
		}
		after = &step->image;
	}

	if (reaches_base)
	{
		lineage->all_own = all_own;
		lineage->outdated = outdated;
		lineage->own_fields = bms_difference(own, others);
	}
}

Lineage
sync_lineage_trace(SyncView *view, const SyncRow *stored, int64 version, int64 client)
{
	SyncTable *table = view->table;
	int64 current = sync_row_meta(table, stored).version;
	Lineage lineage = {0};
	bool needs_base = version > 0;
	int nsteps;
	int missing;
	LogEntry **steps;
	Probe *history;
	LogEntry entry;
	SyncKey key;

	if (version < 0 || version >= current)
		return lineage;

	missing = nsteps = client != 0 ? (int) Min(current - version, MAX_STEPS) : 0;
	steps = palloc0(nsteps * sizeof(LogEntry *));

	sync_row_key(table, stored, &key);
	history = sync_history_open(table);
	sync_history_start(history, table, &key, 0, LAST_XID, SnapshotSelf);
	while ((missing > 0 || needs_base) && sync_history_next(history, table, &key, &entry))
	{
		if (entry.op == OP_LEAVE || entry.version > current || entry.version <= version)
			continue;

		if (current - entry.version < nsteps && steps[current - entry.version] == NULL)
		{
			steps[current - entry.version] = copy_entry(&entry, history->slot);
			missing--;
		}
		if (needs_base && entry.version == version + 1)
		{
			needs_base = false;
			if (entry.op == OP_UPDATE && sync_view_holds(view, &entry.image))
				lineage.base = values_of(view, &entry.image);
		}
	}
	sync_probe_close(history);

	for (int i = nsteps - 1; i >= 0 && lineage.base != NULL; i--)
	{
		if (steps[i] != NULL && steps[i]->client == client && steps[i]->op == OP_UPDATE &&
			(i == 0 || steps[i - 1] != NULL))
			advance_base(table, lineage.base, steps[i],
						 i == 0 ? stored : &steps[i - 1]->image);
	}
	if (client != 0)
		attribute_changes(table, stored, steps, nsteps, nsteps == current - version,
						  client, &lineage);
	return lineage;
}
