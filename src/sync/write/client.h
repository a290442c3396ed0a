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
typedef struct ClientUpdate
{
	Oid relid;
	SyncKey key;
	const SyncRow *row;
	Bitmapset *given;     /* columns that are to take the values in that row */
	Bitmapset *defaulted; /* and their defaults */
} ClientUpdate;

/* Tags the changes that sync.push() makes for a client; 0 at other times. */
extern int64 sync_current_client;

/* NULL unless its statement is running. */
extern const ClientUpdate *sync_current_update;

/*
 * The names of the columns that an update for the current client changed unasked, as
 * a trigger does.  NULL if there are none, or no client.
 */
extern Jsonb *sync_client_side_effects(const SyncTable *table, const SyncRow *old_row,
									   const SyncRow *new_row);

#endif /* SYNC_EXT_SYNC_CLIENT_H */
