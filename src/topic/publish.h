/*-------------------------------------------------------------------------
 *
 * publish.h
 *	  Fanning messages out to the queues that subscribe to a topic.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_PUBLISH_H
#define SYNC_EXT_TOPIC_PUBLISH_H

#include "queue/engine/send.h"

typedef void (*CopyReporter)(const char *queue, int64 msg_id, void *arg);

/* Publish as the current user, and report each copy. */
extern void topic_publish(const char *name, NewMessage *messages, int count,
						  CopyReporter report, void *arg);

#endif /* SYNC_EXT_TOPIC_PUBLISH_H */
