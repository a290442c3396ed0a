/*-------------------------------------------------------------------------
 *
 * item.c
 *	  Rows as JSON items, and back.
 *
 * A value is written as to_json() would write it.  Pages are mostly this work, so
 * the commonest types are written straight into the buffer; the rest do go through
 * to_json().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "funcapi.h"
#include "libpq/pqformat.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

#include "common/compat.h"
#include "sync/canonical.h"
#include "sync/jsonb.h"
#include "sync/table/row.h"
#include "sync/view/item.h"

#define EACH_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))

static inline void
append(StringInfo out, const char *bytes, int length)
{
	if (unlikely(out->len + length >= out->maxlen))
		enlargeStringInfo(out, length);
	memcpy(out->data + out->len, bytes, length);
	out->len += length;
}

#define append_literal(out, literal) append(out, literal, sizeof(literal) - 1)

static inline void
append_integer(StringInfo out, int64 value)
{
	if (unlikely(out->len + MAXINT8LEN + 1 >= out->maxlen))
		enlargeStringInfo(out, MAXINT8LEN + 1);
	out->len += pg_lltoa(value, out->data + out->len);
}

static inline uint64
bytes_below(uint64 word, uint8 limit)
{
	return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

static bool
needs_escapes(const char *text, int length)
{
	uint64 found = 0;
	int i = 0;

	for (; i + (int) sizeof(uint64) <= length; i += sizeof(uint64))
	{
		uint64 word;

		memcpy(&word, text + i, sizeof(word));
		found |= bytes_below(word, ' ') | bytes_below(word ^ EACH_BYTE('"'), 1) |
				 bytes_below(word ^ EACH_BYTE('\\'), 1);
	}
	for (; i < length; i++)
		found |= (uint8) text[i] < ' ' || text[i] == '"' || text[i] == '\\';
	return found != 0;
}

static void
append_string(StringInfo out, const text *string)
{
	int length = (int) VARSIZE_ANY_EXHDR(string);

	if (needs_escapes(VARDATA_ANY(string), length))
	{
		escape_json(out, text_to_cstring(string));
		return;
	}
	append_literal(out, "\"");
	append(out, VARDATA_ANY(string), length);
	append_literal(out, "\"");
}

static void
append_quoted(StringInfo out, const char *plain)
{
	append_literal(out, "\"");
	append(out, plain, (int) strlen(plain));
	append_literal(out, "\"");
}

static void
append_uuid(StringInfo out, const pg_uuid_t *uuid)
{
	static const int group_bytes[] = {4, 2, 2, 2, 6};
	const char *next = (const char *) uuid->data;
	char buffer[UUID_LEN * 2 + lengthof(group_bytes)];
	char *end = buffer;

	for (int i = 0; i < (int) lengthof(group_bytes); next += group_bytes[i++])
	{
		end += hex_encode(next, group_bytes[i], end);
		*end++ = '-';
	}
	end[-1] = '\0';
	append_quoted(out, buffer);
}

static void
append_json(StringInfo out, Datum json)
{
	text *value = DatumGetTextPP(json);

	append(out, VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value));
}

/* Polymorphic functions learn their types from the expression that calls them. */
static void
prepare_call(const SyncTable *table, FmgrInfo *function, Oid function_oid,
			 Oid result_type, Oid first_type)
{
	MemoryContext old_context = MemoryContextSwitchTo(table->context);
	List *args = list_make1(makeNullConst(first_type, -1, InvalidOid));
	FuncExpr *call = makeFuncExpr(function_oid, result_type, args, InvalidOid, InvalidOid,
								  COERCE_EXPLICIT_CALL);

	fmgr_info(function_oid, function);
	fmgr_info_set_expr((Node *) call, function);
	MemoryContextSwitchTo(old_context);
}

/* JSON has no NaN or Infinity. */
static void
append_number(StringInfo out, const char *digits)
{
	if (isdigit((unsigned char) digits[digits[0] == '-']))
		append(out, digits, (int) strlen(digits));
	else
		append_quoted(out, digits);
}

static void
append_time(StringInfo out, Oid type, Datum value)
{
	static const int utc = 0;
	bool has_zone =
		type == TIMESTAMPTZOID && !TIMESTAMP_NOT_FINITE(DatumGetTimestampTz(value));
	char buffer[MAXDATELEN + 1];

	append_quoted(out, JsonEncodeDateTime(buffer, value, type, has_zone ? &utc : NULL));
}

/* Returns false, having written nothing, for a type that is not among the common ones. */
static inline bool
append_common(StringInfo out, Oid type, Datum value)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	switch (type)
	{
		case BOOLOID:
			if (DatumGetBool(value))
				append_literal(out, "true");
			else
				append_literal(out, "false");
			return true;
		case INT2OID:
			append_integer(out, DatumGetInt16(value));
			return true;
		case INT4OID:
			append_integer(out, DatumGetInt32(value));
			return true;
		case INT8OID:
			append_integer(out, DatumGetInt64(value));
			return true;
		case FLOAT4OID:
			float_to_shortest_decimal_buf(DatumGetFloat4(value), digits);
			append_number(out, digits);
			return true;
		case FLOAT8OID:
			double_to_shortest_decimal_buf(DatumGetFloat8(value), digits);
			append_number(out, digits);
			return true;
		case NUMERICOID:
			append_number(out, DatumGetCString(DirectFunctionCall1(numeric_out, value)));
			return true;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			append_string(out, DatumGetTextPP(value));
			return true;
		case UUIDOID:
			append_uuid(out, DatumGetUUIDP(value));
			return true;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			append_time(out, type, value);
			return true;
		case JSONBOID:
			JsonbToCString(out, &DatumGetJsonbP(value)->root, 0);
			return true;
		default:
			return false;
	}
}

/* Likewise for a flat array of them. */
static bool
append_common_array(StringInfo out, ArrayType *array)
{
	const TypeCacheEntry *type = lookup_type_cache(ARR_ELEMTYPE(array), 0);
	int start = out->len;
	Datum *elements;
	bool *isnull;
	int count;

	if (ARR_NDIM(array) > 1)
		return false;
	deconstruct_array(array, type->type_id, type->typlen, type->typbyval, type->typalign,
					  &elements, &isnull, &count);

	append_literal(out, "[");
	for (int i = 0; i < count; i++)
	{
		if (i > 0)
			append_literal(out, ",");
		if (isnull[i])
			append_literal(out, "null");
		else if (!append_common(out, type->type_id, elements[i]))
		{
			out->len = start;
			return false;
		}
	}
	append_literal(out, "]");
	return true;
}

static void
append_value(StringInfo out, SyncTable *table, SyncColumn *column, Datum value)
{
	if (append_common(out, column->base_type, value))
		return;
	if (IsTrueArrayType(column->operators) &&
		append_common_array(out, DatumGetArrayTypeP(value)))
		return;

	if (!OidIsValid(column->to_json.fn_oid))
		prepare_call(table, &column->to_json, F_TO_JSON, JSONOID, column->base_type);
	append_json(out, sync_canonical_call(&column->to_json, 1, &value));
}

static void
append_meta(StringInfo out, const SyncMeta *meta)
{
	append_literal(out, ",\"_version\":");
	append_integer(out, meta->version);
	append_literal(out, ",\"_lastChangedAt\":");
	append_integer(out, meta->changed);
	if (meta->deleted)
		append_literal(out, ",\"_deleted\":true,\"_ttl\":");
	else
		append_literal(out, ",\"_deleted\":false,\"_ttl\":");
	if (meta->ttl != 0)
		append_integer(out, meta->ttl);
	else
		append_literal(out, "null");
}

void
sync_item_append(StringInfo out, SyncTable *table, ColumnList fields, const SyncRow *row,
				 const SyncMeta *meta)
{
	append_literal(out, "{");
	for (int i = 0; i < fields.count; i++)
	{
		int index = fields.columns[i];
		SyncColumn *column = &table->columns[index];

		if (i > 0)
			append_literal(out, ",");
		append(out, column->label, column->label_length);
		if (SyncRowIsNull(row, index))
			append_literal(out, "null");
		else
			append_value(out, table, column, SyncRowValue(row, index));
	}
	if (meta != NULL)
		append_meta(out, meta);
	appendStringInfoCharMacro(out, '}');
}

ColumnList
sync_every_column(const SyncTable *table)
{
	int *columns = palloc(table->ncolumns * sizeof(int));

	for (int i = 0; i < table->ncolumns; i++)
		columns[i] = i;
	return (ColumnList){table->ncolumns, columns};
}

Jsonb *
sync_item_jsonb(SyncTable *table, ColumnList fields, const SyncRow *row,
				const SyncMeta *meta)
{
	StringInfoData out;

	initStringInfo(&out);
	sync_item_append(&out, table, fields, row, meta);
	return sync_jsonb_parse(out.data);
}

Jsonb *
sync_item_field(SyncTable *table, const SyncRow *row, int column)
{
	return sync_jsonb_field(sync_item_jsonb(table, (ColumnList){1, &column}, row, NULL),
							table->columns[column].name);
}

bool
sync_item_fields_equal(SyncTable *table, int column, const SyncRow *a, const SyncRow *b)
{
	return sync_fields_identical(table, column, a, b) ||
		   sync_jsonb_equal(sync_item_field(table, a, column),
							sync_item_field(table, b, column));
}

SyncRow
sync_item_parse(SyncTable *table, Jsonb *item)
{
	Oid row_type = get_rel_type_id(table->relid);
	TupleDesc desc = lookup_rowtype_tupdesc(row_type, -1);
	SyncRow row = {palloc0(desc->natts * sizeof(Datum)),
				   palloc(desc->natts * sizeof(bool)), table->map};
	Datum args[2];
	HeapTupleData tuple = {0};

	if (!OidIsValid(table->from_json.fn_oid))
		prepare_call(table, &table->from_json, F_JSONB_POPULATE_RECORD, row_type,
					 row_type);

	/* Over a row of nulls, not a null row: that would check absent fields' domains. */
	memset(row.isnull, true, desc->natts * sizeof(bool));
	args[0] = HeapTupleGetDatum(heap_form_tuple(desc, row.values, row.isnull));
	args[1] = JsonbPGetDatum(item);

	tuple.t_data =
		DatumGetHeapTupleHeader(sync_canonical_call(&table->from_json, 2, args));
	tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
	heap_deform_tuple(&tuple, desc, row.values, row.isnull);
	ReleaseTupleDesc(desc);
	return row;
}

void
sync_json_begin(StringInfo out)
{
	pq_begintypsend(out);
}

Datum
sync_json_end(StringInfo out)
{
	return PointerGetDatum(pq_endtypsend(out));
}
