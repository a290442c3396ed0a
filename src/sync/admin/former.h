/*-------------------------------------------------------------------------
 *
 * former.h
 *	  What this transaction's DDL has changed or dropped.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_FORMER_H
#define SYNC_EXT_SYNC_FORMER_H

#include "sync/table/triggers.h"

extern List *sync_former_triggers_of(Oid relid);
extern VersioningTrigger *sync_former_trigger(Oid trigger); /* NULL if not ours */
extern bool sync_formerly_owned_by(Oid relid, Oid owner);
extern Oid sync_former_parent(Oid relid); /* or InvalidOid */

#endif /* SYNC_EXT_SYNC_FORMER_H */
