/*-------------------------------------------------------------------------
 *
 * sequencer.h
 *	  Keeping each key's messages in order when statements nest.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_SEQUENCER_H
#define SYNC_EXT_SYNC_SEQUENCER_H

#include "utils/jsonb.h"

#include "sync/table/table.h"

typedef struct ChangeMessage
{
	int64 version; /* that the change made */
	char *key;
	Jsonb *headers;
	Jsonb *body;
} ChangeMessage;

/* The running statement may have made a change that its triggers have yet to capture. */
extern void sync_sequencer_expect(const SyncTable *table);

/* Publish to the table's topic: now, or when the outermost such statement ends. */
extern void sync_sequencer_publish(const SyncTable *table, const ChangeMessage *message);

/* Is the statement with that command id the outermost one to write to some table? */
extern bool sync_sequencer_is_outermost(CommandId command);

/* All the triggers of the statement with that command id have fired. */
extern void sync_sequencer_end_statement(CommandId command);

#endif /* SYNC_EXT_SYNC_SEQUENCER_H */
