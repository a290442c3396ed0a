/*-------------------------------------------------------------------------
 *
 * claim.h
 *	  Taking messages from a queue, without waiting.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_CLAIM_H
#define SYNC_EXT_QUEUE_CLAIM_H

#include "queue/engine/queue.h"
#include "queue/table/lane.h"

/* Names one delivery of a message. */
typedef struct Receipt
{
	int64 id;
	int64 lease;
} Receipt;

/* A delivered message.  The values may be toasted, and NULL stands for null. */
typedef struct Delivery
{
	Receipt receipt; /* the lease is zero if the message was popped */
	int32 read_ct;
	TimestampTz enqueued_at;
	TimestampTz last_read_at; /* zero if never */
	TimestampTz vt;
	struct varlena *message;
	struct varlena *headers;
	struct varlena *group_id;
} Delivery;

typedef struct ReadRequest
{
	int qty;
	int64 vt; /* in microseconds, or QUEUE_DEFAULT */
	bool pop; /* remove the messages instead of hiding them */

	/* Above READ COMMITTED, wait for what time alone may bring; do not refuse. */
	bool wait_at_any_isolation;

	/*
	 * The caller will sleep, in this transaction, if it gets nothing.  Any write would
	 * sleep with it, unseen and with its locks; see queue_claim_may_tidy().
	 */
	bool will_wait;

	/* If set, only the rows that it accepts are taken. */
	bool (*filter)(const Row *row, void *arg);
	void *filter_arg;
} ReadRequest;

/* One attempt to fill a request. */
typedef struct Claim
{
	Queue *queue;
	const ReadRequest *request;
	bool only_count; /* change nothing */
	TimestampTz now;
	TimestampTz vt;
	int64 lease;
	int wanted;
	int most; /* that the cap could ever let it have */
	bool may_stake;

	/* Results */
	int count;
	List *deliveries;
	TimestampTz next_due; /* if short: when time alone may next bring more */
	bool untidy; /* it was given up, for it had to write before it could take anything */
} Claim;

/* Fill in a claim.  With only_count, it tells how many there are to be had. */
extern void queue_claim(Queue *queue, const ReadRequest *request, bool only_count,
						Claim *claim);

/*
 * For those who choose the rows themselves: begin, which waits its turn for the
 * cap; offer rows while queue_claim_wants_more(); and end.
 */
typedef enum OfferResult
{
	OFFER_TAKEN,
	OFFER_BURIED, /* it was expired or out of receives, and has been moved */
	OFFER_PASSED  /* it is hidden, unwanted, or in another transaction's hands */
} OfferResult;

extern void queue_claim_begin(Queue *queue, const ReadRequest *request, bool only_count,
							  Claim *claim);
extern OfferResult queue_claim_offer(Claim *claim, const Row *row);
extern void queue_claim_end(Claim *claim);

/* May the claim make a write that delivers nothing?  If not, this gives it up. */
extern bool queue_claim_may_tidy(Claim *claim);

/* The lane's next row that nobody else is writing, or NULL. */
extern const Row *queue_next_candidate(LaneScan *lane);

/* Offer the fresh lane's row; or stake out a batch, and leave the row to come again. */
extern void queue_claim_offer_fresh(Claim *claim, LaneScan *lane, bool none_due);

static inline bool
queue_claim_wants_more(const Claim *claim)
{
	return claim->count < claim->wanted;
}

static inline void
queue_claim_expect(Claim *claim, TimestampTz due)
{
	if (due > claim->now)
		claim->next_due = Min(claim->next_due, due);
}

/* Copy a row out as a Delivery. */
extern Delivery *queue_row_to_delivery(const Row *row);

/* The columns of mq.message. */
#define DELIVERY_COLUMNS 8

extern void queue_delivery_to_datums(const Delivery *delivery, Datum *values,
									 bool *isnull);

extern Receipt queue_parse_receipt(const text *receipt);

#endif /* SYNC_EXT_QUEUE_CLAIM_H */
