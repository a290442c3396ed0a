/*-------------------------------------------------------------------------
 *
 * sql_messages.h
 *	  What pgmq's functions share with ours.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SQL_MESSAGES_H
#define SYNC_EXT_QUEUE_SQL_MESSAGES_H

#include "queue/sql/args.h"

/*
 * Remove or archive the messages with those sorted ids, and return the set of
 * those found.
 */
extern Datum queue_return_deleted(FunctionCallInfo fcinfo, const char *name, ArgArray ids,
								  bool archive);

#endif /* SYNC_EXT_QUEUE_SQL_MESSAGES_H */
