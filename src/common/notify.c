/*-------------------------------------------------------------------------
 *
 * notify.c
 *	  NOTIFY without its commit lock.
 *
 * Transactions that NOTIFY commit one at a time, WAL flush included.  So a writer
 * only marks the channel in its database's list of signals, after its commit,
 * and a worker sends what is marked.  A signal stays listed until its NOTIFY has
 * committed, so a worker that dies in between loses nothing.
 *
 * COMMIT PREPARED runs no callback of ours, and may come after a restart or a
 * failover.  PREPARE therefore writes the channel to a table, which the worker
 * watches for as long as it has rows.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/async.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/catalog.h"
#include "common/demand.h"
#include "common/notify.h"
#include "common/shared.h"

#define PREPARED_SIGNALS "prepared_signals"

typedef struct Signal
{
	dsa_pointer next;
	bool due;
	bool sending;
	char channel[NAMEDATALEN];
} Signal;

/* A channel that this transaction is to signal. */
typedef struct Request
{
	SubTransactionId subid;
	dsa_pointer pointer; /* allocated ahead, as an error after commit is a panic */
	Signal *signal;
} Request;

static List *requests; /* oldest first, in TopTransactionContext */

static Signal *
signal_at(dsa_pointer pointer)
{
	return dsa_get_address(shared_heap(), pointer);
}

static Signal *
find_signal(const DatabaseDemand *database, const char *channel)
{
	Signal *signal = signal_at(database->signals);

	while (signal != NULL && strcmp(signal->channel, channel) != 0)
		signal = signal_at(signal->next);
	return signal;
}

/* List this transaction's signals as due. */
static void
post_requests(void)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	bool is_news = false;
	ListCell *cell;

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	foreach(cell, requests)
	{
		Request *request = lfirst(cell);
		Signal *signal = find_signal(database, request->signal->channel);

		if (signal == NULL)
		{
			signal = request->signal;
			signal->next = database->signals;
			database->signals = request->pointer;
			request->pointer = InvalidDsaPointer;
		}
		if (!signal->due)
			is_news = signal->due = true;
	}
	LWLockRelease(&database->lock);

	if (is_news)
		demand_worker(WORKER_NOTIFIER, GetCurrentTimestamp());
}

/* Returns NULL if the extension has been dropped. */
static Relation
open_prepared_signals(LOCKMODE lockmode)
{
	Oid relid = catalog_own_relation(PREPARED_SIGNALS);

	return OidIsValid(relid) ? try_table_open(relid, lockmode) : NULL;
}

void
notify_after_commit_prepared(const char *channel)
{
	Relation rel = open_prepared_signals(RowExclusiveLock);
	Datum name = DirectFunctionCall1(namein, CStringGetDatum(channel));
	bool isnull = false;

	if (rel == NULL)
		return;
	simple_heap_insert(rel, heap_form_tuple(RelationGetDescr(rel), &name, &isnull));
	table_close(rel, NoLock);
	demand_worker_at_end(WORKER_NOTIFIER);
}

/* Drop the requests that were made in this subtransaction, or a later one. */
static void
drop_requests(SubTransactionId since)
{
	while (requests != NIL && ((Request *) llast(requests))->subid >= since)
	{
		Request *request = llast(requests);

		if (DsaPointerIsValid(request->pointer))
			dsa_free(shared_heap(), request->pointer);
		pfree(request);
		requests = list_delete_last(requests);
	}
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	for (int i = 0; event == XACT_EVENT_PRE_PREPARE && i < list_length(requests); i++)
		notify_after_commit_prepared(
			((Request *) list_nth(requests, i))->signal->channel);

	if (event == XACT_EVENT_COMMIT && requests != NIL)
		post_requests();
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		event == XACT_EVENT_PREPARE)
		drop_requests(TopSubTransactionId);
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subid, SubTransactionId parent,
					  void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		drop_requests(subid);
}

void
notify_after_commit(const char *channel)
{
	static bool registered = false;
	MemoryContext old_context;
	Request *request;
	dsa_pointer pointer;

	for (int i = list_length(requests) - 1; i >= 0; i--)
	{
		request = list_nth(requests, i);
		if (strcmp(request->signal->channel, channel) == 0)
			return;
	}

	/* One that NOTIFY refuses would hold up all the others. */
	if (channel[0] == '\0' || strlen(channel) >= NAMEDATALEN)
		elog(ERROR, "invalid channel name \"%s\"", channel);

	chore_ensure_worker();
	if (!registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		registered = true;
	}

	old_context = MemoryContextSwitchTo(TopTransactionContext);
	request = palloc(sizeof(Request));
	pointer = dsa_allocate0(shared_heap(), sizeof(Signal));
	*request = (Request){GetCurrentSubTransactionId(), pointer, signal_at(pointer)};
	strlcpy(request->signal->channel, channel, NAMEDATALEN);
	requests = lappend(requests, request);
	MemoryContextSwitchTo(old_context);
}

/* Mark the due signals as being sent, and return their channels. */
static List *
begin_sending(DatabaseDemand *database)
{
	List *channels = NIL;

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	for (Signal *signal = signal_at(database->signals); signal != NULL;
		 signal = signal_at(signal->next))
	{
		signal->sending |= signal->due;
		signal->due = false;
		if (signal->sending)
			channels = lappend(channels, pstrdup(signal->channel));
	}
	LWLockRelease(&database->lock);
	return channels;
}

/* Free the signals that are done with. */
static void
finish_sending(DatabaseDemand *database)
{
	dsa_pointer *link = &database->signals;

	LWLockAcquire(&database->lock, LW_EXCLUSIVE);
	while (DsaPointerIsValid(*link))
	{
		dsa_pointer pointer = *link;
		Signal *signal = signal_at(pointer);

		signal->sending = false;
		if (signal->due)
			link = &signal->next;
		else
		{
			*link = signal->next;
			dsa_free(shared_heap(), pointer);
		}
	}
	LWLockRelease(&database->lock);
}

/*
 * Returns whether the table is left with rows, committed or not.  With "send", those
 * that have committed are signalled, and removed.
 */
static bool
scan_prepared_signals(bool send)
{
	Relation rel = open_prepared_signals(RowExclusiveLock);
	bool any_left = false;
	SnapshotData dirty;
	TableScanDesc scan;
	HeapTuple tuple;

	if (rel == NULL)
		return false;

	InitDirtySnapshot(dirty);
	scan = table_beginscan(rel, &dirty, 0, NULL);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (!send || TransactionIdIsValid(dirty.xmin))
			any_left = true;
		else
		{
			Async_Notify(GETSTRUCT(tuple), NULL);
			simple_heap_delete(rel, &tuple->t_self);
		}
	}
	table_endscan(scan);
	table_close(rel, NoLock);
	return any_left;
}

bool
notify_send(void)
{
	DatabaseDemand *database = demand_database(MyDatabaseId);
	List *channels;
	ListCell *cell;
	bool awaiting;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	channels = begin_sending(database);
	foreach(cell, channels)
		Async_Notify(lfirst(cell), NULL);
	awaiting = scan_prepared_signals(true);
	PopActiveSnapshot();
	CommitTransactionCommand();

	finish_sending(database);
	return awaiting;
}

/* After a restart, nothing else tells of a prepared transaction. */
static List *
demand_notifier(void)
{
	if (scan_prepared_signals(false))
		demand_worker(WORKER_NOTIFIER, GetCurrentTimestamp());
	return NIL;
}

const Chore notify_prepared_chore = {
	.name = "watching prepared transactions",
	.list = demand_notifier,
};

void
notify_discard(Oid dboid)
{
	DatabaseDemand *database = demand_database(dboid);

	while (DsaPointerIsValid(database->signals))
	{
		dsa_pointer pointer = database->signals;

		database->signals = signal_at(pointer)->next;
		dsa_free(shared_heap(), pointer);
	}
}
