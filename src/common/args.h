/*-------------------------------------------------------------------------
 *
 * args.h
 *	  Unpacking the arguments of SQL-callable functions.
 *
 * A bad argument raises 22023.  Durations are returned in microseconds.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_ARGS_H
#define SYNC_EXT_ARGS_H

#include "fmgr.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#define MAX_WAIT_SECONDS 60
#define SECONDS_OF_YEARS(years) ((years) *DAYS_PER_YEAR * SECS_PER_DAY)

/* These refuse null. */
extern Datum arg_required(FunctionCallInfo fcinfo, int n, const char *name);
extern char *arg_string(FunctionCallInfo fcinfo, int n, const char *name);
extern int64 arg_duration(FunctionCallInfo fcinfo, int n, const char *name,
						  double maximum);

/* These return NULL for it. */
extern char *arg_string_or_null(FunctionCallInfo fcinfo, int n);
extern text *arg_text(FunctionCallInfo fcinfo, int n);
extern Jsonb *arg_jsonb(FunctionCallInfo fcinfo, int n);

/* The maximum is in seconds.  An interval counts as it does for EXTRACT(epoch). */
extern int64 duration_from_seconds(double seconds, const char *name, double maximum);
extern int64 duration_from_interval(Datum interval, const char *name, double maximum);
extern Datum duration_to_interval(int64 duration);

#endif /* SYNC_EXT_ARGS_H */
