/*-------------------------------------------------------------------------
 *
 * filter.c
 *	  AppSync's filter grammar.
 *
 * As in DynamoDB, the logic has two values: a comparison with a null column is
 * false, so "ne", "notContains" and "not" are true of it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "sync/canonical.h"
#include "sync/errors.h"
#include "sync/hstore.h"
#include "sync/jsonb.h"
#include "sync/view/expr.h"
#include "sync/view/filter.h"
#include "sync/view/item.h"

#define MAX_FILTER_BYTES (256 * 1024)
#define MAX_FILTER_DEPTH 32
#define MAX_FILTER_TESTS 1000

typedef struct Compiler
{
	SyncTable *table;
	SyncFilter *result;
	int ntests;
} Compiler;

/* One test, such as {"title": {"eq": "a"}}. */
typedef struct Test
{
	SyncTable *table;
	SyncFilter *filter;
	int index;
	const SyncColumn *column;
	const char *operator_name;
	Jsonb *operand;
} Test;

static void
refuse_test(const Test *test, const char *detail)
{
	ereport(ERROR, (errbadrequest("invalid filter \"%s\" on field \"%s\"",
								  test->operator_name, test->column->name),
					errdetail_internal("%s", detail)));
}

/* A scalar is read without the column's modifier, which could round or refuse it. */
static Datum
convert(const Test *test, Oid type, Jsonb *value)
{
	SyncRow row;

	if (type == JSONBOID)
		return JsonbPGetDatum(value);
	if (JsonContainerIsScalar(&value->root) || type != test->column->base_type)
		return sync_canonical_input(type, sync_jsonb_text(value));

	if (TypeCategory(type) == TYPCATEGORY_STRING)
		refuse_test(test, "The value must be a scalar.");
	row = sync_item_parse(test->table, sync_jsonb_object(sync_jsonb_add_field(
										   NIL, test->column->name, value)));
	return SyncRowValue(&row, test->index);
}

/* Does the type's input function read the clock for this text? */
static bool
names_a_moving_time(Oid type, Jsonb *value)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	TYPCATEGORY category =
		TypeCategory(type_is_array(type) ? get_element_type(type) : type);
	const char *text;

	if (category != TYPCATEGORY_DATETIME && category != TYPCATEGORY_RANGE)
		return false;
	text = sync_jsonb_text(value);
	text = asc_tolower(text, strlen(text));
	for (int i = 0; i < (int) lengthof(words); i++)
	{
		if (strstr(text, words[i]) != NULL)
			return true;
	}
	return false;
}

static Datum
value_of(const Test *test, Oid type, Jsonb *value)
{
	MemoryContext context = CurrentMemoryContext;
	volatile Datum datum = 0;

	if (sync_jsonb_is_null(value))
		refuse_test(test, "Only \"eq\" and \"ne\" take null.");

	PG_TRY();
	{
		datum = convert(test, type, sync_hstore_input(type, value));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		refuse_test(test, psprintf("The value does not fit: %s.",
								   sync_error_take(context)->message));
	}
	PG_END_TRY();

	test->filter->moves |= names_a_moving_time(type, value);
	return datum;
}

static Datum
comparable_value(const Test *test, Jsonb *value)
{
	if (!OidIsValid(test->column->operators->cmp_proc_finfo.fn_oid))
		refuse_test(test, psprintf("Values of type %s cannot be compared.",
								   format_type_be(test->column->type)));
	return value_of(test, test->column->base_type, value);
}

static Expr *
comparison(const Test *test, StrategyNumber strategy, Jsonb *value)
{
	return sync_expr_compare(test->column, strategy, comparable_value(test, value));
}

static Expr *
null_test(const Test *test, NullTestType type)
{
	NullTest *expr = makeNode(NullTest);

	expr->arg = sync_expr_column(test->column);
	expr->nulltesttype = type;
	expr->location = -1;
	return (Expr *) expr;
}

static Expr *
equality(const Test *test)
{
	if (sync_jsonb_is_null(test->operand))
		return null_test(test, IS_NULL);
	return comparison(test, BTEqualStrategyNumber, test->operand);
}

static Expr *
between(const Test *test)
{
	List *bounds =
		sync_jsonb_is_array(test->operand) ? sync_jsonb_elements(test->operand) : NIL;

	if (list_length(bounds) != 2)
		refuse_test(test, "It takes an array of two values.");
	return sync_expr_all(
		list_make2(comparison(test, BTGreaterEqualStrategyNumber, linitial(bounds)),
				   comparison(test, BTLessEqualStrategyNumber, lsecond(bounds))));
}

static Expr *
one_of(const Test *test)
{
	List *choices;
	Datum *values;
	ListCell *cell;

	if (!sync_jsonb_is_array(test->operand))
		refuse_test(test, "It takes an array.");
	choices = sync_jsonb_elements(test->operand);
	if (choices == NIL)
		return sync_expr_any(NIL);

	values = palloc(list_length(choices) * sizeof(Datum));
	foreach(cell, choices)
		values[foreach_current_index(cell)] = comparable_value(test, lfirst(cell));
	return sync_expr_one_of(test->column, values, list_length(choices));
}

static Expr *
call(Oid function, Oid result_type, Oid collation, void *left, void *right)
{
	return (Expr *) makeFuncExpr(function, result_type, list_make2(left, right),
								 InvalidOid, collation, COERCE_EXPLICIT_CALL);
}

static Const *
varlena_constant(Oid type, Datum value)
{
	return makeConst(type, -1, get_typcollation(type), -1, value, false, false);
}

/* Call a function of the column's text and the operand's. */
static Expr *
text_call(const Test *test, Oid function, Oid result_type)
{
	const SyncColumn *column = test->column;
	TYPCATEGORY category = TypeCategory(column->base_type);
	CoerceViaIO *text = makeNode(CoerceViaIO);
	Oid collation =
		OidIsValid(column->collation) ? column->collation : DEFAULT_COLLATION_OID;

	if (category != TYPCATEGORY_STRING && category != TYPCATEGORY_ENUM &&
		column->base_type != UUIDOID)
		refuse_test(test, psprintf("It does not apply to type %s.",
								   format_type_be(column->type)));
	if (!JsonContainerIsScalar(&test->operand->root))
		refuse_test(test, "The value must be a scalar.");

	text->arg = sync_expr_column(column);
	text->resulttype = TEXTOID;
	text->resultcollid = collation;
	text->location = -1;
	return call(function, result_type, collation,
				column->type == TEXTOID ? text->arg : (Expr *) text,
				varlena_constant(TEXTOID, value_of(test, TEXTOID, test->operand)));
}

static Expr *
containment(const Test *test)
{
	const SyncColumn *column = test->column;
	Oid element_type = get_element_type(column->base_type);
	Const *zero;

	if (column->base_type == JSONBOID)
		return call(F_JSONB_CONTAINS, BOOLOID, InvalidOid, sync_expr_column(column),
					varlena_constant(JSONBOID, JsonbPGetDatum(test->operand)));

	if (OidIsValid(element_type))
	{
		Datum element = value_of(test, element_type, test->operand);
		const TypeCacheEntry *type = lookup_type_cache(element_type, 0);
		ArrayType *array = construct_array(&element, 1, element_type, type->typlen,
										   type->typbyval, type->typalign);

		return call(F_ARRAYCONTAINS, BOOLOID, column->collation, sync_expr_column(column),
					varlena_constant(column->base_type, PointerGetDatum(array)));
	}

	zero =
		makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(0), false, true);
	return call(F_INT4GT, BOOLOID, InvalidOid, text_call(test, F_STRPOS, INT4OID), zero);
}

static Expr *
compile_test(const Test *test)
{
	static const char *const comparisons[] = {
		[BTLessStrategyNumber] = "lt", "le", "eq", "ge", "gt"};
	const char *name = test->operator_name;

	if (strcmp(name, "eq") == 0)
		return equality(test);
	if (strcmp(name, "ne") == 0)
		return sync_expr_not(equality(test));
	for (StrategyNumber strategy = BTLessStrategyNumber;
		 strategy <= BTGreaterStrategyNumber; strategy++)
	{
		if (strcmp(name, comparisons[strategy]) == 0)
			return comparison(test, strategy, test->operand);
	}
	if (strcmp(name, "between") == 0)
		return between(test);
	if (strcmp(name, "in") == 0)
		return one_of(test);
	if (strcmp(name, "beginsWith") == 0)
		return text_call(test, F_STARTS_WITH, BOOLOID);
	if (strcmp(name, "contains") == 0)
		return containment(test);
	if (strcmp(name, "notContains") == 0)
		return sync_expr_not(containment(test));
	if (strcmp(name, "attributeExists") == 0)
		return null_test(test, DatumGetBool(value_of(test, BOOLOID, test->operand))
								   ? IS_NOT_NULL
								   : IS_NULL);

	refuse_test(test, "The operators are eq, ne, lt, le, gt, ge, between, in, "
					  "beginsWith, contains, notContains and attributeExists.");
	pg_unreachable();
}

/* "required" says that a row which fails here fails the whole filter. */
static Expr *
compile_field(Compiler *compiler, const JsonField *field, bool required)
{
	SyncTable *table = compiler->table;
	Test test = {table, compiler->result, sync_table_column(table, field->name)};
	List *clauses = NIL;
	ListCell *cell;

	if (test.index < 0)
		ereport(ERROR, (errbadrequest(
						   "filter names field \"%s\", which table \"%s\" does not sync",
						   field->name, table->name)));
	if (!sync_jsonb_is_object(field->value))
		ereport(ERROR,
				(errbadrequest("filter on field \"%s\" is not an object", field->name),
				 errhint("Name an operator, as in {\"eq\": 1}.")));
	test.column = &table->columns[test.index];
	compiler->result->columns = bms_add_member(compiler->result->columns, test.index);

	foreach(cell, sync_jsonb_fields(field->value))
	{
		test.operator_name = ((JsonField *) lfirst(cell))->name;
		test.operand = ((JsonField *) lfirst(cell))->value;
		if (++compiler->ntests > MAX_FILTER_TESTS)
			ereport(ERROR,
					(errbadrequest("filter has more than %d tests", MAX_FILTER_TESTS)));
		clauses = lappend(clauses, compile_test(&test));

		if (required && test.index == table->tenant &&
			strcmp(test.operator_name, "eq") == 0 && !sync_jsonb_is_null(test.operand))
		{
			compiler->result->tenant = palloc(sizeof(Datum));
			*compiler->result->tenant = comparable_value(&test, test.operand);
		}
	}
	return sync_expr_all(clauses);
}

static Expr *compile_object(Compiler *compiler, Jsonb *object, int depth, bool required);

/* GraphQL lets one value stand for a list of one. */
static Expr *
compile_connective(Compiler *compiler, const JsonField *field, int depth, bool required)
{
	List *operands = sync_jsonb_is_array(field->value) ? sync_jsonb_elements(field->value)
													   : list_make1(field->value);
	bool is_or = strcmp(field->name, "or") == 0;
	bool is_not = strcmp(field->name, "not") == 0;
	List *clauses = NIL;
	ListCell *cell;

	required = required && !is_not && (!is_or || list_length(operands) == 1);
	foreach(cell, operands)
		clauses =
			lappend(clauses, compile_object(compiler, lfirst(cell), depth + 1, required));

	if (is_or)
		return sync_expr_any(clauses);
	return is_not ? sync_expr_not(sync_expr_all(clauses)) : sync_expr_all(clauses);
}

static Expr *
compile_object(Compiler *compiler, Jsonb *object, int depth, bool required)
{
	List *clauses = NIL;
	ListCell *cell;

	if (depth > MAX_FILTER_DEPTH)
		ereport(ERROR,
				(errbadrequest("filter is nested more than %d deep", MAX_FILTER_DEPTH)));
	if (!sync_jsonb_is_object(object))
		ereport(ERROR, (errbadrequest("filter is not a JSON object")));

	foreach(cell, sync_jsonb_fields(object))
	{
		const JsonField *field = lfirst(cell);

		if (strcmp(field->name, "and") != 0 && strcmp(field->name, "or") != 0 &&
			strcmp(field->name, "not") != 0)
			clauses = lappend(clauses, compile_field(compiler, field, required));
		else if (!sync_jsonb_is_null(field->value))
			clauses =
				lappend(clauses, compile_connective(compiler, field, depth, required));
	}
	return sync_expr_all(clauses);
}

SyncFilter
sync_filter_compile(SyncTable *table, Jsonb *filter)
{
	SyncFilter result = {0};
	Compiler compiler = {table, &result};

	if (sync_jsonb_is_null(filter) ||
		(sync_jsonb_is_object(filter) && JB_ROOT_COUNT(filter) == 0))
		return result;
	if (VARSIZE(filter) > MAX_FILTER_BYTES)
		ereport(ERROR,
				(errbadrequest("filter is larger than %d bytes", MAX_FILTER_BYTES)));

	result.expr = compile_object(&compiler, filter, 1, true);
	result.hash = hash_bytes_extended((const unsigned char *) &filter->root,
									  (int) (VARSIZE(filter) - VARHDRSZ), 0);
	return result;
}
