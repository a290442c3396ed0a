/*-------------------------------------------------------------------------
 *
 * hooks.h
 *	  The pgmq bindings' QueueHooks.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_PGMQ_HOOKS_H
#define SYNC_EXT_PGMQ_HOOKS_H

#include "queue/engine/store.h"

extern void pgmq_announce_insert(Queue *queue);
extern void pgmq_follow_group_header(Queue *queue, const Row *old, const Row *row);

#endif /* SYNC_EXT_PGMQ_HOOKS_H */
