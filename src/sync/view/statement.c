/*-------------------------------------------------------------------------
 *
 * statement.c
 *	  Running SQL on a versioned table, as the caller, with cached plans.
 *
 * A statement's text has the table's and columns' names and nothing else of the
 * user's.  The parser replaces each $n with an expression tree, whose constants
 * have been made parameters so that statements of one shape share a plan.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/spi.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_node.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/ddl.h"
#include "sync/view/expr.h"
#include "sync/view/statement.h"

#define MAX_PLANS 200

typedef struct CachedStatement
{
	dlist_node node;
	uint32 hash;
	char *sql;
	List *exprs;
	Oid relid;
	SPIPlanPtr plan;
	MemoryContext context;
} CachedStatement;

typedef struct Receiver
{
	DestReceiver base;
	RowCallback callback;
	void *arg;
} Receiver;

static dlist_head cache = DLIST_STATIC_INIT(cache); /* most recently used first */
static int cache_size;
static int running; /* a plan must not be freed while it runs */

void
sync_statement_init(Statement *statement, const char *start)
{
	*statement = (Statement){0};
	initStringInfo(&statement->sql);
	appendStringInfoString(&statement->sql, start);
}

void
sync_statement_add_table(Statement *statement, Oid relid)
{
	statement->relid = relid;
	appendStringInfoString(&statement->sql, ddl_relation_name(relid));
}

void
sync_statement_add(Statement *statement, Expr *expr)
{
	char number[MAXINT8LEN + 1];

	statement->exprs = lappend(statement->exprs, expr);
	appendStringInfoChar(&statement->sql, '$');
	appendBinaryStringInfo(&statement->sql, number,
						   pg_ltoa(list_length(statement->exprs), number));
}

static Node *
lift_constants(Node *node, List **constants)
{
	Const *constant = (Const *) node;
	Param *param;

	if (node == NULL || !IsA(node, Const))
		return expression_tree_mutator(node, lift_constants, constants);

	*constants = lappend(*constants, constant);
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = list_length(*constants);
	param->paramtype = constant->consttype;
	param->paramtypmod = constant->consttypmod;
	param->paramcollid = constant->constcollid;
	param->location = -1;
	return (Node *) param;
}

static ParamListInfo
bind_parameters(const List *constants)
{
	ParamListInfo params = makeParamList(list_length(constants));
	ListCell *cell;

	foreach(cell, constants)
	{
		const Const *constant = lfirst(cell);

		params->params[foreach_current_index(cell)] =
			(ParamExternData){constant->constvalue, constant->constisnull,
							  PARAM_FLAG_CONST, constant->consttype};
	}
	return params;
}

static Node *
resolve_parameter(ParseState *pstate, ParamRef *reference)
{
	const CachedStatement *cached = pstate->p_ref_hook_state;

	/* Our lock on the table does not keep its schema from being renamed. */
	if (OidIsValid(cached->relid) &&
		linitial_node(RangeTblEntry, pstate->p_rtable)->relid != cached->relid)
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("schema of table \"%s\" was renamed concurrently",
							   get_rel_name(cached->relid))));

	return copyObject(list_nth(cached->exprs, reference->number - 1));
}

static void
set_up_parser(ParseState *pstate, void *cached)
{
	pstate->p_paramref_hook = resolve_parameter;
	pstate->p_ref_hook_state = cached;
}

static void
evict(void)
{
	while (cache_size >= MAX_PLANS && running == 0)
	{
		CachedStatement *oldest = dlist_tail_element(CachedStatement, node, &cache);

		dlist_delete(&oldest->node);
		cache_size--;
		SPI_freeplan(oldest->plan);
		MemoryContextDelete(oldest->context);
	}
}

static SPIPlanPtr
plan_for(const Statement *statement, List *exprs)
{
	const char *sql = statement->sql.data;
	uint32 hash = hash_bytes((const unsigned char *) sql, statement->sql.len);
	CachedStatement *cached;
	MemoryContext context;
	MemoryContext old_context;
	dlist_iter iter;

	dlist_foreach(iter, &cache)
	{
		cached = dlist_container(CachedStatement, node, iter.cur);
		if (cached->hash == hash && cached->relid == statement->relid &&
			strcmp(cached->sql, sql) == 0 && equal(cached->exprs, exprs))
		{
			dlist_move_head(&cache, &cached->node);
			return cached->plan;
		}
	}
	evict();

	context = AllocSetContextCreate(CurrentMemoryContext, "sync_ext statement",
									ALLOCSET_SMALL_SIZES);
	old_context = MemoryContextSwitchTo(context);
	cached = palloc(sizeof(CachedStatement));
	cached->hash = hash;
	cached->sql = pstrdup(sql);
	cached->exprs = copyObject(exprs);
	cached->relid = statement->relid;
	cached->context = context;
	MemoryContextSwitchTo(old_context);

	cached->plan = SPI_prepare_params(sql, set_up_parser, cached, 0);
	if (cached->plan == NULL || SPI_keepplan(cached->plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	MemoryContextSetParent(context, CacheMemoryContext);
	dlist_push_head(&cache, &cached->node);
	cache_size++;
	return cached->plan;
}

static bool
receive(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;

	return receiver->callback(slot, receiver->arg);
}

uint64
sync_statement_run(const Statement *statement, bool read_only, RowCallback callback,
				   void *arg)
{
	Receiver receiver = {*None_Receiver, callback, arg};
	SPIExecuteOptions options = {.read_only = read_only, .dest = &receiver.base};
	List *constants = NIL;
	List *exprs;
	SPIPlanPtr plan;
	uint64 processed;

	receiver.base.receiveSlot = receive;

	SPI_connect();
	exprs = (List *) lift_constants((Node *) statement->exprs, &constants);
	options.params = bind_parameters(constants);
	plan = plan_for(statement, exprs);

	running++;
	PG_TRY();
	{
		if (SPI_execute_plan_extended(plan, &options) < 0)
			elog(ERROR, "could not execute \"%s\"", statement->sql.data);
	}
	PG_FINALLY();
	{
		running--;
	}
	PG_END_TRY();

	processed = SPI_processed;
	SPI_finish();
	return processed;
}

void
sync_statement_where_key(Statement *statement, const SyncTable *table, const SyncKey *key)
{
	appendStringInfoString(&statement->sql, " WHERE ");
	sync_statement_add(statement, sync_expr_key_equals(table, key));
}
