/*-------------------------------------------------------------------------
 *
 * offer.c
 *	  Sending for one who must not depend on the queue's owner.
 *
 * To send in a subtransaction and catch its errors would take an xid for each
 * message, and would not catch a wait.  So we take the locks without waiting, and
 * rehearse all that can fail in a subtransaction that writes nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "common/attempt.h"
#include "queue/engine/offer.h"
#include "queue/engine/store.h"

typedef struct Offer
{
	Oid relid;
	NewMessage *message;
	List *locked; /* the OIDs of relations */
	bool is_safe;
} Offer;

static bool
try_lock(Offer *offer, Oid relid)
{
	if (!OidIsValid(relid) || !ConditionalLockRelationOid(relid, RowExclusiveLock))
		return false;
	offer->locked = lappend_oid(offer->locked, relid);
	return true;
}

static bool
try_lock_indexes(Offer *offer, Oid relid)
{
	Relation rel = RelationIdGetRelation(relid);
	List *indexes;
	ListCell *cell;

	if (rel == NULL)
		return false;
	indexes = RelationGetIndexList(rel);
	RelationClose(rel);

	foreach(cell, indexes)
	{
		if (!try_lock(offer, lfirst_oid(cell)))
			return false;
	}
	return true;
}

static bool
try_lock_parts(Offer *offer, const Queue *queue)
{
	Oid turns;

	if (!try_lock(offer, queue->info.sequence) || !try_lock_indexes(offer, queue->relid))
		return false;
	if (!queue->settings->fifo)
		return true;

	turns = get_relname_relid(qlayout_table_name(TABLE_TURNS, queue->name),
							  RelationGetNamespace(queue->rel));
	return try_lock(offer, turns) && try_lock_indexes(offer, turns);
}

/* Has the owner added nothing that could refuse a row?  Even a plain index can. */
static bool
is_as_made(const Table *table)
{
	const TableLayout *def = table->def;

	for (int i = 0; i < def->ncolumns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table->rel), i);

		if (attribute->attlen < 0 && attribute->attstorage == TYPSTORAGE_PLAIN)
			return false;
	}
	return !table->shape.may_refuse && !qtable_has_index(table, def->nindexes);
}

static bool
turns_are_sound(Queue *queue)
{
	Table *turns = queue_table(queue, TABLE_TURNS);

	return is_as_made(turns) && qtable_has_index(turns, TURN_BY_GROUP);
}

/* A handle must not straddle a subtransaction, so this has its own. */
static bool
rehearse(void *arg)
{
	Offer *offer = arg;
	Queue *queue = queue_open_relid(offer->relid, QUEUE_UNCHECKED);
	Row row;

	if (is_as_made(queue_table(queue, TABLE_MESSAGES)) &&
		(!queue->settings->fifo || turns_are_sound(queue)))
	{
		/* The sequence may have run out, or have been set back. */
		offer->message->id = queue_next_id(queue);
		offer->is_safe = !queue_find_message(queue, offer->message->id, SCAN_DIRTY, &row);
	}
	queue_close(queue);
	return true;
}

bool
queue_offer(Oid relid, NewMessage *message)
{
	Queue *queue = queue_open_relid(relid, QUEUE_MISSING_OK | QUEUE_NO_WAIT);
	Offer offer = {relid, message};
	ListCell *cell;

	if (queue == NULL)
		return false;

	if (try_lock_parts(&offer, queue))
		(void) attempt_call(rehearse, &offer);
	if (offer.is_safe)
		queue_store(queue, message, 1, queue->settings->default_delay);
	queue_close(queue);

	/* The send has taken for itself those that must be kept. */
	foreach(cell, offer.locked)
		UnlockRelationOid(lfirst_oid(cell), RowExclusiveLock);
	return offer.is_safe;
}
