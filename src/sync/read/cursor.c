/*-------------------------------------------------------------------------
 *
 * cursor.c
 *	  Where a client is, and the text in which it keeps that.
 *
 * A cursor is varints and a checksum, in base64url.  The checksum tells mangling
 * from a cursor that is merely out of date.  It is no defence against forgery, and
 * need not be: whatever a cursor says, each item passes the caller's view.
 *
 * Clients store cursors, so a later release must read this format.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/base64.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "port/pg_crc32c.h"

#include "sync/errors.h"
#include "sync/read/cursor.h"

#define CURSOR_FORMAT 1
#define MAX_CURSOR_LENGTH (1024 * 1024)
#define CHECKSUM_BYTES 4

static uint32
checksum(const void *bytes, size_t length)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, length);
	FIN_CRC32C(crc);
	return pg_hton32(crc);
}

static void
append_bookmark(StringInfo out, const Bookmark *bookmark)
{
	ListCell *cell;

	varint_append(out, bookmark->relid);
	varint_append(out, bookmark->name_hash);
	varint_append(out, bookmark->phase);
	if (bookmark->phase == PHASE_NONE)
		return;

	varint_append(out, bookmark->waiting);
	varint_append(out, bookmark->origin);
	varint_append(out, bookmark->binding);
	varint_append(out, (uint64) bookmark->epoch);
	varint_append(out, bookmark->wal.timeline);
	varint_append(out, bookmark->wal.fork);
	varint_append(out, bookmark->wal.lsn);
	varint_append(out, (uint64) bookmark->run);
	sync_position_append(out, &bookmark->witness);
	sync_horizon_append(out, &bookmark->seen);

	if (bookmark->phase == PHASE_BASE)
	{
		varint_append(out, bookmark->with_tombstones);
		varint_append(out, (uint64) bookmark->began_ms);
		varint_append(out, list_length(bookmark->last_key));
		foreach(cell, bookmark->last_key)
		{
			varint_append(out, strlen(lfirst(cell)));
			appendStringInfoString(out, lfirst(cell));
		}
	}
	else if (bookmark->phase == PHASE_DELTA)
	{
		sync_horizon_append(out, &bookmark->goal);
		sync_position_append(out, &bookmark->last_change);
	}
}

static char *
read_string(VarintReader *reader)
{
	int length = varint_read_count(reader);
	const char *start = (const char *) reader->next;

	reader->next += length;
	if (!pg_verifymbstr(start, length, true))
		reader->bad = true;
	return pnstrdup(start, length);
}

static Bookmark *
read_bookmark(VarintReader *reader)
{
	Bookmark *bookmark = palloc0(sizeof(Bookmark));
	uint64 phase;

	bookmark->relid = (Oid) varint_read(reader);
	bookmark->name_hash = (uint32) varint_read(reader);
	if ((phase = varint_read(reader)) > PHASE_IDLE)
		reader->bad = true;
	if (phase == PHASE_NONE || reader->bad)
		return bookmark;

	bookmark->phase = (BookmarkPhase) phase;
	bookmark->waiting = varint_read(reader) != 0;
	bookmark->origin = (uint32) varint_read(reader);
	bookmark->binding = varint_read(reader);
	bookmark->epoch = (int64) varint_read(reader);
	bookmark->wal.timeline = (TimeLineID) varint_read(reader);
	bookmark->wal.fork = varint_read(reader);
	bookmark->wal.lsn = varint_read(reader);
	bookmark->run = (TimestampTz) varint_read(reader);
	bookmark->witness = sync_position_read(reader);
	bookmark->seen = sync_horizon_read(reader);

	if (bookmark->phase == PHASE_BASE)
	{
		bookmark->with_tombstones = varint_read(reader) != 0;
		bookmark->began_ms = (int64) varint_read(reader);
		for (int count = varint_read_count(reader); count > 0 && !reader->bad; count--)
			bookmark->last_key = lappend(bookmark->last_key, read_string(reader));
	}
	else if (bookmark->phase == PHASE_DELTA)
	{
		bookmark->goal = sync_horizon_read(reader);
		bookmark->last_change = sync_position_read(reader);
	}
	return bookmark;
}

char *
sync_cursor_text(const SyncCursor *cursor)
{
	StringInfoData bytes;
	ListCell *cell;
	uint32 sum;
	char *text;
	int length;

	initStringInfo(&bytes);
	varint_append(&bytes, CURSOR_FORMAT);
	varint_append(&bytes, cursor->kind);
	if (cursor->kind == CURSOR_QUERY)
		varint_append(&bytes, (uint64) cursor->started_at);
	varint_append(&bytes, list_length(cursor->bookmarks));
	foreach(cell, cursor->bookmarks)
		append_bookmark(&bytes, lfirst(cell));
	sum = checksum(bytes.data, bytes.len);
	appendBinaryStringInfo(&bytes, (const char *) &sum, CHECKSUM_BYTES);

	length = pg_b64_enc_len(bytes.len);
	text = palloc0(length + 1);
	length = pg_b64_encode((const void *) bytes.data, bytes.len, text, length);
	for (int i = 0; i < length; i++)
		text[i] = (char) (text[i] == '+'   ? '-'
						  : text[i] == '/' ? '_'
						  : text[i] == '=' ? '\0'
										   : text[i]);
	return text;
}

/* A reader of what the checksum covers; bad if that does not match. */
static VarintReader
decode(const char *text, int length)
{
	int padded_length = TYPEALIGN(4, length);
	char *padded = palloc(padded_length);
	uint8 *bytes = palloc(padded_length);
	uint32 sum;

	memset(padded, '=', padded_length);
	for (int i = 0; i < length; i++)
		padded[i] = (char) (text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i]);

	length = pg_b64_decode(padded, padded_length, (void *) bytes, padded_length) -
			 CHECKSUM_BYTES;
	if (length < 0)
		return (VarintReader){bytes, bytes, true};
	sum = checksum(bytes, length);
	return (VarintReader){bytes, bytes + length,
						  memcmp(&sum, bytes + length, CHECKSUM_BYTES) != 0};
}

SyncCursor
sync_cursor_parse(const char *text, CursorKind kind)
{
	int length = (int) strlen(text);
	const char *what = kind == CURSOR_QUERY ? "token" : "cursor";
	SyncCursor cursor = {kind};
	VarintReader reader;

	if (length > MAX_CURSOR_LENGTH)
		ereport(ERROR,
				(errbadrequest("%s is longer than %d bytes", what, MAX_CURSOR_LENGTH)));

	reader = decode(text, length);
	if (varint_read(&reader) != CURSOR_FORMAT)
		reader.bad = true;
	if (!reader.bad && varint_read(&reader) != kind)
		ereport(ERROR, (errbadrequest("%s comes from another function", what),
						errhint("The nextToken of sync.query() and the cursor of "
								"sync.pull() cannot stand in for each other.")));

	if (kind == CURSOR_QUERY)
		cursor.started_at = (int64) varint_read(&reader);
	for (int count = varint_read_count(&reader); count > 0 && !reader.bad; count--)
		cursor.bookmarks = lappend(cursor.bookmarks, read_bookmark(&reader));

	if (reader.bad || reader.next != reader.end)
		ereport(
			ERROR,
			(errbadrequest("malformed %s", what),
			 errhint("Send it back exactly as it came, or send NULL to start over.")));
	return cursor;
}
