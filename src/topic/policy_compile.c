/*-------------------------------------------------------------------------
 *
 * policy_compile.c
 *	  Checking a filter policy, and turning it into a tree of tests.
 *
 * Each function takes the path of its value, such as $.price[0], to name in errors.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "common/fold.h"
#include "topic/policy.h"

/* A few bytes of jsonb can stand for a number of 100,000 digits. */
#define MAX_NUMBER_LENGTH 400

/* LIKE recurses once for each. */
#define MAX_WILDCARDS 100

/* LIKE may try this much of a pattern at each place in a string, deaf to a cancel. */
#define MAX_SEARCHED_BYTES 256

static const struct
{
	const char *name;
	int outcomes;
} comparisons[] = {{"<", POLICY_LESS},
				   {"<=", POLICY_LESS | POLICY_EQUAL},
				   {"=", POLICY_EQUAL},
				   {">=", POLICY_GREATER | POLICY_EQUAL},
				   {">", POLICY_GREATER}};

static List *compile_keys(const JsonbValue *object, const char *path, int depth);

static void
require(bool condition, const char *path, const char *reason)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid filter policy at %s: %s", path, reason)));
}

static char *
key_path(const char *path, const char *key)
{
	/* Each element's path repeats it, so a long key is cut short. */
	return psprintf("%s.%.*s", path, pg_mbcliplen(key, strlen(key), NAMEDATALEN), key);
}

static char *
element_path(const char *path, int n)
{
	return psprintf("%s[%d]", path, n);
}

static Policy *
make_test(PolicyKind kind, const JsonbValue *operand)
{
	Policy *test = palloc0(sizeof(Policy));

	CHECK_FOR_INTERRUPTS();
	test->kind = kind;
	if (operand != NULL)
		test->operand = *operand;
	return test;
}

static Policy *
compile_constant(PolicyKind kind, const JsonbValue *value, const char *path)
{
	require(IsAJsonbScalar(value), path, "expected a string, number, boolean or null");
	if (value->type == jbvNumeric)
	{
		Datum digits =
			DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric));

		require(strlen(DatumGetCString(digits)) <= MAX_NUMBER_LENGTH, path,
				"the number has too many digits");
	}
	return make_test(kind, value);
}

static int
compare_children(const ListCell *a, const ListCell *b)
{
	const Policy *first = lfirst(a);
	const Policy *second = lfirst(b);

	if (first->kind != POLICY_EQUALS || second->kind != POLICY_EQUALS)
		return (second->kind == POLICY_EQUALS) - (first->kind == POLICY_EQUALS);
	return topic_policy_compare(&first->operand, &second->operand);
}

static Policy *
sort_exact_values(Policy *test)
{
	ListCell *cell;

	list_sort(test->children, compare_children);
	foreach(cell, test->children)
		test->nexact += ((Policy *) lfirst(cell))->kind == POLICY_EQUALS;
	return test;
}

/* Split {"name": operand}. */
static char *
split_operator(const JsonbValue *object, const char *path, JsonbValue *operand)
{
	JsonbIterator *iterator = JsonbIteratorInit(object->val.binary.data);
	JsonbValue name;

	require(json_size(object) == 1, path, "expected an object with one operator");
	JsonbIteratorNext(&iterator, &name, true);
	JsonbIteratorNext(&iterator, &name, true);
	JsonbIteratorNext(&iterator, operand, true);
	return json_string(&name);
}

/* The LIKE pattern for a string, in which an asterisk may stand for anything. */
static char *
like_pattern(const char *string, bool wildcards, const char *path)
{
	StringInfoData pattern;
	int count = 0;

	initStringInfo(&pattern);
	for (const char *c = string; *c != '\0'; c++)
	{
		if (wildcards && *c == '*')
		{
			require(c[1] != '*', path, "two wildcards must not be adjacent");
			require(++count <= MAX_WILDCARDS, path, "there are too many wildcards");
			appendStringInfoChar(&pattern, '%');
			continue;
		}
		if (wildcards && *c == '\\')
		{
			c++;
			require(*c == '*' || *c == '\\', path,
					"a backslash must be followed by an asterisk or a backslash");
		}
		if (strchr("%_\\", *c) != NULL)
			appendStringInfoChar(&pattern, '\\');
		appendStringInfoChar(&pattern, *c);
	}
	return pattern.data;
}

static bool
is_string_operator(const char *name)
{
	return strcmp(name, "prefix") == 0 || strcmp(name, "suffix") == 0 ||
		   strcmp(name, "wildcard") == 0 || strcmp(name, "equals-ignore-case") == 0;
}

static Policy *
compile_string_test(const char *name, const JsonbValue *operand, const char *path)
{
	Policy *test;
	char *string;

	require(operand->type == jbvString, path, "expected a string");
	string = json_string(operand);

	if (strcmp(name, "equals-ignore-case") == 0)
	{
		test = make_test(POLICY_EQUALS_FOLDED, operand);
		test->operand.val.string.val = fold_case(string);
		return test;
	}

	require(strcmp(name, "prefix") == 0 || strlen(string) <= MAX_SEARCHED_BYTES, path,
			"the string is longer than " CppAsString2(MAX_SEARCHED_BYTES) " bytes");
	test = make_test(POLICY_LIKE, NULL);
	test->pattern = cstring_to_text(
		psprintf("%s%s%s", strcmp(name, "suffix") == 0 ? "%" : "",
				 like_pattern(string, strcmp(name, "wildcard") == 0, path),
				 strcmp(name, "prefix") == 0 ? "%" : ""));
	return test;
}

/* With no operator's name, the value is to be matched exactly. */
static Policy *
compile_exclusion(const char *name, const JsonbValue *value, const char *path)
{
	return name == NULL ? compile_constant(POLICY_EQUALS, value, path)
						: compile_string_test(name, value, path);
}

static Policy *
compile_anything_but(const JsonbValue *operand, const char *path)
{
	Policy *test = make_test(POLICY_NONE_OF, NULL);
	JsonbValue values = *operand;
	char *name = NULL;

	if (json_is_object(operand))
	{
		name = split_operator(operand, path, &values);
		path = key_path(path, name);
		require(is_string_operator(name), path,
				"expected prefix, suffix, wildcard or equals-ignore-case");
	}

	if (!json_is_array(&values))
		test->children = list_make1(compile_exclusion(name, &values, path));
	else
	{
		require(json_size(&values) > 0, path, "the array must not be empty");
		for (int i = 0; i < json_size(&values); i++)
			test->children =
				lappend(test->children, compile_exclusion(name, json_element(&values, i),
														  element_path(path, i)));
	}
	return sort_exact_values(test);
}

/* The operator at that place in the array, and the number after it. */
static Policy *
compile_comparison(const JsonbValue *array, int n, const char *path)
{
	JsonbValue *name = json_element(array, n);
	JsonbValue *number = json_element(array, n + 1);
	Policy *test;

	require(number->type == jbvNumeric, element_path(path, n + 1), "expected a number");
	test = compile_constant(POLICY_COMPARE, number, element_path(path, n + 1));

	for (int i = 0; i < lengthof(comparisons) && name->type == jbvString; i++)
	{
		if (strcmp(json_string(name), comparisons[i].name) == 0)
			test->outcomes = comparisons[i].outcomes;
	}
	require(test->outcomes != 0, element_path(path, n), "expected <, <=, =, >= or >");
	return test;
}

static Policy *
compile_numeric(const JsonbValue *operand, const char *path)
{
	Policy *range = make_test(POLICY_RANGE, NULL);
	Policy *lower;
	Policy *upper;

	require(json_is_array(operand) &&
				(json_size(operand) == 2 || json_size(operand) == 4),
			path, "expected an array such as [\">\", 0] or [\">\", 0, \"<=\", 5]");
	lower = compile_comparison(operand, 0, path);
	if (json_size(operand) == 2)
		return lower;

	upper = compile_comparison(operand, 2, path);
	require((lower->outcomes & POLICY_GREATER) && (upper->outcomes & POLICY_LESS), path,
			"a range is a lower bound followed by an upper bound");
	require(DatumGetBool(DirectFunctionCall2(
				numeric_lt, NumericGetDatum(lower->operand.val.numeric),
				NumericGetDatum(upper->operand.val.numeric))),
			path, "the lower bound must be less than the upper bound");
	range->children = list_make2(lower, upper);
	return range;
}

static Policy *
compile_cidr(const JsonbValue *operand, const char *path)
{
	const char *reason = "expected a network such as \"10.0.0.0/24\"";
	Policy *test = make_test(POLICY_NETWORK, NULL);
	char *address;
	char *length;
	char *end;
	long bits;

	require(operand->type == jbvString, path, reason);
	address = json_string(operand);
	length = address + strcspn(address, "/");
	require(*length == '/' && isdigit((unsigned char) length[1]), path, reason);

	*length++ = '\0';
	bits = strtol(length, &end, 10);
	require(topic_policy_parse_address(address, &test->network) && *end == '\0' &&
				bits <= test->network.bits,
			path, reason);
	test->network.bits = bits;
	return test;
}

/* Add one of the values of a key's array to its field. */
static void
add_alternative(Policy *field, const JsonbValue *value, const char *path)
{
	JsonbValue operand;
	Policy *test;
	char *name;

	if (!json_is_object(value))
	{
		field->children =
			lappend(field->children, compile_constant(POLICY_EQUALS, value, path));
		return;
	}

	name = split_operator(value, path, &operand);
	path = key_path(path, name);
	if (is_string_operator(name))
		test = compile_string_test(name, &operand, path);
	else if (strcmp(name, "anything-but") == 0)
		test = compile_anything_but(&operand, path);
	else if (strcmp(name, "numeric") == 0)
		test = compile_numeric(&operand, path);
	else if (strcmp(name, "cidr") == 0)
		test = compile_cidr(&operand, path);
	else
	{
		require(strcmp(name, "exists") == 0, path, "unknown operator");
		require(operand.type == jbvBool, path, "expected true or false");
		if (!operand.val.boolean)
		{
			field->or_absent = true;
			return;
		}
		test = make_test(POLICY_EXISTS, NULL);
	}
	field->children = lappend(field->children, test);
}

static Policy *
compile_or(const JsonbValue *array, const char *path, int depth)
{
	Policy *any = make_test(POLICY_ANY, NULL);

	require(json_is_array(array) && json_size(array) >= 2, path,
			"expected an array of two or more policies");
	for (int i = 0; i < json_size(array); i++)
	{
		Policy *all = make_test(POLICY_ALL, NULL);

		all->children =
			compile_keys(json_element(array, i), element_path(path, i), depth + 1);
		any->children = lappend(any->children, all);
	}
	return any;
}

static Policy *
compile_key(const JsonbValue *key, const JsonbValue *value, const char *path, int depth)
{
	char *name = json_string(key);
	Policy *test;

	path = key_path(path, name);
	if (strcmp(name, "$or") == 0)
		return compile_or(value, path, depth);

	if (json_is_object(value))
	{
		test = make_test(POLICY_NESTED, key);
		test->children = compile_keys(value, path, depth + 1);
		return test;
	}

	require(json_is_array(value), path, "expected an array of values, or an object");
	require(json_size(value) > 0, path, "the array must not be empty");
	test = make_test(POLICY_FIELD, key);
	for (int i = 0; i < json_size(value); i++)
		add_alternative(test, json_element(value, i), element_path(path, i));
	return sort_exact_values(test);
}

static List *
compile_keys(const JsonbValue *object, const char *path, int depth)
{
	JsonbIterator *iterator;
	JsonbValue key;
	JsonbValue value;
	List *tests = NIL;

	if (depth > MAX_POLICY_DEPTH)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("filter policy is nested more than %d deep", MAX_POLICY_DEPTH)));
	require(json_is_object(object), path, "expected an object");
	require(depth == 1 || json_size(object) > 0, path, "the object must not be empty");

	iterator = JsonbIteratorInit(object->val.binary.data);
	JsonbIteratorNext(&iterator, &key, true);
	while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY)
	{
		JsonbIteratorNext(&iterator, &value, true);
		tests = lappend(tests, compile_key(&key, &value, path, depth));
	}
	return tests;
}

Policy *
topic_policy_compile(Jsonb *source)
{
	Policy *policy = make_test(POLICY_ALL, NULL);
	JsonbValue root;

	if (VARSIZE(source) > MAX_POLICY_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("filter policy is larger than %d bytes", MAX_POLICY_BYTES)));

	JsonbToJsonbValue(source, &root);
	policy->children = compile_keys(&root, "$", 1);
	return policy;
}
