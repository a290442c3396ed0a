/*-------------------------------------------------------------------------
 *
 * read_grouped.h
 *	  pgmq's three ways of reading by group.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_PGMQ_READ_GROUPED_H
#define SYNC_EXT_PGMQ_READ_GROUPED_H

#include "queue/engine/claim.h"

/* These are QueueClaimers.  This one takes all it can of a group before the next. */
extern void pgmq_claim_by_group(Queue *queue, const ReadRequest *request, bool only_count,
								Claim *claim);

/* One message of each group, then a second of each, and so on. */
extern void pgmq_claim_round_robin(Queue *queue, const ReadRequest *request,
								   bool only_count, Claim *claim);

/* One message of each group, and no more. */
extern void pgmq_claim_heads(Queue *queue, const ReadRequest *request, bool only_count,
							 Claim *claim);

#endif /* SYNC_EXT_PGMQ_READ_GROUPED_H */
