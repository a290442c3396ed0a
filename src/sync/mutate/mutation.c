/*-------------------------------------------------------------------------
 *
 * mutation.c
 *	  sync.put(), sync.update() and sync.delete().
 *
 * The stored row is locked first, so contention waits rather than retries; then we
 * decide, and write with an ordinary statement under the caller's rights.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

#include "common/visibility.h"
#include "sync/access/finder.h"
#include "sync/errors.h"
#include "sync/jsonb.h"
#include "sync/mutate/apply.h"
#include "sync/mutate/conflict.h"
#include "sync/table/call.h"
#include "sync/table/row.h"
#include "sync/view/expr.h"

#define MAX_CONFLICTS 10

PG_FUNCTION_INFO_V1(sync_put);
PG_FUNCTION_INFO_V1(sync_update);
PG_FUNCTION_INFO_V1(sync_delete);

const char *const sync_mutation_ops[] = {"put", "update", "delete", NULL};

typedef enum Presence
{
	ROW_ABSENT,
	ROW_HIDDEN,
	ROW_VISIBLE
} Presence;

typedef struct Mutator
{
	SyncView *view;
	const Mutation *mutation;
	Edit edit;
	Expr *condition;   /* or NULL */
	RowFinder *finder; /* its row is the stored one */
	bool meets_condition;
	Outcome outcome;
} Mutator;

static bool
receive_condition(TupleTableSlot *slot, void *meets)
{
	bool isnull;
	Datum value = slot_getattr(slot, 1, &isnull);

	*(bool *) meets = !isnull && DatumGetBool(value);
	return true;
}

/* Under the active snapshot. */
static Presence
look(Mutator *mutator)
{
	const SyncTable *table = mutator->view->table;
	Statement statement;

	if (!sync_finder_find_live(mutator->finder, &mutator->edit.key, GetActiveSnapshot()))
		return ROW_ABSENT;

	mutator->meets_condition = true;
	if (mutator->view->policy == NULL && mutator->condition == NULL)
		return ROW_VISIBLE;

	sync_statement_init(&statement, "SELECT ");
	sync_statement_add(
		&statement,
		sync_expr_all(mutator->condition ? list_make1(mutator->condition) : NIL));
	appendStringInfoString(&statement.sql, " FROM ");
	sync_statement_add_table(&statement, table->relid);
	sync_statement_where_key(&statement, table, &mutator->edit.key);
	return sync_statement_run(&statement, true, receive_condition,
							  &mutator->meets_condition) > 0
			   ? ROW_VISIBLE
			   : ROW_HIDDEN;
}

static Presence
look_afresh(Mutator *mutator)
{
	Presence presence;

	visibility_push_snapshot();
	presence = look(mutator);
	PopActiveSnapshot();
	return presence;
}

/* Lock the row that was found.  Returns false if it has changed since. */
static bool
lock_row(Mutator *mutator)
{
	Probe *probe = mutator->finder->probe;
	ItemPointerData tid = probe->slot->tts_tid;
	TM_FailureData failure;
	TM_Result result = table_tuple_lock(
		probe->heap, &tid, GetActiveSnapshot(), probe->slot, GetCurrentCommandId(true),
		mutator->mutation->op == MUTATION_DELETE ? LockTupleExclusive
												 : LockTupleNoKeyExclusive,
		LockWaitBlock,
		IsolationUsesXactSnapshot() ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);

	if (result != TM_Ok && IsolationUsesXactSnapshot())
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not serialize access due to concurrent update")));
	if (result != TM_Ok || failure.traversed)
		return false;

	/* The row must stay readable, whatever we look at next. */
	mutator->finder->row = sync_slot_copy_row(probe->slot, mutator->finder->row.map);
	return true;
}

static Presence
look_and_lock(Mutator *mutator)
{
	for (;;)
	{
		Presence presence;
		bool settled;

		visibility_push_snapshot();
		presence = look(mutator);
		settled = presence != ROW_VISIBLE || lock_row(mutator);
		PopActiveSnapshot();
		if (settled)
			return presence;
	}
}

static char *
stored_item(const Mutator *mutator)
{
	return sync_view_item(mutator->view, &mutator->finder->row);
}

static void
reject(Mutator *mutator, int sqlstate, const char *reason, const char *item)
{
	sync_outcome_reject(&mutator->outcome, sqlstate, reason);
	mutator->outcome.item = item;
}

static void
reject_condition(Mutator *mutator, const char *item)
{
	reject(mutator, ERRCODE_SYNC_CONDITION_FAILED,
		   "the stored row does not meet the condition", item);
}

static void
reject_gone(Mutator *mutator, Presence presence)
{
	const SyncTable *table = mutator->view->table;
	Probe *tombstones = sync_tombstones_open(table, AccessShareLock);
	StringInfoData item;
	LogEntry entry;

	initStringInfo(&item);
	sync_probe_where_key(tombstones, table, &mutator->edit.key);
	sync_probe_start(tombstones, visibility_push_snapshot());
	if (presence == ROW_ABSENT &&
		sync_log_next(tombstones, &table->tombstones, ForwardScanDirection, &entry) &&
		sync_view_held(mutator->view, &entry))
		sync_view_append_tombstone(mutator->view, &item, &entry);
	sync_probe_close(tombstones);
	PopActiveSnapshot();

	reject(mutator, ERRCODE_SYNC_GONE, "the row is deleted, or does not exist",
		   item.len > 0 ? item.data : "null");
}

/* Returns false if there was no row. */
static bool
note_written(Mutator *mutator, Written written)
{
	Outcome *outcome = &mutator->outcome;
	int column = -1;

	while ((column = bms_next_member(written.overridden, column)) >= 0)
	{
		if (bms_is_member(column, mutator->edit.fields))
			outcome->discarded = list_append_unique_ptr(
				outcome->discarded, mutator->view->table->columns[column].name);
	}
	outcome->item = written.item;
	return written.item != NULL;
}

static void
report_not_written(const SyncTable *table)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("a policy or trigger on table \"%s\" did not allow the change",
						   table->name)));
}

static void
refuse_deleted_flag(const Mutator *mutator)
{
	if (mutator->edit.deleted && mutator->mutation->op != MUTATION_DELETE)
		ereport(ERROR, (errbadrequest("field \"_deleted\" cannot be set"),
						errhint("Use sync.delete().")));
}

/* With no stored row, a condition is tested on a row of nulls. */
static bool
nothing_meets_condition(const Mutator *mutator)
{
	SyncTable *table = mutator->view->table;
	SyncRow nothing;

	if (mutator->condition == NULL)
		return true;
	nothing = sync_item_parse(table, sync_jsonb_object(NIL));
	return sync_rowtest_once(table, mutator->condition, &nothing);
}

static void
create(Mutator *mutator)
{
	Outcome *outcome = &mutator->outcome;
	Presence presence = mutator->edit.has_key ? look_afresh(mutator) : ROW_ABSENT;

	refuse_deleted_flag(mutator);
	sync_edit_complete(mutator->view->table, &mutator->edit,
					   presence == ROW_VISIBLE ? &mutator->finder->row : NULL);
	if (presence == ROW_ABSENT && !nothing_meets_condition(mutator))
	{
		reject_condition(mutator, "null");
		return;
	}

	/*
	 * If nothing is inserted, another transaction has taken the key, and may have
	 * deleted it again.  Or a trigger refuses the row; our error then rolls back the
	 * tries.
	 */
	for (int attempt = 0; presence == ROW_ABSENT; attempt++)
	{
		if (attempt == (mutator->edit.has_key ? MAX_CONFLICTS : 1))
			report_not_written(mutator->view->table);
		if (note_written(mutator, sync_apply_insert(mutator->view, &mutator->edit,
													mutator->mutation->client != 0)))
			return;
		if (mutator->edit.has_key)
			presence = look_afresh(mutator);
	}

	outcome->item = presence == ROW_VISIBLE ? stored_item(mutator) : "null";
	if (presence == ROW_VISIBLE && !mutator->meets_condition)
		reject_condition(mutator, outcome->item);
	else if (presence == ROW_HIDDEN ||
			 sync_differing_fields(mutator->view, &mutator->edit,
								   &mutator->finder->row) != NIL)
	{
		outcome->conflict = true;
		reject(mutator, ERRCODE_SYNC_CONFLICT_UNHANDLED,
			   "a row with this key already exists", outcome->item);
	}
}

/* A trigger may skip such an update, as suppress_redundant_updates_trigger() does. */
static bool
is_redundant(const SyncView *view, const Edit *edit, const SyncRow *stored)
{
	return !sync_apply_sets_defaults(view, edit) &&
		   sync_differing_fields(view, edit, stored) == NIL &&
		   !sync_view_forbids(view, ACL_UPDATE_CHR, stored);
}

/* Returns false if the resolver changed the row itself, which voids its answer. */
static bool
try_change(Mutator *mutator)
{
	SyncView *view = mutator->view;
	const SyncRow *stored = &mutator->finder->row;
	Outcome *outcome = &mutator->outcome;
	const Edit *edit = &mutator->edit;
	bool deleting = mutator->mutation->op == MUTATION_DELETE;
	Presence presence = look_and_lock(mutator);
	int64 version;

	if (presence != ROW_VISIBLE)
	{
		reject_gone(mutator, presence);
		return true;
	}
	refuse_deleted_flag(mutator);
	version = sync_row_meta(view->table, stored).version;

	/* If no statement may come to ask the policies, only an error gives up our lock. */
	if ((!mutator->meets_condition || edit->version != version) &&
		sync_view_forbids(view, deleting ? ACL_DELETE_CHR : ACL_UPDATE_CHR, stored))
		report_not_written(view->table);

	if (!mutator->meets_condition)
	{
		reject_condition(mutator, stored_item(mutator));
		return true;
	}

	if (!deleting)
		sync_edit_complete(view->table, &mutator->edit, stored);
	if (edit->version != version)
	{
		visibility_push_snapshot();
		edit = sync_resolve_conflict(view, mutator->mutation, edit, stored, outcome);
		PopActiveSnapshot();
		if (mutator->mutation->handler == CONFLICT_CUSTOM &&
			(look_and_lock(mutator) != ROW_VISIBLE ||
			 sync_row_meta(view->table, stored).version != version))
			return false;
	}

	if (edit != NULL &&
		note_written(mutator, deleting
								  ? sync_apply_delete(view, stored)
								  : sync_apply_update(view, edit, stored,
													  mutator->mutation->client != 0)))
		return true;

	if (edit != NULL && (deleting || !is_redundant(view, edit, stored)))
		report_not_written(view->table);
	outcome->item = stored_item(mutator);
	return true;
}

/* The statement checks again, but only a writer may lock a row. */
static void
check_may_write(const SyncTable *table, MutationOp op)
{
	AclMode mode = op == MUTATION_DELETE ? ACL_DELETE : ACL_UPDATE;

	if (pg_class_aclcheck(table->relid, GetUserId(), mode) != ACLCHECK_OK &&
		(op == MUTATION_DELETE ||
		 pg_attribute_aclcheck_all(table->relid, GetUserId(), mode, ACLMASK_ANY) !=
			 ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, table->name);
}

static void
change(Mutator *mutator)
{
	const SyncTable *table = mutator->view->table;

	check_may_write(table, mutator->mutation->op);
	sync_edit_require_key(table, &mutator->edit, false);

	for (int attempt = 0; attempt < MAX_CONFLICTS; attempt++)
	{
		if (try_change(mutator))
			return;
		mutator->outcome = (Outcome){.conflict = true};
	}
	ereport(ERROR,
			(errcode(ERRCODE_SYNC_MAX_CONFLICTS),
			 errmsg("MaxConflicts: the row changed during resolution %d times running",
					MAX_CONFLICTS),
			 errhint("A resolver should return the row that it wants, not write it.")));
}

Outcome
sync_mutate(SyncView *view, const Mutation *mutation)
{
	SyncTable *table = view->table;
	Mutator mutator = {view, mutation};

	PreventCommandIfReadOnly(psprintf("sync.%s()", sync_mutation_ops[mutation->op]));
	mutator.edit = sync_edit_parse(table, mutation->item);
	mutator.edit.replaces = mutation->op == MUTATION_PUT;
	mutator.condition = sync_view_filter(view, mutation->condition).expr;
	mutator.finder = sync_finder_open(table, RowExclusiveLock);

	if (mutation->op == MUTATION_PUT && mutator.edit.version == 0)
		create(&mutator);
	else
		change(&mutator);

	if (mutator.outcome.sqlstate != 0)
	{
		ColumnList given = sync_edit_columns(&mutator.edit);

		mutator.outcome.discarded = NIL;
		for (int i = 0; i < given.count && mutation->op != MUTATION_DELETE; i++)
			mutator.outcome.discarded =
				lappend(mutator.outcome.discarded, table->columns[given.columns[i]].name);
	}

	sync_finder_close(mutator.finder);
	sync_view_close(view);
	return mutator.outcome;
}

const char *
sync_stored_item(SyncView *view, Jsonb *key)
{
	Mutator mutator = {view};
	const char *item = "null";

	mutator.edit = sync_edit_parse(view->table, key);
	mutator.finder = sync_finder_open(view->table, AccessShareLock);
	if (mutator.edit.has_key && look_afresh(&mutator) == ROW_VISIBLE)
		item = stored_item(&mutator);
	sync_finder_close(mutator.finder);
	sync_view_close(view);
	return item;
}

static Datum
mutate(FunctionCallInfo fcinfo, MutationOp op)
{
	SyncTable *table = sync_table_open(sync_table_argument(fcinfo, 0));
	Mutation mutation = {op, arg_jsonb(fcinfo, 1), arg_jsonb(fcinfo, 2),
						 table->settings.conflict};
	Outcome outcome = sync_mutate(sync_view_open(table, NULL), &mutation);
	StringInfoData out;

	if (outcome.conflict)
		sync_count_conflict(table->shared, outcome.sqlstate != 0);
	sync_outcome_raise(&outcome);

	sync_json_begin(&out);
	appendStringInfoChar(&out, '{');
	sync_outcome_append(&out, &outcome);
	appendStringInfoChar(&out, '}');
	return sync_json_end(&out);
}

Datum
sync_put(PG_FUNCTION_ARGS)
{
	return mutate(fcinfo, MUTATION_PUT);
}

Datum
sync_update(PG_FUNCTION_ARGS)
{
	return mutate(fcinfo, MUTATION_UPDATE);
}

Datum
sync_delete(PG_FUNCTION_ARGS)
{
	return mutate(fcinfo, MUTATION_DELETE);
}
