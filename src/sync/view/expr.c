/*-------------------------------------------------------------------------
 *
 * expr.c
 *	  Expressions on a versioned table's columns, as the first relation of a query.
 *
 * We build trees rather than text so that no value is ever parsed as SQL, and no
 * operator is looked up on the caller's search_path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "sync/table/row.h"
#include "sync/view/expr.h"

static Expr *
relabel(Expr *expr, Oid type, Oid collation)
{
	if (exprType((Node *) expr) == type)
		return expr;
	return (Expr *) makeRelabelType(expr, type, -1, collation, COERCE_IMPLICIT_CAST);
}

Expr *
sync_expr_column(const SyncColumn *column)
{
	return (Expr *) makeVar(1, column->attnum, column->type, column->typmod,
							column->collation, 0);
}

/* Of the column's base type, to compare with. */
static Expr *
value_for(const SyncColumn *column, Datum value)
{
	const TypeCacheEntry *type = column->operators;

	return (Expr *) makeConst(column->base_type, -1, type->typcollation, type->typlen,
							  value, false, type->typbyval);
}

/* Give an operand the type that the column's operators take. */
static Expr *
operand(const SyncColumn *column, Expr *expr)
{
	Oid type = column->operators->btree_opintype;

	return relabel(expr, get_typtype(type) == TYPTYPE_PSEUDO ? column->base_type : type,
				   column->collation);
}

static Oid
operator_for(const SyncColumn *column, StrategyNumber strategy)
{
	const TypeCacheEntry *type = column->operators;
	Oid operator_oid = get_opfamily_member(type->btree_opf, type->btree_opintype,
										   type->btree_opintype, (int16) strategy);

	if (!OidIsValid(operator_oid))
		elog(ERROR, "operator family %u lacks strategy %d", type->btree_opf, strategy);
	return operator_oid;
}

Expr *
sync_expr_compare(const SyncColumn *column, StrategyNumber strategy, Datum value)
{
	OpExpr *clause = (OpExpr *) make_opclause(
		operator_for(column, strategy), BOOLOID, false,
		operand(column, sync_expr_column(column)),
		operand(column, value_for(column, value)), InvalidOid, column->collation);

	set_opfuncid(clause);
	return (Expr *) clause;
}

Expr *
sync_expr_one_of(const SyncColumn *column, Datum *values, int count)
{
	Expr *left = operand(column, sync_expr_column(column));
	Oid element_type = exprType((Node *) left);
	Oid array_type = get_array_type(element_type);
	const TypeCacheEntry *type = column->operators;
	ScalarArrayOpExpr *clause;
	ArrayType *array;

	/* There are no arrays of arrays. */
	if (!OidIsValid(array_type))
	{
		List *clauses = NIL;

		for (int i = 0; i < count; i++)
			clauses = lappend(
				clauses, sync_expr_compare(column, BTEqualStrategyNumber, values[i]));
		return sync_expr_any(clauses);
	}

	array = construct_array(values, count, element_type, type->typlen, type->typbyval,
							type->typalign);
	clause = makeNode(ScalarArrayOpExpr);
	clause->opno = operator_for(column, BTEqualStrategyNumber);
	clause->opfuncid = get_opcode(clause->opno);
	clause->useOr = true;
	clause->inputcollid = column->collation;
	clause->args = list_make2(left, makeConst(array_type, -1, type->typcollation, -1,
											  PointerGetDatum(array), false, false));
	clause->location = -1;
	return (Expr *) clause;
}

Expr *
sync_expr_key_equals(const SyncTable *table, const SyncKey *key)
{
	List *clauses = NIL;

	for (int i = 0; i < table->nkeys; i++)
		clauses =
			lappend(clauses, sync_expr_compare(&table->columns[table->keys[i]],
											   BTEqualStrategyNumber, key->values[i]));
	return sync_expr_all(clauses);
}

/* Compare the key's columns from that one on. */
static Expr *
compare_key(const SyncTable *table, int first, StrategyNumber strategy,
			const SyncKey *key)
{
	RowCompareExpr *row;

	if (first == table->nkeys - 1)
		return sync_expr_compare(&table->columns[table->keys[first]], strategy,
								 key->values[first]);

	row = makeNode(RowCompareExpr);
	row->cmptype = strategy == BTGreaterStrategyNumber ? COMPARE_GT : COMPARE_LE;
	for (int i = first; i < table->nkeys; i++)
	{
		const SyncColumn *column = &table->columns[table->keys[i]];

		row->opnos = lappend_oid(row->opnos, operator_for(column, strategy));
		row->opfamilies = lappend_oid(row->opfamilies, column->operators->btree_opf);
		row->inputcollids = lappend_oid(row->inputcollids, column->collation);
		row->largs = lappend(row->largs, operand(column, sync_expr_column(column)));
		row->rargs =
			lappend(row->rargs, operand(column, value_for(column, key->values[i])));
	}
	return (Expr *) row;
}

/*
 * Before PostgreSQL 18, a row comparison ends an index scan only by its first column.
 * So the columns that the two bounds share become equalities.
 */
List *
sync_expr_key_range(const SyncTable *table, const SyncKey *after, const SyncKey *up_to)
{
	List *clauses = NIL;
	int first = 0;

	for (; after != NULL && up_to != NULL && first < table->nkeys - 1; first++)
	{
		const SyncColumn *column = &table->columns[table->keys[first]];

		if (sync_values_compare(column, after->values[first], up_to->values[first]) != 0)
			break;
		clauses = lappend(clauses, sync_expr_compare(column, BTEqualStrategyNumber,
													 after->values[first]));
	}
	if (after != NULL)
		clauses =
			lappend(clauses, compare_key(table, first, BTGreaterStrategyNumber, after));
	if (up_to != NULL)
		clauses =
			lappend(clauses, compare_key(table, first, BTLessEqualStrategyNumber, up_to));
	return clauses;
}

Expr *
sync_expr_not(Expr *expr)
{
	BooleanTest *test = makeNode(BooleanTest);

	test->arg = expr;
	test->booltesttype = IS_NOT_TRUE;
	test->location = -1;
	return (Expr *) test;
}

Expr *
sync_expr_all(List *clauses)
{
	return make_ands_explicit(clauses);
}

Expr *
sync_expr_any(List *clauses)
{
	if (clauses == NIL)
		return (Expr *) makeBoolConst(false, false);
	return list_length(clauses) == 1 ? linitial(clauses) : make_orclause(clauses);
}
