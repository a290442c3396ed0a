/*-------------------------------------------------------------------------
 *
 * client.h
 *	  Which client a change is made for, and how much of it the client meant.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_CLIENT_H
#define SYNC_EXT_SYNC_CLIENT_H

#include "utils/jsonb.h"

#include "sync/table/table.h"

/* What a client has asked to have set in one row. */
typedef struct ClientWrite
{
	Oid relid;
	SyncKey key;
	int64 version; /* of the row that it found; 0 for a create */
	const SyncRow *row;
	Bitmapset *given;     /* columns that are to take the values in that row */
	Bitmapset *defaulted; /* and their defaults */
} ClientWrite;

/* Tags the changes that sync.push() makes for a client; 0 at other times. */
extern int64 sync_current_client;

/* NULL unless its statement is running. */
extern const ClientWrite *sync_current_write;

/*
 * The names of the columns that a write for the current client changed unasked, as a
 * trigger does.  NULL if there are none, or no client.  An insert has no old row.
 */
extern Jsonb *sync_client_side_effects(const SyncTable *table, const SyncRow *old_row,
									   const SyncRow *new_row);

#endif /* SYNC_EXT_SYNC_CLIENT_H */
