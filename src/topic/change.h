/*-------------------------------------------------------------------------
 *
 * change.h
 *	  Publishing the changes of a versioned table.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_CHANGE_H
#define SYNC_EXT_TOPIC_CHANGE_H

#include "utils/jsonb.h"

/* Raise 42P01 if there is no such topic, or 42501 if the role may not publish to it. */
extern void topic_check_publisher(const char *topic, Oid roleid);

/*
 * Publish one change, whoever the current user is.  This makes the check above,
 * but applies no queue's size limit or deduplication, and no queue can make it
 * fail or wait.  The row's key, which may have any length, becomes the group.
 */
extern void topic_publish_change(const char *topic, Oid publisher, Jsonb *body,
								 Jsonb *headers, const char *key);

/*
 * A name is not enough to go by: whoever makes a topic of that name next can let
 * anyone publish to it, and would be sent the table's rows.  So a table is linked
 * to the very topic that its owner chose, or with NULL to none; the caller checks
 * rights.  mq.drop_topic() refuses a topic that has such a link.
 */
extern void topic_set_source(const char *name, Oid relid);

/* Raise an error unless the table is linked to the topic that now has this name. */
extern void topic_check_source(const char *topic, Oid relid);

#endif /* SYNC_EXT_TOPIC_CHANGE_H */
