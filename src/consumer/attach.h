/*-------------------------------------------------------------------------
 *
 * attach.h
 *	  Attaching handlers to queues, and detaching them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CONSUMER_ATTACH_H
#define SYNC_EXT_CONSUMER_ATTACH_H

#include "nodes/parsenodes.h"

#include "consumer/consumer.h"

/* The caller fills in the four settings; this does the rest. */
extern void consumer_attach(const char *queue_name, const char *handler,
							Consumer *consumer);
extern bool consumer_detach(const char *queue_name);

/* To be called after each CREATE TRIGGER, and each ALTER TABLE. */
extern void consumer_notice_trigger(const CreateTrigStmt *statement);
extern void consumer_notice_alter(const AlterTableStmt *statement);

#endif /* SYNC_EXT_CONSUMER_ATTACH_H */
