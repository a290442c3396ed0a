/*-------------------------------------------------------------------------
 *
 * conflict.c
 *	  The conflict handlers: deciding what to write when the version is not the row's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/guc.h"
#include "sync/errors.h"
#include "sync/jsonb.h"
#include "sync/mutate/conflict.h"
#include "sync/mutate/lineage.h"
#include "sync/mutate/merge.h"
#include "sync/table/row.h"

typedef struct Conflict
{
	SyncView *view;
	const Mutation *mutation;
	const Edit *edit;
	const SyncRow *stored;
	Outcome *outcome;
	Lineage lineage;
} Conflict;

static const Edit *
reject(const Conflict *conflict, const char *reason)
{
	sync_outcome_reject(conflict->outcome, ERRCODE_SYNC_CONFLICT_UNHANDLED, reason);
	return NULL;
}

static const Edit *
reject_version(const Conflict *conflict)
{
	int64 stored = sync_row_meta(conflict->view->table, conflict->stored).version;

	if (conflict->edit->version == 0)
		return reject(
			conflict,
			psprintf("item has no _version, and the row is at version " INT64_FORMAT,
					 stored));
	return reject(conflict, psprintf("item is based on version " INT64_FORMAT
									 ", but the row is at version " INT64_FORMAT,
									 conflict->edit->version, stored));
}

static const Edit *
reject_fields(const Conflict *conflict, const char *reason, const List *names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	appendStringInfoString(&text, reason);
	foreach(cell, names)
		appendStringInfo(&text, "%s \"%s\"", foreach_current_index(cell) == 0 ? ":" : ",",
						 (char *) lfirst(cell));
	return reject(conflict, text.data);
}

List *
sync_differing_fields(const SyncView *view, const Edit *edit, const SyncRow *row)
{
	SyncTable *table = view->table;
	List *names = NIL;
	int column = -1;

	while ((column = bms_next_member(edit->fields, column)) >= 0)
	{
		if (!sync_view_may_read(view, column) ||
			!sync_item_fields_equal(table, column, &edit->row, row))
			names = lappend(names, table->columns[column].name);
	}
	return names;
}

static const Edit *
parse_edit(const Conflict *conflict, Jsonb *item)
{
	Edit *edit = palloc(sizeof(Edit));

	*edit = sync_edit_parse(conflict->view->table, item);
	sync_edit_complete(conflict->view->table, edit, conflict->stored);
	return edit;
}

static const Edit *
merge_fields(const Conflict *conflict, bool three_way)
{
	SyncTable *table = conflict->view->table;
	List *changes = NIL;
	List *clashes = NIL;
	int index = -1;

	while ((index = bms_next_member(conflict->edit->fields, index)) >= 0)
	{
		const SyncColumn *column = &table->columns[index];
		Jsonb *stored = sync_item_field(table, conflict->stored, index);
		Jsonb *merged = sync_item_field(table, &conflict->edit->row, index);
		Merge merge = {.three_way = three_way, .is_set = column->is_set};

		/* How a merge came out would tell of a value that the caller may not read. */
		if (!sync_view_may_read(conflict->view, index))
			merge.clash = true;
		else if (!bms_is_member(index, conflict->lineage.own_fields))
			merged = sync_merge(&merge, three_way ? conflict->lineage.base[index] : NULL,
								stored, merged);

		if (merge.clash)
			clashes = lappend(clashes, column->name);
		else if (!sync_jsonb_equal(merged, stored))
			changes = sync_jsonb_add_field(changes, column->name, merged);
		if (merge.discarded)
			conflict->outcome->discarded =
				lappend(conflict->outcome->discarded, column->name);
	}

	if (clashes != NIL)
		return reject_fields(conflict, "these fields cannot be merged", clashes);
	return changes != NIL ? parse_edit(conflict, sync_jsonb_object(changes)) : NULL;
}

/*
 * A field that the client sends back as it last knew it is no edit of a trigger's
 * work.
 */
static const Edit *
keep_side_effects(const Conflict *conflict)
{
	SyncTable *table = conflict->view->table;
	Edit *edit;
	int index = -1;

	if (conflict->mutation->op == MUTATION_DELETE || conflict->lineage.own_fields == NULL)
		return conflict->edit;

	edit = palloc(sizeof(Edit));
	*edit = *conflict->edit;
	edit->row = sync_item_parse(table, sync_jsonb_object(NIL));
	while ((index = bms_next_member(edit->fields, index)) >= 0)
	{
		Jsonb *outdated = bms_is_member(index, conflict->lineage.own_fields)
							  ? conflict->lineage.outdated[index]
							  : NULL;
		bool echoed = outdated != NULL && sync_view_may_read(conflict->view, index) &&
					  sync_jsonb_equal(
						  outdated, sync_item_field(table, &conflict->edit->row, index));

		sync_field_copy(&edit->row, echoed ? conflict->stored : &conflict->edit->row,
						index);
		if (echoed)
			conflict->outcome->discarded =
				lappend(conflict->outcome->discarded, table->columns[index].name);
	}
	return edit;
}

Oid
sync_lookup_resolver(const char *name)
{
	const char *signature =
		pg_str_endswith(name, ")") ? name : psprintf("%s(jsonb)", name);
	Oid function =
		DatumGetObjectId(DirectFunctionCall1(regprocedurein, CStringGetDatum(signature)));
	Oid *argtypes;
	int nargs;

	if (get_func_signature(function, &argtypes, &nargs) != JSONBOID || nargs != 1 ||
		argtypes[0] != JSONBOID || get_func_retset(function) ||
		get_func_prokind(function) != PROKIND_FUNCTION)
		ereport(ERROR, (errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
						errmsg("resolver %s must take jsonb and return jsonb", name)));
	return function;
}

static Jsonb *
resolver_request(const Conflict *conflict)
{
	const Mutation *mutation = conflict->mutation;
	SyncTable *table = conflict->view->table;
	SyncMeta meta = sync_row_meta(table, conflict->stored);
	List *arguments = sync_jsonb_add_field(NIL, "item", mutation->item);
	List *identity = sync_jsonb_add_field(
		NIL, "role", sync_jsonb_string(GetUserNameFromId(GetUserId(), false)));
	List *request = NIL;

	arguments = sync_jsonb_add_field(arguments, "condition",
									 mutation->condition ? mutation->condition
														 : sync_jsonb_string(NULL));
	identity = sync_jsonb_add_field(
		identity, "actor", sync_jsonb_string(sync_ext_actor[0] ? sync_ext_actor : NULL));

	request = sync_jsonb_add_field(request, "operation",
								   sync_jsonb_string(sync_mutation_ops[mutation->op]));
	request = sync_jsonb_add_field(request, "table", sync_jsonb_string(table->name));
	request = sync_jsonb_add_field(request, "newItem", mutation->item);
	request = sync_jsonb_add_field(
		request, "existingItem",
		sync_item_jsonb(table, conflict->view->fields, conflict->stored, &meta));
	request = sync_jsonb_add_field(request, "arguments", sync_jsonb_object(arguments));
	request = sync_jsonb_add_field(request, "identity", sync_jsonb_object(identity));
	return sync_jsonb_object(request);
}

static bool
receive_answer(TupleTableSlot *slot, void *answer)
{
	bool isnull;
	Datum value = slot_getattr(slot, 1, &isnull);

	if (!isnull)
		JsonbToCString(answer, &DatumGetJsonbP(value)->root, 0);
	return true;
}

/* Through a query, which checks that the caller may execute the function. */
static Jsonb *
call_resolver(const char *name, Jsonb *request)
{
	List *args = list_make1(
		makeConst(JSONBOID, -1, InvalidOid, -1, JsonbPGetDatum(request), false, false));
	Statement statement;
	StringInfoData answer;

	if (name == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("the table has no resolver")));

	initStringInfo(&answer);
	sync_statement_init(&statement, "SELECT ");
	sync_statement_add(
		&statement, (Expr *) makeFuncExpr(sync_lookup_resolver(name), JSONBOID, args,
										  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
	(void) sync_statement_run(&statement, false, receive_answer, &answer);
	return answer.len > 0 ? sync_jsonb_parse(answer.data) : NULL;
}

static const Edit *
follow_answer(const Conflict *conflict, Jsonb *answer)
{
	SyncTable *table = conflict->view->table;
	bool deleting = conflict->mutation->op == MUTATION_DELETE;
	Jsonb *field = sync_jsonb_field(answer, "action");
	const char *action = field != NULL ? sync_jsonb_text(field) : "";
	const Edit *resolved;
	SyncRow result = sync_item_parse(table, sync_jsonb_object(NIL));

	if (strcmp(action, "REJECT") == 0)
		return reject(conflict, "the resolver rejected the change");
	if (strcmp(action, deleting ? "REMOVE" : "RESOLVE") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the answer's action is neither REJECT nor %s",
							   deleting ? "REMOVE" : "RESOLVE")));
	if (deleting)
		return conflict->edit;

	resolved = parse_edit(conflict, sync_jsonb_field(answer, "item"));
	if (resolved->has_key &&
		sync_keys_compare(table, &resolved->key, &conflict->edit->key) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the answer's item has another key")));

	for (int i = 0; i < table->ncolumns; i++)
		sync_field_copy(
			&result,
			bms_is_member(i, resolved->fields) ? &resolved->row : conflict->stored, i);
	conflict->outcome->discarded =
		sync_differing_fields(conflict->view, conflict->edit, &result);
	return resolved;
}

static const Edit *
ask_resolver(const Conflict *conflict)
{
	const SyncTable *table = conflict->view->table;
	MemoryContext context = CurrentMemoryContext;
	const Edit *volatile edit = NULL;

	PG_TRY();
	{
		edit = follow_answer(conflict, call_resolver(table->settings.resolver,
													 resolver_request(conflict)));
	}
	PG_CATCH();
	{
		const ErrorData *error = sync_error_take(context);

		sync_count_conflict(table->shared, true);
		ereport(ERROR, (errcode(ERRCODE_SYNC_CONFLICT_ERROR),
						errmsg("ConflictError: resolver of table \"%s\" failed: %s",
							   table->name, error->message),
						error->detail ? errdetail_internal("%s", error->detail) : 0,
						error->hint ? errhint("%s", error->hint) : 0));
	}
	PG_END_TRY();
	return edit;
}

const Edit *
sync_resolve_conflict(SyncView *view, const Mutation *mutation, const Edit *edit,
					  const SyncRow *stored, Outcome *outcome)
{
	Conflict conflict = {view, mutation, edit, stored, outcome};

	if (mutation->client != 0 || mutation->handler == CONFLICT_THREE_WAY)
		conflict.lineage =
			sync_lineage_trace(view, stored, edit->version, mutation->client);
	if (conflict.lineage.all_own)
		return keep_side_effects(&conflict);

	outcome->conflict = true;
	if (mutation->handler == CONFLICT_LAST_WRITE_WINS)
		return keep_side_effects(&conflict);
	if (mutation->handler == CONFLICT_CUSTOM)
		return ask_resolver(&conflict);
	if (mutation->handler == CONFLICT_OPTIMISTIC || mutation->op == MUTATION_DELETE)
		return reject_version(&conflict);

	if (mutation->handler == CONFLICT_THREE_WAY && conflict.lineage.base == NULL)
		return reject_fields(
			&conflict, "the version that the item is based on is not in the history",
			sync_differing_fields(view, edit, stored));
	conflict.edit = keep_side_effects(&conflict);
	return merge_fields(&conflict, mutation->handler == CONFLICT_THREE_WAY);
}
