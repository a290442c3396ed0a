/*-------------------------------------------------------------------------
 *
 * settings.h
 *	  A queue's settings.
 *
 * They are kept as the arguments of the trigger on the queue's table, so that
 * they are part of its DDL and go wherever a schema-only dump goes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SETTINGS_H
#define SYNC_EXT_QUEUE_SETTINGS_H

#include "fmgr.h"
#include "utils/reltrigger.h"

/* Durations are in microseconds.  The order is that of mq.create()'s arguments. */
typedef struct QueueSettings
{
	bool fifo;
	bool strict_order;
	int64 visibility_timeout;
	int64 default_delay;
	int32 max_receives;
	NameData dead_letter_queue; /* empty for the automatic one */
	int64 retention;
	int32 max_in_flight;
	int64 dedup_window;
	bool content_dedup;
	int64 keep_results;
	int32 max_message_bytes;
	bool notify;
	bool unlogged;
} QueueSettings;

#define NUM_QUEUE_SETTINGS 14

extern const QueueSettings queue_default_settings;

/* Change the settings that are given, as SQL values, in consecutive arguments. */
extern void queue_settings_from_args(QueueSettings *settings, FunctionCallInfo fcinfo,
									 int first, bool null_ok);
extern void queue_settings_to_datums(const QueueSettings *settings, Datum *values,
									 bool *isnull);

extern void queue_settings_from_trigger(QueueSettings *settings, const Trigger *trigger);
extern char *queue_settings_to_trigger(const QueueSettings *settings);

/* The name of a setting in which the two differ, or NULL. */
extern const char *queue_settings_difference(const QueueSettings *a,
											 const QueueSettings *b);

/* The name of the queue's dead-letter queue, or NULL if it is to have none. */
extern char *queue_dead_letter_name(const char *name, const QueueSettings *settings);

#endif /* SYNC_EXT_QUEUE_SETTINGS_H */
