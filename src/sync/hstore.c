/*-------------------------------------------------------------------------
 *
 * hstore.c
 *	  Reading an hstore back from the JSON that it goes out as.
 *
 * The type has a cast to json, but none from it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "sync/hstore.h"
#include "sync/jsonb.h"

static void
append_string(StringInfo out, const char *string)
{
	appendStringInfoChar(out, '"');
	for (const char *c = string; *c != '\0'; c++)
	{
		if (*c == '"' || *c == '\\')
			appendStringInfoChar(out, '\\');
		appendStringInfoChar(out, *c);
	}
	appendStringInfoChar(out, '"');
}

static bool
is_hstore(Oid type)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(type, &input, &parameter);
	return strcmp(get_func_name(input), "hstore_in") == 0;
}

Jsonb *
sync_hstore_input(Oid type, Jsonb *value)
{
	StringInfoData out;
	ListCell *cell;

	if (!sync_jsonb_is_object(value) || !is_hstore(type))
		return value;

	initStringInfo(&out);
	foreach(cell, sync_jsonb_fields(value))
	{
		const JsonField *pair = lfirst(cell);

		append_string(&out, pair->name);
		appendStringInfoString(&out, "=>");
		if (sync_jsonb_is_null(pair->value))
			appendStringInfoString(&out, "NULL");
		else
			append_string(&out, sync_jsonb_text(pair->value));
		appendStringInfoChar(&out, ',');
	}
	return sync_jsonb_string(out.data);
}
