/*-------------------------------------------------------------------------
 *
 * read_grouped.c
 *	  pgmq's three ways of reading by group.
 *
 * In pgmq, order within a group is the reader's choice and no property of the
 * queue.  A group belongs to whoever holds its first message.  So we claim that
 * one before any other, and its row is all the lock that the group needs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "common/visibility.h"
#include "pgmq/group_scan.h"
#include "pgmq/read_grouped.h"

typedef enum Dealing
{
	DEAL_BY_GROUP,
	DEAL_ROUND_ROBIN,
	DEAL_HEADS
} Dealing;

static bool
take_head(Claim *claim, GroupScan *scan, MessageGroup *group)
{
	OfferResult result = OFFER_BURIED;
	const Row *row;

	while (result == OFFER_BURIED && (row = pgmq_next_member(scan, group)) != NULL)
		result = queue_claim_offer(claim, row);
	return result == OFFER_TAKEN;
}

/* Behind the head, pgmq passes over a hidden message. */
static bool
take_follower(Claim *claim, GroupScan *scan, MessageGroup *group)
{
	const Row *row;

	while (queue_claim_wants_more(claim) && (row = pgmq_next_member(scan, group)) != NULL)
	{
		if (queue_claim_offer(claim, row) == OFFER_TAKEN)
			return true;
	}
	return false;
}

/* Take from each of the groups in turn, until they or the request run out. */
static void
take_followers(Claim *claim, GroupScan *scan, List *groups)
{
	while (groups != NIL)
	{
		List *remaining = NIL;
		ListCell *cell;

		foreach(cell, groups)
		{
			if (take_follower(claim, scan, lfirst(cell)))
				remaining = lappend(remaining, lfirst(cell));
		}
		list_free(groups);
		groups = remaining;
	}
}

static void
deal(Claim *claim, Dealing dealing)
{
	GroupScan *scan = pgmq_groups_begin(claim);
	List *ours = NIL;
	MessageGroup *group;

	while (queue_claim_wants_more(claim) && (group = pgmq_next_group(scan)) != NULL)
	{
		if (!take_head(claim, scan, group))
			continue;
		if (dealing == DEAL_BY_GROUP)
			take_followers(claim, scan, list_make1(group));
		else if (dealing == DEAL_ROUND_ROBIN)
			ours = lappend(ours, group);
	}
	take_followers(claim, scan, ours);
	pgmq_groups_end(scan);
}

static void
claim_groups(Queue *queue, const ReadRequest *request, bool only_count, Claim *claim,
			 Dealing dealing)
{
	if (queue->settings->fifo)
	{
		if (dealing != DEAL_BY_GROUP)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("FIFO queue \"%s\" can only be read group by group",
								   queue->name),
							errhint("Use pgmq.read_grouped() or mq.read().")));
		queue_claim(queue, request, only_count, claim);
		return;
	}

	queue_claim_begin(queue, request, only_count, claim);
	visibility_push_snapshot();
	deal(claim, dealing);
	PopActiveSnapshot();
	queue_claim_end(claim);
}

void
pgmq_claim_by_group(Queue *queue, const ReadRequest *request, bool only_count,
					Claim *claim)
{
	claim_groups(queue, request, only_count, claim, DEAL_BY_GROUP);
}

void
pgmq_claim_round_robin(Queue *queue, const ReadRequest *request, bool only_count,
					   Claim *claim)
{
	claim_groups(queue, request, only_count, claim, DEAL_ROUND_ROBIN);
}

void
pgmq_claim_heads(Queue *queue, const ReadRequest *request, bool only_count, Claim *claim)
{
	claim_groups(queue, request, only_count, claim, DEAL_HEADS);
}
