/*-------------------------------------------------------------------------
 *
 * origin.c
 *	  Where a dead letter came from.
 *
 * Readers are shown a dead letter's origin in its headers, but what we go by is two
 * columns, which mq.send() cannot set.  If it dies again, these tell of the last
 * queue, and one more header keeps the first origin.  No more is kept, or a message
 * that goes round a circle of queues would grow for ever.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "common/compat.h"
#include "queue/engine/origin.h"
#include "queue/engine/store.h"

typedef enum OriginHeader
{
	ORIGIN_QUEUE,
	ORIGIN_ID,
	ORIGIN_RECEIVES,
	ORIGIN_ERROR,
	ORIGIN_FIRST,
	NUM_ORIGIN_HEADERS
} OriginHeader;

static const char *const header_names[NUM_ORIGIN_HEADERS] = {
	"x-source-queue", "x-source-id", "x-receives", "x-error", "x-first-origin"};

/* Through pgmq, headers may be any JSON.  Beside an origin, this header holds them. */
#define WRAPPER "x-headers"

static JsonbValue
json_string(const char *string, int length)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = length, .val = unconstify(char *, string)}};
}

static JsonbValue
json_number(int64 number)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(number)};
}

static Jsonb *
headers_of(const Row *row)
{
	return row->isnull[MSG_HEADERS] ? NULL : DatumGetJsonbP(row->values[MSG_HEADERS]);
}

/* Its type is jbvNull if there is none. */
static JsonbValue
find_header(Jsonb *headers, OriginHeader header)
{
	const char *name = header_names[header];
	JsonbValue value = {.type = jbvNull};

	if (headers != NULL && JB_ROOT_IS_OBJECT(headers))
		getKeyJsonValueFromContainer(&headers->root, name, (int) strlen(name), &value);
	return value;
}

/* Of a value for each header, leave out the nulls. */
static Jsonb *
make_object(JsonbValue *values)
{
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < NUM_ORIGIN_HEADERS; i++)
	{
		JsonbValue key = json_string(header_names[i], (int) strlen(header_names[i]));

		if (values[i].type == jbvNull)
			continue;
		pushJsonbValue(&state, WJB_KEY, &key);
		pushJsonbValue(&state, WJB_VALUE, &values[i]);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static Jsonb *
wrap(Jsonb *headers)
{
	JsonbParseState *state = NULL;
	JsonbValue key = json_string(WRAPPER, strlen(WRAPPER));
	JsonbValue value;

	if (JB_ROOT_IS_OBJECT(headers))
		return headers;
	JsonbToJsonbValue(headers, &value);
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&state, WJB_KEY, &key);
	pushJsonbValue(&state, WJB_VALUE, &value);
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static Jsonb *
unwrap(Jsonb *headers)
{
	JsonbValue value;

	if (JB_ROOT_IS_OBJECT(headers) && JB_ROOT_COUNT(headers) == 1 &&
		getKeyJsonValueFromContainer(&headers->root, WRAPPER, strlen(WRAPPER), &value))
		return JsonbValueToJsonb(&value);
	return headers;
}

/* The row's headers, with those of an origin in place of any that it has. */
static Jsonb *
replace_origin(const Row *row, Jsonb *origin)
{
	Jsonb *headers = headers_of(row);

	for (int i = 0; i < NUM_ORIGIN_HEADERS; i++)
	{
		if (find_header(headers, i).type != jbvNull)
			headers =
				DatumGetJsonbP(DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(headers),
												   CStringGetTextDatum(header_names[i])));
	}
	if (headers == NULL || (JB_ROOT_IS_OBJECT(headers) && JB_ROOT_COUNT(headers) == 0))
		return origin;
	if (origin == NULL)
		return unwrap(headers);
	return DatumGetJsonbP(DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(wrap(headers)),
											  JsonbPGetDatum(origin)));
}

/* Only a dead letter has one, whatever a sender has put in the headers. */
static JsonbValue
first_origin(const Row *row)
{
	JsonbValue values[NUM_ORIGIN_HEADERS];
	JsonbValue first = {.type = jbvNull};
	Jsonb *headers;

	if (row->isnull[MSG_SOURCE_QUEUE])
		return first;

	headers = headers_of(row);
	for (int i = 0; i < NUM_ORIGIN_HEADERS; i++)
		values[i] = find_header(headers, i);
	if (values[ORIGIN_FIRST].type != jbvNull)
		return values[ORIGIN_FIRST];

	JsonbToJsonbValue(make_object(values), &first);
	return first;
}

Jsonb *
queue_headers_with_origin(const Queue *queue, const Row *row, const text *error)
{
	JsonbValue values[NUM_ORIGIN_HEADERS] = {
		[ORIGIN_QUEUE] = json_string(queue->name, (int) strlen(queue->name)),
		[ORIGIN_ID] = json_number(row_int64(row, MSG_ID)),
		[ORIGIN_RECEIVES] = json_number(row_int32(row, MSG_READ_CT)),
		[ORIGIN_ERROR] = json_string(VARDATA_ANY(error), VARSIZE_ANY_EXHDR(error)),
		[ORIGIN_FIRST] = first_origin(row),
	};

	return replace_origin(row, make_object(values));
}

void
queue_restore_origin(const Row *letter, Row *row)
{
	JsonbValue first = find_header(headers_of(letter), ORIGIN_FIRST);
	Jsonb *origin = JsonbValueToJsonb(&first);
	JsonbValue name = find_header(origin, ORIGIN_QUEUE);
	JsonbValue id = find_header(origin, ORIGIN_ID);
	text *source =
		name.type == jbvString && id.type == jbvNumeric
			? cstring_to_text_with_len(name.val.string.val, name.val.string.len)
			: NULL;

	/* At the end of a circle it is home again. */
	if (source == NULL || same_text(source, row_text(letter, MSG_SOURCE_QUEUE)))
		origin = NULL;
	else
	{
		row_set_pointer(row, MSG_SOURCE_QUEUE, source);
		row_set(row, MSG_SOURCE_ID,
				DirectFunctionCall1(numeric_int8, NumericGetDatum(id.val.numeric)));
	}
	row_set_pointer(row, MSG_HEADERS, replace_origin(letter, origin));
}
