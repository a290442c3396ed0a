/*-------------------------------------------------------------------------
 *
 * dedup.c
 *	  Storing a message only once within the queue's dedup_window.
 *
 * A key is a row of dedup_<name>, which outlives its message.  Keys are looked
 * up with a dirty scan, so the outcome is the same at every isolation level.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "queue/engine/dedup.h"
#include "queue/engine/store.h"

typedef struct KeyedMessage
{
	text *key;
	NewMessage *message;
	const NewMessage *first; /* of its key in the batch, if that is another */
} KeyedMessage;

typedef struct KeyState
{
	TransactionId writer; /* to wait for, if valid */
	bool exists;
	bool in_window;
	Row row;
} KeyState;

text *
queue_digest(const char *string)
{
	text *bytes = cstring_to_text(string);
	Datum digest = DirectFunctionCall1(sha256_bytea, PointerGetDatum(bytes));

	pfree(bytes);
	return DatumGetTextPP(
		DirectFunctionCall2(binary_encode, digest, CStringGetTextDatum("hex")));
}

/* The text of a jsonb is canonical: spacing and the order of keys are gone. */
static text *
content_key(Jsonb *message)
{
	char *string = message == NULL
					   ? pstrdup("")
					   : JsonbToCString(NULL, &message->root, VARSIZE(message));
	text *key = queue_digest(string);

	pfree(string);
	return key;
}

static int
compare_keys(const text *a, const text *b)
{
	int length = VARSIZE_ANY_EXHDR(a);

	if (length != VARSIZE_ANY_EXHDR(b))
		return length - (int) VARSIZE_ANY_EXHDR(b);
	return memcmp(VARDATA_ANY(a), VARDATA_ANY(b), length);
}

/* By key, and then by place in the batch. */
static int
compare_keyed(const void *a, const void *b)
{
	const KeyedMessage *first = a;
	const KeyedMessage *second = b;
	int order = compare_keys(first->key, second->key);

	return order != 0 ? order : (int) (first->message - second->message);
}

static void
look_up(Queue *queue, const text *key, KeyState *state)
{
	RowScan scan;

	qscan_begin(&scan, queue_table(queue, TABLE_DEDUP), DEDUP_BY_KEY, SCAN_DIRTY);
	qscan_where_text(&scan, DEDUP_KEY, key);
	state->exists = qscan_next(&scan);
	state->writer = InvalidTransactionId;
	state->in_window = false;
	if (state->exists)
	{
		state->row = scan.row;
		state->writer =
			TransactionIdIsValid(scan.inserter) ? scan.inserter : scan.deleter;
		state->in_window = !qscan_row_in_doubt(&scan) &&
						   row_int64(&scan.row, DEDUP_SENT_AT) >
							   GetCurrentTimestamp() - queue->settings->dedup_window;
	}
	qscan_end(&scan);
}

/* If the key was sent within the window, make the message a duplicate. */
static bool
yield_to_first(NewMessage *message, const KeyState *state)
{
	if (state->in_window)
	{
		message->id = row_int64(&state->row, DEDUP_MSG_ID);
		message->duplicate = true;
	}
	return message->duplicate;
}

static bool
record_key(Queue *queue, const KeyedMessage *keyed, KeyState *state)
{
	Table *table = queue_table(queue, TABLE_DEDUP);

	row_set_pointer(&state->row, DEDUP_KEY, keyed->key);
	row_set(&state->row, DEDUP_MSG_ID, Int64GetDatum(keyed->message->id));
	row_set(&state->row, DEDUP_SENT_AT, TimestampTzGetDatum(GetCurrentTimestamp()));
	if (!state->exists)
		qtable_insert(table, &state->row, 1);
	else if (qtable_lock(table, &state->row, LockWaitBlock))
		qtable_update(table, &state->row, WRITE_LOCKED);
	else
		return false; /* just pruned */
	return true;
}

/* Make the key ours, or find that it is another's, waiting if need be. */
static void
claim_key(Queue *queue, const KeyedMessage *keyed)
{
	KeyState state;
	bool done;

	do
	{
		queue_lock(queue, QUEUE_LOCK_DEDUP, keyed->key, true);
		look_up(queue, keyed->key, &state);
		done =
			!TransactionIdIsValid(state.writer) &&
			(yield_to_first(keyed->message, &state) || record_key(queue, keyed, &state));
		queue_unlock(queue, QUEUE_LOCK_DEDUP, keyed->key);

		if (TransactionIdIsValid(state.writer))
			XactLockTableWait(state.writer, NULL, NULL, XLTW_None);
	} while (!done);
}

void
queue_deduplicate(Queue *queue, NewMessage *messages, int count)
{
	KeyedMessage *keyed = palloc0(count * sizeof(KeyedMessage));
	int nkeyed = 0;

	for (NewMessage *message = messages; message < messages + count; message++)
	{
		CHECK_FOR_INTERRUPTS();
		if (message->dedup_id != NULL)
			keyed[nkeyed++] = (KeyedMessage){message->dedup_id, message};
		else if (queue->settings->content_dedup)
			keyed[nkeyed++] = (KeyedMessage){content_key(message->message), message};
	}

	/* Keys are claimed in sorted order, so that two batches cannot deadlock. */
	qsort(keyed, nkeyed, sizeof(KeyedMessage), compare_keyed);

	/* Ids go in the batch's order, though, and known duplicates should use none. */
	for (int i = 0; i < nkeyed; i++)
	{
		KeyState state;

		if (i > 0 && compare_keys(keyed[i].key, keyed[i - 1].key) == 0)
		{
			keyed[i].first =
				keyed[i - 1].first ? keyed[i - 1].first : keyed[i - 1].message;
			keyed[i].message->duplicate = true;
			continue;
		}
		look_up(queue, keyed[i].key, &state);
		yield_to_first(keyed[i].message, &state);
	}
	for (int i = 0; i < count; i++)
	{
		if (!messages[i].duplicate)
			messages[i].id = queue_next_id(queue);
	}

	for (int i = 0; i < nkeyed; i++)
	{
		if (keyed[i].first != NULL)
			keyed[i].message->id = keyed[i].first->id;
		else if (!keyed[i].message->duplicate)
			claim_key(queue, &keyed[i]);
	}
	pfree(keyed);
}
