/*-------------------------------------------------------------------------
 *
 * lineage.h
 *	  What happened to a row between the version that a client edited and now.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_LINEAGE_H
#define SYNC_EXT_SYNC_LINEAGE_H

#include "sync/view/view.h"

typedef struct Lineage
{
	bool all_own;          /* nobody but this client has changed the row since */
	Bitmapset *own_fields; /* changed since for this client, and for nobody else */

	/*
	 * For each of own_fields, by column: what the client has in place of a value that
	 * its mutations have changed as a side effect, or else NULL.
	 */
	Jsonb **outdated;

	/*
	 * By column, the version that it edited with its own changes since; NULL if that
	 * is not to be had.
	 */
	Jsonb **base;
} Lineage;

/* The stored row must be locked.  Version 0 is "none given", client 0 "not known". */
extern Lineage sync_lineage_trace(SyncView *view, const SyncRow *stored, int64 version,
								  int64 client);

#endif /* SYNC_EXT_SYNC_LINEAGE_H */
