/*-------------------------------------------------------------------------
 *
 * send.c
 *	  Sending messages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/toast_internals.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "queue/engine/bounds.h"
#include "queue/engine/dead_letter.h"
#include "queue/engine/dedup.h"
#include "queue/engine/send.h"
#include "queue/engine/store.h"

/* No value takes more than this many times its text's length as jsonb. */
#define MAX_JSONB_GROWTH 16

/* A value that is stored in so few bytes can neither swell nor nest enough to harm. */
#define HARMLESS_SIZE 1024

/* Dead-lettering rebuilds the headers, and must not run out of stack doing so. */
#define MAX_HEADER_DEPTH 1000

static Size
stored_size(const Jsonb *value)
{
	return value == NULL ? 0 : VARSIZE(value);
}

static Size
text_size(Jsonb *value)
{
	return value == NULL ? 0 : strlen(JsonbToCString(NULL, &value->root, VARSIZE(value)));
}

/*
 * Add up the text of a value's numbers, as far as the limit.  1e131071 is stored in
 * a few bytes, and enough of them make a message that no reader could be sent.
 */
static uint64
count_digits(Jsonb *value, uint64 limit, int max_depth)
{
	JsonbIteratorToken token;
	JsonbIterator *iterator;
	JsonbValue item;
	uint64 digits = 0;
	int depth = 0;

	if (stored_size(value) <= HARMLESS_SIZE)
		return 0;

	iterator = JsonbIteratorInit(&value->root);
	while (digits <= limit &&
		   (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT)
			depth++;
		else if (token == WJB_END_ARRAY || token == WJB_END_OBJECT)
			depth--;
		else if (item.type == jbvNumeric)
		{
			char *number = DatumGetCString(
				DirectFunctionCall1(numeric_out, NumericGetDatum(item.val.numeric)));

			digits += strlen(number);
			pfree(number);
		}

		if (depth > max_depth)
			ereport(ERROR,
					(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					 errmsg("headers are nested more than %d levels deep", max_depth)));
	}
	return digits;
}

/*
 * Senders think of a message's size as that of its text, which is dear to find.
 * So a message passes if it fits as stored, and only otherwise is it spelled out.
 */
void
queue_check_size(const Queue *queue, Jsonb *value, Jsonb *headers)
{
	uint64 limit = queue->settings->max_message_bytes;
	uint64 stored = stored_size(value) + stored_size(headers);

	if (stored <= (limit + 2) * MAX_JSONB_GROWTH &&
		count_digits(value, limit, INT_MAX) +
				count_digits(headers, limit, MAX_HEADER_DEPTH) <=
			limit &&
		(stored <= limit || text_size(value) + text_size(headers) <= limit))
		return;

	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("message is too large for queue \"%s\"", queue->name),
					errdetail("The queue's max_message_bytes is %d.",
							  queue->settings->max_message_bytes),
					errhint("Store the payload elsewhere, and send a reference to it.")));
}

static void
check_key(const text *key, const char *name)
{
	if (key != NULL &&
		(VARSIZE_ANY_EXHDR(key) == 0 || VARSIZE_ANY_EXHDR(key) > MAX_KEY_BYTES))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be 1 to %d bytes long", name, MAX_KEY_BYTES)));
}

void
queue_check_envelope(const NewMessage *message)
{
	check_key(message->group_id, "group_id");
	check_key(message->dedup_id, "dedup_id");
	if (message->headers != NULL && !JB_ROOT_IS_OBJECT(message->headers))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("headers must be a JSON object")));
}

void
queue_check_message(const Queue *queue, const NewMessage *message)
{
	queue_check_envelope(message);
	queue_check_size(queue, message->message, message->headers);
}

text *
queue_header_group(Jsonb *headers)
{
	Datum path = CStringGetTextDatum(PGMQ_GROUP_HEADER);
	bool isnull;
	Datum group = jsonb_get_element(headers, &path, 1, &isnull, true);

	return isnull ? NULL : DatumGetTextPP(group);
}

/* Returns NULL if the value is small, or does not compress. */
static void *
compress(Jsonb *value)
{
	if (stored_size(value) <= TOAST_TUPLE_THRESHOLD)
		return NULL;
	return DatumGetPointer(
		toast_compress_datum(JsonbPGetDatum(value), FAST_COMPRESSION_METHOD));
}

void
queue_compress(NewMessage *message)
{
	message->stored_message = compress(message->message);
	message->stored_headers = compress(message->headers);
}

/*
 * The compressed form, unless the queue's owner has chosen to store the column
 * otherwise.
 */
static const void *
form_to_store(Queue *queue, int column, const Jsonb *value, const void *compressed)
{
	Form_pg_attribute attribute;

	if (compressed == NULL)
		return value;
	attribute =
		TupleDescAttr(RelationGetDescr(queue_table(queue, TABLE_MESSAGES)->rel), column);
	return attribute->attstorage == TYPSTORAGE_EXTENDED &&
				   attribute->attcompression == FAST_COMPRESSION_METHOD
			   ? compressed
			   : value;
}

static void
build_row(Queue *queue, const NewMessage *message, Row *row)
{
	text *group = message->group_id;

	if (group == NULL && message->headers != NULL && queue->info.is_pgmq)
		group = queue_header_group(message->headers);

	row_set(row, MSG_ID, Int64GetDatum(message->id));
	row_set_pointer(
		row, MSG_MESSAGE,
		form_to_store(queue, MSG_MESSAGE, message->message, message->stored_message));
	row_set_pointer(
		row, MSG_HEADERS,
		form_to_store(queue, MSG_HEADERS, message->headers, message->stored_headers));
	row_set_pointer(row, MSG_GROUP, group);
	if (message->visible_at != 0)
		row_set(row, MSG_VT, TimestampTzGetDatum(message->visible_at));
}

void
queue_send_dead(Queue *queue, NewMessage *message, const char *error)
{
	TimestampTz now = GetCurrentTimestamp();
	Row row;

	message->id = queue_next_id(queue);
	queue_init_message(&row, now, now);
	build_row(queue, message, &row);
	row_set(&row, MSG_ERROR, CStringGetTextDatum(error));
	queue_add_dead_letter(queue, &row, DOOM_NACKED);
}

void
queue_store(Queue *queue, const NewMessage *messages, int count, int64 delay)
{
	TimestampTz now = GetCurrentTimestamp();
	Row *rows = palloc(count * sizeof(Row));
	int nrows = 0;

	for (int i = 0; i < count; i++)
	{
		if (messages[i].duplicate)
			continue;
		queue_init_message(&rows[nrows], now, now + delay);
		build_row(queue, &messages[i], &rows[nrows++]);
	}

	if (nrows > 0)
		queue_add_messages(queue, rows, nrows);
	pfree(rows);
}

void
queue_send(Queue *queue, NewMessage *messages, int count, int64 delay)
{
	bool deduplicate = queue->settings->content_dedup;

	if (delay == QUEUE_DEFAULT)
		delay = queue->settings->default_delay;
	else if (delay > 0 && queue->settings->fifo)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("FIFO queue \"%s\" does not take a delay for one message",
							   queue->name),
						errhint("Set the queue's default_delay instead.")));

	for (int i = 0; i < count; i++)
	{
		check_key(messages[i].group_id, "group_id");
		check_key(messages[i].dedup_id, "dedup_id");
		deduplicate |= messages[i].dedup_id != NULL;
		messages[i].duplicate = false;
	}

	if (deduplicate && queue->settings->dedup_window > 0)
		queue_deduplicate(queue, messages, count);
	else
	{
		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			messages[i].id = queue_next_id(queue);
		}
	}
	queue_store(queue, messages, count, delay);
}
