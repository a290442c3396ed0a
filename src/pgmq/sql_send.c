/*-------------------------------------------------------------------------
 *
 * sql_send.c
 *	  pgmq's functions that send, to a queue or by a routing key.
 *
 * Each has overloads with or without headers, and with a delay in seconds or a
 * time.  One C function serves them all, and tells its arguments by their types.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "pgmq/catalog.h"
#include "queue/engine/send.h"
#include "queue/sql/args.h"

PG_FUNCTION_INFO_V1(pgmq_send);
PG_FUNCTION_INFO_V1(pgmq_send_batch);
PG_FUNCTION_INFO_V1(pgmq_send_topic);
PG_FUNCTION_INFO_V1(pgmq_send_batch_topic);
PG_FUNCTION_INFO_V1(pgmq_validate_routing_key);
PG_FUNCTION_INFO_V1(pgmq_validate_topic_pattern);

#define HEADERS_ARG 2
#define MAX_ROUTING_KEY 255
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

typedef struct Batch
{
	NewMessage *messages;
	int count;
	int64 delay;            /* as for queue_send() */
	TimestampTz visible_at; /* zero unless a time was given, and is yet to come */
} Batch;

static bool
has_headers(FunctionCallInfo fcinfo)
{
	Oid type = PG_NARGS() > HEADERS_ARG ? get_fn_expr_argtype(fcinfo->flinfo, HEADERS_ARG)
										: InvalidOid;

	return (type == JSONBOID || type == JSONBARRAYOID) && !PG_ARGISNULL(HEADERS_ARG);
}

/* The delay, if there is one, comes last.  A time that has passed means now. */
static void
unpack_delay(FunctionCallInfo fcinfo, Batch *batch)
{
	int n = PG_NARGS() - 1;
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, n);

	batch->delay = QUEUE_DEFAULT;
	batch->visible_at = 0;
	if (type == INT4OID)
	{
		int32 seconds = DatumGetInt32(arg_required(fcinfo, n, "delay"));

		batch->delay = Max(seconds, 0) * USECS_PER_SEC;
	}
	else if (type == TIMESTAMPTZOID)
	{
		TimestampTz time = DatumGetTimestampTz(arg_required(fcinfo, n, "delay"));

		/* The time overrides the delay, but a FIFO queue must see that there is one. */
		batch->visible_at = time > GetCurrentTimestamp() ? time : 0;
		batch->delay = batch->visible_at != 0 ? 1 : 0;
	}
}

static Batch
unpack_one(FunctionCallInfo fcinfo)
{
	Batch batch = {palloc0(sizeof(NewMessage)), 1};

	batch.messages->message = arg_jsonb(fcinfo, 1);
	if (has_headers(fcinfo))
		batch.messages->headers = arg_jsonb(fcinfo, HEADERS_ARG);
	unpack_delay(fcinfo, &batch);
	return batch;
}

static Batch
unpack_many(FunctionCallInfo fcinfo)
{
	ArgArray bodies = qarg_array(fcinfo, 1, "msgs");
	ArgArray headers =
		has_headers(fcinfo) ? qarg_array(fcinfo, HEADERS_ARG, "headers") : (ArgArray){-1};
	Batch batch = {.count = bodies.count};

	if (bodies.count <= 0)
		ereport(ERROR, (errcode(ERRCODE_RAISE_EXCEPTION),
						errmsg("a batch cannot be NULL or empty")));
	if (headers.count >= 0 && headers.count != bodies.count)
		ereport(ERROR, (errcode(ERRCODE_RAISE_EXCEPTION),
						errmsg("headers must have one element for each message"),
						errdetail("It has %d, and the batch has %d.", headers.count,
								  bodies.count)));

	batch.messages = palloc(batch.count * sizeof(NewMessage));
	for (int i = 0; i < batch.count; i++)
		batch.messages[i] =
			(NewMessage){qarg_element(bodies, i), qarg_element(headers, i)};
	unpack_delay(fcinfo, &batch);
	return batch;
}

/* As in pgmq, a body may be null and headers may be any JSON. */
static void
send_to(const char *name, Batch *batch)
{
	Queue *queue = queue_open(name, QUEUE_SEND);

	for (NewMessage *message = batch->messages; message < batch->messages + batch->count;
		 message++)
	{
		queue_check_size(queue, message->message, message->headers);
		message->visible_at = batch->visible_at;

		/* In pgmq's own schema, the engine sees to this. */
		message->group_id = queue->info.is_pgmq || message->headers == NULL
								? NULL
								: queue_header_group(message->headers);
	}
	queue_send(queue, batch->messages, batch->count, batch->delay);
	queue_close(queue);
}

/* A function that is declared to return a set may return one value the plain way. */
Datum
pgmq_send(PG_FUNCTION_ARGS)
{
	Batch batch = unpack_one(fcinfo);

	send_to(arg_string(fcinfo, 0, "queue_name"), &batch);
	PG_RETURN_INT64(batch.messages->id);
}

Datum
pgmq_send_batch(PG_FUNCTION_ARGS)
{
	Batch batch = unpack_many(fcinfo);

	send_to(arg_string(fcinfo, 0, "queue_name"), &batch);
	qresult_begin(fcinfo);
	for (int i = 0; i < batch.count; i++)
		qresult_id(fcinfo, batch.messages[i].id);
	PG_RETURN_VOID();
}

/* What is wrong with a routing key or a pattern, or NULL. */
static const char *
find_fault(const char *key, bool is_pattern)
{
	static const struct
	{
		const char *sequence;
		const char *fault;
	} forbidden[] = {
		{"..", "cannot contain consecutive dots"},
		{"**", "cannot contain consecutive stars"},
		{"##", "cannot contain consecutive hashes"},
		{"*#", "cannot contain adjacent wildcards"},
		{"#*", "cannot contain adjacent wildcards"},
	};
	size_t length = strlen(key);

	if (length == 0)
		return "cannot be NULL or empty";
	if (length > MAX_ROUTING_KEY)
		return "cannot exceed " CppAsString2(MAX_ROUTING_KEY) " characters";
	if (strspn(key, is_pattern ? KEY_CHARACTERS "*#" : KEY_CHARACTERS) < length)
		return "has invalid characters";
	if (key[0] == '.')
		return "cannot start with a dot";
	if (key[length - 1] == '.')
		return "cannot end with a dot";
	for (size_t i = 0; i < lengthof(forbidden); i++)
	{
		if (strstr(key, forbidden[i].sequence) != NULL)
			return forbidden[i].fault;
	}
	return NULL;
}

static void
check_first_arg(FunctionCallInfo fcinfo, bool is_pattern)
{
	const char *key = PG_ARGISNULL(0) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(0));
	const char *fault = find_fault(key, is_pattern);

	if (fault != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_RAISE_EXCEPTION),
				 errmsg("%s %s", is_pattern ? "topic pattern" : "routing key", fault),
				 errhint("Join words of letters, digits, \"_\" and \"-\" with dots%s.",
						 is_pattern ? "; \"*\" stands for one word and \"#\" for many"
									: "")));
}

Datum
pgmq_validate_routing_key(PG_FUNCTION_ARGS)
{
	check_first_arg(fcinfo, false);
	PG_RETURN_BOOL(true);
}

Datum
pgmq_validate_topic_pattern(PG_FUNCTION_ARGS)
{
	check_first_arg(fcinfo, true);
	PG_RETURN_BOOL(true);
}

/* The names of the queues that the first argument leads to. */
static List *
route(FunctionCallInfo fcinfo)
{
	static CatalogQuery bound = {"SELECT DISTINCT queue_name FROM pgmq.topic_bindings "
								 "WHERE $1 ~ compiled_regex ORDER BY queue_name",
								 {TEXTOID}};

	check_first_arg(fcinfo, false);
	return pgmq_query(&bound, PG_GETARG_DATUM(0), (Datum) 0);
}

Datum
pgmq_send_topic(PG_FUNCTION_ARGS)
{
	List *names = route(fcinfo);
	Batch batch = unpack_one(fcinfo);
	ListCell *cell;

	if (PG_ARGISNULL(1))
		ereport(ERROR, (errcode(ERRCODE_RAISE_EXCEPTION),
						errmsg("a message to a topic cannot be NULL")));
	if (batch.delay != QUEUE_DEFAULT && PG_GETARG_INT32(PG_NARGS() - 1) < 0)
		ereport(ERROR, (errcode(ERRCODE_RAISE_EXCEPTION),
						errmsg("the delay of a message to a topic cannot be negative")));

	foreach(cell, names)
		send_to(lfirst(cell), &batch);
	PG_RETURN_INT32(list_length(names));
}

Datum
pgmq_send_batch_topic(PG_FUNCTION_ARGS)
{
	List *names = route(fcinfo);
	Batch batch = unpack_many(fcinfo);
	ListCell *cell;

	qresult_begin(fcinfo);
	foreach(cell, names)
	{
		Datum values[2] = {CStringGetTextDatum(lfirst(cell))};
		bool isnull[2] = {false, false};

		send_to(lfirst(cell), &batch);
		for (int i = 0; i < batch.count; i++)
		{
			values[1] = Int64GetDatum(batch.messages[i].id);
			qresult_row(fcinfo, values, isnull, lengthof(values));
		}
	}
	PG_RETURN_VOID();
}
