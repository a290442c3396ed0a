/*-------------------------------------------------------------------------
 *
 * sequencer.c
 *	  Keeping each key's messages in order when statements nest.
 *
 * A statement's changes are captured as it ends.  So one that runs inside it, from
 * a trigger or a function, captures its later changes first.  Once that happens we
 * hold the table's messages back until the outer statement is over, and then publish
 * them in order of version.
 *
 * A statement is known by the command id of its snapshot, which is lower than that
 * of any statement inside it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "sync/write/scoped.h"
#include "sync/write/sequencer.h"
#include "topic/change.h"

typedef enum HeldColumn
{
	HELD_VERSION,
	HELD_NUMBER,
	HELD_XID, /* of its subtransaction, which may abort */
	HELD_KEY,
	HELD_HEADERS,
	HELD_BODY
} HeldColumn;

static const Oid held_types[] = {INT8OID, INT8OID, XIDOID, TEXTOID, JSONBOID, JSONBOID};

/* The outermost statement that is writing to a table. */
typedef struct Outer
{
	Scope scope;
	const SyncTable *table;
	CommandId command;

	Tuplesortstate *held; /* NULL until a statement nests */
	TupleTableSlot *slot;
	int64 nheld;
	bool broken; /* has an error left the sort half changed? */
} Outer;

static void end_outer(void *item);

static ScopedList outers = {end_outer};

/* A subtransaction may have caught that error. */
static void
check_unbroken(const Outer *outer)
{
	if (outer->broken)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot publish the changes of table \"%s\"", outer->table->name),
				 errdetail("An earlier error interrupted the storing of one.")));
}

static void
publish(const SyncTable *table, const ChangeMessage *message)
{
	topic_publish_change(table->settings.topic, table->owner, message->body,
						 message->headers, message->key);
}

static void
begin_holding(Outer *outer)
{
	TupleDesc desc = CreateTemplateTupleDesc(lengthof(held_types));
	AttrNumber keys[] = {HELD_VERSION + 1, HELD_NUMBER + 1};

	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, held_types[i], -1, 0);
	outer->slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	outer->held = tuplesort_begin_heap(
		desc, lengthof(keys), keys, (Oid[]){Int8LessOperator, Int8LessOperator},
		(Oid[]){InvalidOid, InvalidOid}, (bool[]){false, false}, work_mem, NULL, 0);
}

static void
hold(Outer *outer, const ChangeMessage *message)
{
	Datum values[] = {
		[HELD_VERSION] = Int64GetDatum(message->version),
		[HELD_NUMBER] = Int64GetDatum(outer->nheld++),
		[HELD_XID] = TransactionIdGetDatum(GetCurrentTransactionId()),
		[HELD_KEY] = CStringGetTextDatum(message->key),
		[HELD_HEADERS] = JsonbPGetDatum(message->headers),
		[HELD_BODY] = JsonbPGetDatum(message->body),
	};
	MemoryContext old_context = MemoryContextSwitchTo(outer->scope.context);
	ResourceOwner old_owner = CurrentResourceOwner;

	check_unbroken(outer);
	outer->broken = true;
	CurrentResourceOwner = outer->scope.owner;
	if (outer->held == NULL)
		begin_holding(outer);

	ExecClearTuple(outer->slot);
	memcpy(outer->slot->tts_values, values, sizeof(values));
	memset(outer->slot->tts_isnull, false, lengthof(values) * sizeof(bool));
	tuplesort_puttupleslot(outer->held, ExecStoreVirtualTuple(outer->slot));

	outer->broken = false;
	CurrentResourceOwner = old_owner;
	MemoryContextSwitchTo(old_context);
}

static void
publish_held(Outer *outer)
{
	TupleDesc desc = outer->slot->tts_tupleDescriptor;
	const Datum *values = outer->slot->tts_values;
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "sync_ext row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old_context = MemoryContextSwitchTo(row_context);

	tuplesort_performsort(outer->held);
	while (tuplesort_gettupleslot(outer->held, true, false, outer->slot, NULL))
	{
		slot_getallattrs(outer->slot);
		if (TransactionIdIsCurrentTransactionId(DatumGetTransactionId(values[HELD_XID])))
			publish(outer->table,
					&(ChangeMessage){.key = TextDatumGetCString(values[HELD_KEY]),
									 .headers = DatumGetJsonbP(values[HELD_HEADERS]),
									 .body = DatumGetJsonbP(values[HELD_BODY])});
		MemoryContextReset(row_context);
	}

	MemoryContextSwitchTo(old_context);
	MemoryContextDelete(row_context);
	tuplesort_end(outer->held);
	ExecDropSingleTupleTableSlot(outer->slot);
	FreeTupleDesc(desc);
}

static void
end_outer(void *item)
{
	Outer *outer = item;

	sync_scoped_remove(&outers, &outer->scope);
	check_unbroken(outer);
	if (outer->held != NULL)
		publish_held(outer);
	pfree(outer);
}

/* If none is writing to the table yet, it is the running statement. */
static Outer *
outer_of(const SyncTable *table)
{
	Outer *outer;
	ListCell *cell;

	foreach(cell, outers.items)
	{
		if (((Outer *) lfirst(cell))->table->relid == table->relid)
			return lfirst(cell);
	}

	outer = MemoryContextAlloc(CurTransactionContext, sizeof(Outer));
	*outer = (Outer){.table = table, .command = GetActiveSnapshot()->curcid};
	sync_scoped_add(&outers, &outer->scope);
	return outer;
}

void
sync_sequencer_expect(const SyncTable *table)
{
	if (table->settings.topic != NULL)
		(void) outer_of(table);
}

void
sync_sequencer_publish(const SyncTable *table, const ChangeMessage *message)
{
	Outer *outer = outer_of(table);

	if (outer->held != NULL || GetActiveSnapshot()->curcid > outer->command)
		hold(outer, message);
	else
		publish(table, message);
}

bool
sync_sequencer_is_outermost(CommandId command)
{
	ListCell *cell;

	foreach(cell, outers.items)
	{
		if (((Outer *) lfirst(cell))->command == command)
			return true;
	}
	return false;
}

/* A cascade's command is later than that of the statement which fires its triggers. */
void
sync_sequencer_end_statement(CommandId command)
{
	while (outers.items != NIL && ((Outer *) llast(outers.items))->command >= command)
		end_outer(llast(outers.items));
}
