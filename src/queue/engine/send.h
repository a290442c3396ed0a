/*-------------------------------------------------------------------------
 *
 * send.h
 *	  Sending messages.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SEND_H
#define SYNC_EXT_QUEUE_SEND_H

#include "utils/jsonb.h"

#include "queue/engine/queue.h"

/* The longest group_id or dedup_id: it has to fit in an index entry. */
#define MAX_KEY_BYTES 1024

#define PGMQ_GROUP_HEADER "x-pgmq-group"

/* All of the pointers may be NULL, and none may be toasted. */
typedef struct NewMessage
{
	Jsonb *message;
	Jsonb *headers;
	text *group_id;
	text *dedup_id;
	TimestampTz visible_at; /* unless zero, in place of the end of the delay */

	/* Unless NULL, the first two as they are to be stored: see queue_compress() */
	void *stored_message;
	void *stored_headers;

	/* Results */
	int64 id;
	bool duplicate; /* nothing was stored, and id is that of the first send */
} NewMessage;

/* Refuse what no queue would take: headers that are not an object, or a bad key. */
extern void queue_check_envelope(const NewMessage *message);

/* Refuse that, and a message that is too large. */
extern void queue_check_message(const Queue *queue, const NewMessage *message);

/* Refuse a value that, with its headers if any, is over max_message_bytes. */
extern void queue_check_size(const Queue *queue, Jsonb *value, Jsonb *headers);

/* The group that pgmq's header names, or NULL. */
extern text *queue_header_group(Jsonb *headers);

/*
 * Store messages, in order, to become visible after a delay in microseconds (or
 * QUEUE_DEFAULT).  The checks above are the caller's to make.
 */
extern void queue_send(Queue *queue, NewMessage *messages, int count, int64 delay);

/* For a message that goes to several queues: do once what storing it would do in each. */
extern void queue_compress(NewMessage *message);

/* Its second half, for messages that have their ids.  The delay is a true one. */
extern void queue_store(Queue *queue, const NewMessage *messages, int count, int64 delay);

/* Store a message straight as a dead letter, from where it can be redriven. */
extern void queue_send_dead(Queue *queue, NewMessage *message, const char *error);

#endif /* SYNC_EXT_QUEUE_SEND_H */
