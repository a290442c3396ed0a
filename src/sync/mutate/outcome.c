/*-------------------------------------------------------------------------
 *
 * outcome.c
 *	  Reporting what came of a mutation.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/json.h"

#include "sync/errors.h"
#include "sync/mutate/mutation.h"

void
sync_outcome_reject(Outcome *outcome, int sqlstate, const char *reason)
{
	outcome->sqlstate = sqlstate;
	outcome->message = psprintf("%s: %s", sync_error_type(sqlstate), reason);
}

void
sync_outcome_raise(const Outcome *outcome)
{
	if (outcome->sqlstate != 0)
		ereport(ERROR,
				(errcode(outcome->sqlstate), errmsg_internal("%s", outcome->message),
				 errdetail_internal("%s", outcome->item)));
}

void
sync_outcome_append(StringInfo out, const Outcome *outcome)
{
	ListCell *cell;

	appendStringInfoString(out, "\"status\":\"");
	appendStringInfoString(out, outcome->sqlstate != 0 ? "rejected"
								: outcome->conflict    ? "merged"
													   : "applied");
	appendStringInfoString(out, "\",\"item\":");
	appendStringInfoString(out, outcome->item);

	appendStringInfoString(out, ",\"discarded\":[");
	foreach(cell, outcome->discarded)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(out, ',');
		escape_json(out, lfirst(cell));
	}
	appendStringInfoChar(out, ']');

	if (outcome->sqlstate != 0)
	{
		appendStringInfo(out, ",\"errorType\":\"%s\",\"sqlstate\":",
						 sync_error_type(outcome->sqlstate));
		escape_json(out, unpack_sql_state(outcome->sqlstate));
		appendStringInfoString(out, ",\"message\":");
		escape_json(out, outcome->message);
	}
}
