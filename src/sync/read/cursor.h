/*-------------------------------------------------------------------------
 *
 * cursor.h
 *	  Where a client is, and the text in which it keeps that.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CURSOR_H
#define SYNC_EXT_SYNC_CURSOR_H

#include "nodes/pg_list.h"

#include "sync/horizon.h"
#include "sync/wal.h"

typedef enum BookmarkPhase
{
	PHASE_NONE,  /* the client has nothing that we can build on */
	PHASE_BASE,  /* it is paging through the table */
	PHASE_DELTA, /* it is paging through the changes from "seen" to "goal" */
	PHASE_IDLE   /* it has all that "seen" sees */
} BookmarkPhase;

/* A client's place in one table. */
typedef struct Bookmark
{
	Oid relid;
	uint32 name_hash;
	uint32 origin;  /* see sync_origin() */
	uint64 binding; /* of the log and the caller's view */
	int64 epoch;    /* see LogState */
	BookmarkPhase phase;
	bool waiting; /* is it done, while later tables have more pages? */

	/* What must survive, for all that the client was sent to be true. */
	WalPlace wal;
	TimestampTz run;
	LogPosition witness; /* its own last change, if that was not yet committed */

	Horizon seen;

	/* In PHASE_BASE */
	bool with_tombstones;
	int64 began_ms;
	List *last_key; /* of char *; NIL before the first item */

	/* In PHASE_DELTA */
	Horizon goal;
	LogPosition last_change;
} Bookmark;

typedef enum CursorKind
{
	CURSOR_PULL = 1,
	CURSOR_QUERY
} CursorKind;

typedef struct SyncCursor
{
	CursorKind kind;
	int64 started_at; /* of CURSOR_QUERY */
	List *bookmarks;
} SyncCursor;

/* Its characters are safe in JSON and in URLs. */
extern char *sync_cursor_text(const SyncCursor *cursor);

/* Raises BadRequest. */
extern SyncCursor sync_cursor_parse(const char *text, CursorKind kind);

#endif /* SYNC_EXT_SYNC_CURSOR_H */
