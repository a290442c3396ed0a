/*-------------------------------------------------------------------------
 *
 * invalidation.h
 *	  Hearing of changes to relations.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_INVALIDATION_H
#define SYNC_EXT_INVALIDATION_H

/* The OID is invalid if any relation may have changed. */
typedef void (*RelationChanged)(Datum arg, Oid relid);

/* As CacheRegisterRelcacheCallback(), which has only ten places for all libraries. */
extern void invalidation_subscribe(RelationChanged callback, Datum arg);

#endif /* SYNC_EXT_INVALIDATION_H */
