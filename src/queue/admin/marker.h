/*-------------------------------------------------------------------------
 *
 * marker.h
 *	  Empty tables that record something about queues.
 *
 * A topic and a consumer are each such a table, with constraint triggers that never
 * fire.  A trigger joins the table to another, and its arguments are settings.  So
 * owners, grants, dumps and drops all need no code of ours.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_MARKER_H
#define SYNC_EXT_QUEUE_MARKER_H

/* Make the table in the queues' schema, and return its OID. */
extern Oid queue_marker_create(const char *name, const char *constraint, Oid owner);

/* The function is in schema sync_ext, and the arguments are SQL. */
extern void queue_marker_link(Oid marker, const char *trigger, Oid relid,
							  const char *function, const char *arguments);

#endif /* SYNC_EXT_QUEUE_MARKER_H */
