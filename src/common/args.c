/*-------------------------------------------------------------------------
 *
 * args.c
 *	  Unpacking the arguments of SQL-callable functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "common/args.h"

Datum
arg_required(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (PG_ARGISNULL(n))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must not be null", name)));
	return PG_GETARG_DATUM(n);
}

char *
arg_string(FunctionCallInfo fcinfo, int n, const char *name)
{
	return TextDatumGetCString(arg_required(fcinfo, n, name));
}

int64
arg_duration(FunctionCallInfo fcinfo, int n, const char *name, double maximum)
{
	return duration_from_seconds(DatumGetFloat8(arg_required(fcinfo, n, name)), name,
								 maximum);
}

char *
arg_string_or_null(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(n));
}

text *
arg_text(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : PG_GETARG_TEXT_PP(n);
}

Jsonb *
arg_jsonb(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : PG_GETARG_JSONB_P(n);
}

int64
duration_from_seconds(double seconds, const char *name, double maximum)
{
	double years = maximum / SECONDS_OF_YEARS(1);

	/* NaN fails both comparisons. */
	if (!(seconds >= 0 && seconds <= maximum))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 years > 1
					 ? errmsg("%s must be between 0 and %.0f years", name, years)
					 : errmsg("%s must be between 0 and %.0f seconds", name, maximum)));
	return (int64) rint(seconds * USECS_PER_SEC);
}

int64
duration_from_interval(Datum interval, const char *name, double maximum)
{
	Datum seconds =
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval);

	return duration_from_seconds(DatumGetFloat8(seconds), name, maximum);
}

Datum
duration_to_interval(int64 duration)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->day = (int32) (duration / USECS_PER_DAY);
	interval->time = duration % USECS_PER_DAY;
	return IntervalPGetDatum(interval);
}
