/*-------------------------------------------------------------------------
 *
 * scoped.c
 *	  Lists of things that must not outlast the subtransaction that made them.
 *
 * They normally end with their statement.  But it may fail, or its statement
 * trigger may be disabled.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "sync/write/scoped.h"

static bool
has_items_of(const ScopedList *list, SubTransactionId subxid)
{
	return list->items != NIL && ((Scope *) llast(list->items))->subxid == subxid;
}

static void
close_items(ScopedList *list, SubTransactionId subxid)
{
	while (has_items_of(list, subxid))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		list->close(llast(list->items));
		PopActiveSnapshot();
	}
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	ScopedList *list = arg;

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		close_items(list, TopSubTransactionId);
	else
		list->items = NIL;
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subxid,
						SubTransactionId parent, void *arg)
{
	ScopedList *list = arg;

	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
		close_items(list, subxid);
	while (event == SUBXACT_EVENT_ABORT_SUB && has_items_of(list, subxid))
		list->items = list_delete_last(list->items);
}

void
sync_scoped_add(ScopedList *list, Scope *item)
{
	MemoryContext old_context;

	if (!list->registered)
	{
		RegisterXactCallback(on_transaction_event, list);
		RegisterSubXactCallback(on_subtransaction_event, list);
		list->registered = true;
	}

	*item = (Scope){GetCurrentSubTransactionId(), CurTransactionContext,
					CurTransactionResourceOwner};
	old_context = MemoryContextSwitchTo(TopTransactionContext);
	list->items = lappend(list->items, item);
	MemoryContextSwitchTo(old_context);
}

void
sync_scoped_remove(ScopedList *list, Scope *item)
{
	list->items = list_delete_ptr(list->items, item);
}
