/*-------------------------------------------------------------------------
 *
 * push.c
 *	  sync.push(): applying an offline client's outbox.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "common/attempt.h"
#include "sync/errors.h"
#include "sync/jsonb.h"
#include "sync/mutate/batch.h"
#include "sync/mutate/mutation.h"
#include "sync/mutate/receipt.h"
#include "sync/table/call.h"
#include "sync/write/client.h"

#define MAX_MUTATIONS 10000

PG_FUNCTION_INFO_V1(sync_push);

/* What came of one mutation, the last time that it was tried. */
typedef struct Report
{
	char *json;
	SyncShared *shared; /* of its table, if it met a conflict */
	bool rejected;
} Report;

typedef struct Push
{
	List *tables;
	List *mutations;
	Client *client; /* or NULL */
	bool atomic;
	ConflictHandler *handler; /* overrides the tables'; or NULL */
	Report *results;
	MemoryContext context;
	MemoryContext mutation_context;

	/* The current mutation, as far as it has been understood */
	Jsonb *request;
	Report *result;
	Jsonb *id;
	SyncTable *table;
	Receipt receipt;
	bool has_receipt;
} Push;

typedef struct Lookup
{
	SyncTable *table;
	List *key; /* of JsonField */
	const char *item;
} Lookup;

static char *
required_text(Jsonb *mutation, const char *name)
{
	Jsonb *value = sync_jsonb_field(mutation, name);

	if (sync_jsonb_is_null(value))
		ereport(ERROR, (errbadrequest("mutation has no \"%s\"", name)));
	return sync_jsonb_text(value);
}

static MutationOp
parse_op(const char *name)
{
	for (MutationOp op = 0; sync_mutation_ops[op] != NULL; op++)
	{
		if (pg_strcasecmp(name, sync_mutation_ops[op]) == 0)
			return op;
	}
	ereport(ERROR, (errbadrequest("mutation has unknown op \"%s\"", name),
					errhint("The ops are put, update and delete.")));
}

/* A misspelled "condition" must not be passed over. */
static void
check_field_names(Jsonb *mutation)
{
	static const char *const names[] = {"id", "table", "op", "item", "condition"};
	uint32 known = 0;
	JsonbValue value;

	for (int i = 0; i < (int) lengthof(names); i++)
		known += getKeyJsonValueFromContainer(&mutation->root, names[i],
											  (int) strlen(names[i]), &value) != NULL;
	if (known != JB_ROOT_COUNT(mutation))
		ereport(ERROR, (errbadrequest("mutation has an unknown field"),
						errhint("The fields are id, table, op, item and condition.")));
}

/* Returns true, as attempt_call() would have it. */
static bool
identify(void *arg)
{
	Push *push = arg;
	Jsonb *mutation = push->request;
	Jsonb *id = sync_jsonb_field(mutation, "id");

	push->id = id;
	push->table = NULL;
	push->has_receipt = false;
	if (!sync_jsonb_is_object(mutation))
		ereport(ERROR, (errbadrequest("mutation is not a JSON object")));
	if (id != NULL && !JsonContainerIsScalar(&id->root))
		ereport(ERROR, (errbadrequest("mutation's id is not a scalar")));
	push->table = list_nth(
		push->tables, sync_table_named(push->tables, required_text(mutation, "table")));

	if (push->client != NULL && !sync_jsonb_is_null(id))
	{
		/* The receipts belong to the table's owner: a stranger may not add to them. */
		(void) sync_view_open(push->table, NULL);
		push->receipt = sync_receipt_find(push->table, push->client, id);
		push->has_receipt = true;
	}
	return true;
}

static void
keep_result(Push *push, const char *json)
{
	if (push->result->json != NULL)
		pfree(push->result->json);
	*push->result = (Report){MemoryContextStrdup(push->context, json)};
}

static void
report(Push *push, const Outcome *outcome)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "{\"id\":");
	if (push->id != NULL)
		JsonbToCString(&out, &push->id->root, 0);
	else
		appendStringInfoString(&out, "null");
	appendStringInfoChar(&out, ',');
	sync_outcome_append(&out, outcome);
	appendStringInfoChar(&out, '}');

	keep_result(push, out.data);
	push->result->shared = outcome->conflict ? push->table->shared : NULL;
	push->result->rejected = outcome->sqlstate != 0;

	if (push->has_receipt)
	{
		push->receipt.sqlstate = outcome->sqlstate;
		push->receipt.result = out.data;
		sync_receipt_store(push->table, &push->receipt);
	}
}

/*
 * The column may have been excluded since the result was stored.  We parse only if it
 * is named, for jsonb refuses some of what a json column holds.
 */
static char *
without_excluded(const SyncTable *table, char *result)
{
	ListCell *cell;

	foreach(cell, table->settings.exclude_columns)
	{
		Datum path[] = {CStringGetTextDatum("item"), CStringGetTextDatum(lfirst(cell))};
		StringInfoData name;
		Jsonb *json;

		initStringInfo(&name);
		escape_json(&name, lfirst(cell));
		if (strstr(result, name.data) == NULL)
			continue;

		json = sync_jsonb_parse(result);
		if (sync_jsonb_field(sync_jsonb_field(json, "item"), lfirst(cell)) != NULL)
			result = sync_jsonb_text(DatumGetJsonbP(DirectFunctionCall2(
				jsonb_delete_path, JsonbPGetDatum(json),
				PointerGetDatum(construct_array(path, lengthof(path), TEXTOID, -1, false,
												TYPALIGN_INT)))));
	}
	return result;
}

static void
replay(Push *push)
{
	push->receipt.result = without_excluded(push->table, push->receipt.result);
	if (push->atomic && push->receipt.sqlstate != 0)
	{
		Jsonb *result = sync_jsonb_parse(push->receipt.result);
		Outcome outcome = {push->receipt.sqlstate, required_text(result, "message")};
		Jsonb *item = sync_jsonb_field(result, "item");

		outcome.item = item != NULL ? sync_jsonb_text(item) : "null";
		sync_outcome_raise(&outcome);
	}
	keep_result(push, push->receipt.result);
}

static void
apply(Push *push)
{
	Jsonb *request = push->request;
	Mutation mutation;
	Outcome outcome;

	(void) identify(push);
	if (push->has_receipt && push->receipt.result != NULL)
	{
		replay(push);
		return;
	}

	check_field_names(request);
	mutation = (Mutation){
		.op = parse_op(required_text(request, "op")),
		.item = sync_jsonb_field(request, "item"),
		.condition = sync_jsonb_field(request, "condition"),
		.handler =
			push->handler != NULL ? *push->handler : push->table->settings.conflict,
		.client = push->client != NULL ? push->client->tag : 0,
	};
	outcome = sync_mutate(sync_view_open(push->table, NULL), &mutation);

	if (push->atomic && outcome.sqlstate != 0)
	{
		if (outcome.conflict)
			sync_count_conflict(push->table->shared, true);
		sync_outcome_raise(&outcome);
	}
	report(push, &outcome);
}

static bool
look_up(void *arg)
{
	Lookup *lookup = arg;

	lookup->item = sync_stored_item(sync_view_open(lookup->table, NULL),
									sync_jsonb_object(lookup->key));
	return true;
}

static void
report_error(Push *push, const ErrorData *error)
{
	Outcome outcome = {error->sqlerrcode, error->message};
	Lookup lookup = {push->table, NIL, "null"};
	Jsonb *item = sync_jsonb_field(push->request, "item");
	ListCell *cell;

	foreach(cell, sync_jsonb_is_object(item) ? sync_jsonb_fields(item) : NIL)
	{
		char *name = ((JsonField *) lfirst(cell))->name;
		int column = push->table != NULL ? sync_table_column(push->table, name) : -1;

		if (column >= 0 && column >= push->table->ncolumns)
			continue;
		if (column >= 0 && push->table->columns[column].is_key)
			lookup.key = lappend(lookup.key, lfirst(cell));
		else
			outcome.discarded = lappend(outcome.discarded, name);
	}

	/*
	 * The client must undo its edit, and no pull will bring a row that has not
	 * changed.  A malformed key, or a caller who may not read, finds none.
	 */
	if (lookup.key != NIL)
		(void) attempt_call(look_up, &lookup);
	outcome.item = lookup.item;
	report(push, &outcome);
}

static void
begin_step(Push *push, int step)
{
	MemoryContextReset(push->mutation_context);
	MemoryContextSwitchTo(push->mutation_context);
	push->result = &push->results[step];
	push->request = list_nth(push->mutations, step);
}

static void
apply_step(void *arg, int step)
{
	Push *push = arg;

	begin_step(push, step);
	apply(push);
	MemoryContextSwitchTo(push->context);
}

static void
reject_step(void *arg, int step, const ErrorData *error)
{
	Push *push = arg;

	/* If that is what failed, it fails again, having understood as much as before. */
	begin_step(push, step);
	(void) attempt_call(identify, push);
	report_error(push, error);
	MemoryContextSwitchTo(push->context);
}

static void
push_outbox(Push *push, List *relids)
{
	const Batch batch = {list_length(push->mutations), apply_step, reject_step, push,
						 relids};
	int64 outer_client = sync_current_client;

	push->results = palloc0(batch.count * sizeof(Report));
	push->context = CurrentMemoryContext;
	push->mutation_context =
		AllocSetContextCreate(push->context, "sync_ext mutation", ALLOCSET_DEFAULT_SIZES);

	sync_current_client = push->client != NULL ? push->client->tag : 0;
	PG_TRY();
	{
		if (!push->atomic)
			sync_batch_run(&batch);
		for (int step = 0; push->atomic && step < batch.count; step++)
			apply_step(push, step);
	}
	PG_FINALLY();
	{
		sync_current_client = outer_client;
	}
	PG_END_TRY();
}

static Datum
gather_results(const Push *push)
{
	StringInfoData out;

	sync_json_begin(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < list_length(push->mutations); i++)
	{
		const Report *result = &push->results[i];

		if (i > 0)
			appendStringInfoChar(&out, ',');
		appendStringInfoString(&out, result->json);
		if (result->shared != NULL)
			sync_count_conflict(result->shared, result->rejected);
	}
	appendStringInfoChar(&out, ']');
	return sync_json_end(&out);
}

static List *
mutations_argument(FunctionCallInfo fcinfo, int argno)
{
	Jsonb *mutations = arg_jsonb(fcinfo, argno);

	if (!sync_jsonb_is_array(mutations))
		ereport(ERROR, (errbadrequest("mutations is not a JSON array")));
	if (JB_ROOT_COUNT(mutations) > MAX_MUTATIONS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("cannot push more than %d mutations at once", MAX_MUTATIONS)));
	return sync_jsonb_elements(mutations);
}

Datum
sync_push(PG_FUNCTION_ARGS)
{
	List *relids = sync_tables_argument(fcinfo, 0);
	const char *client_id = arg_string_or_null(fcinfo, 2);
	const char *conflict = arg_string_or_null(fcinfo, 4);
	ConflictHandler handler = conflict != NULL ? sync_parse_conflict(conflict) : 0;
	Push push = {
		.mutations = mutations_argument(fcinfo, 1),
		.atomic = !PG_ARGISNULL(3) && PG_GETARG_BOOL(3),
		.handler = conflict != NULL ? &handler : NULL,
	};
	ListCell *cell;

	PreventCommandIfReadOnly("sync.push()");
	push.client = client_id != NULL ? sync_client_begin(client_id) : NULL;
	foreach(cell, relids)
		push.tables =
			lappend(push.tables, sync_table_open_with_receipts(lfirst_oid(cell)));

	push_outbox(&push, relids);
	return gather_results(&push);
}
