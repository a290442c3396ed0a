/*-------------------------------------------------------------------------
 *
 * hstore.h
 *	  Reading an hstore back from the JSON that it goes out as.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_HSTORE_H
#define SYNC_EXT_SYNC_HSTORE_H

#include "utils/jsonb.h"

/* An object that is meant for an hstore, as a string in its syntax; else the value. */
extern Jsonb *sync_hstore_input(Oid type, Jsonb *value);

#endif /* SYNC_EXT_SYNC_HSTORE_H */
