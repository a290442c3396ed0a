/*-------------------------------------------------------------------------
 *
 * router.h
 *	  Finding the subscriptions that want a message.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_TOPIC_ROUTER_H
#define SYNC_EXT_TOPIC_ROUTER_H

#include "nodes/bitmapset.h"

#include "queue/engine/send.h"
#include "topic/topic.h"

/* Their positions in topic->subscriptions. */
extern Bitmapset *topic_route(const Topic *topic, const NewMessage *message);

#endif /* SYNC_EXT_TOPIC_ROUTER_H */
