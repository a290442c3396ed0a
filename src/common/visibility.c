/*-------------------------------------------------------------------------
 *
 * visibility.c
 *	  What a call can see of its own transaction's work, and of others'.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "common/visibility.h"

Snapshot
visibility_push_snapshot(void)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	return GetActiveSnapshot();
}

/* The lock keeps another's row lock from changing the header between our reads of it. */
bool
visibility_deleted_by_us(TupleTableSlot *slot)
{
	Buffer buffer = ((BufferHeapTupleTableSlot *) slot)->buffer;
	HeapTupleHeader header = ExecFetchSlotHeapTuple(slot, false, NULL)->t_data;
	bool deleted;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	deleted = !(header->t_infomask & HEAP_XMAX_INVALID) &&
			  !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
			  TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return deleted;
}

void
visibility_check_can_wait(void)
{
	if (IsolationUsesXactSnapshot())
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("cannot wait at this isolation level"),
			 errdetail("The transaction's snapshot would not show what it waits for."),
			 errhint("Wait in a READ COMMITTED transaction.")));
}
