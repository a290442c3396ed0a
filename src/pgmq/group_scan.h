/*-------------------------------------------------------------------------
 *
 * group_scan.h
 *	  Finding the groups of a standard queue, and their messages.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_PGMQ_GROUP_SCAN_H
#define SYNC_EXT_PGMQ_GROUP_SCAN_H

#include "queue/engine/claim.h"

typedef struct GroupScan GroupScan;
typedef struct MessageGroup MessageGroup;

/* The scan reads under the active snapshot. */
extern GroupScan *pgmq_groups_begin(Claim *claim);
extern void pgmq_groups_end(GroupScan *scan);

/* Each group that may have a visible first message, once, oldest first; then NULL. */
extern MessageGroup *pgmq_next_group(GroupScan *scan);

/* The group's messages by id, hidden ones too.  Good until the next call. */
extern const Row *pgmq_next_member(GroupScan *scan, MessageGroup *group);

#endif /* SYNC_EXT_PGMQ_GROUP_SCAN_H */
