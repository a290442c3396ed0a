/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  The newest PostgreSQL's API, on every version that we support.
 *
 * All tests of PG_VERSION_NUM live here.  Include this file after
 * PostgreSQL's own headers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_COMPAT_H
#define SYNC_EXT_COMPAT_H

#include "utils/guc.h"

#if PG_VERSION_NUM < 140000
#error "sync_ext needs PostgreSQL 14 or later"
#endif

/* New in PostgreSQL 15 */
#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)

#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/tuplestore.h"

#define GetWALInsertionTimeLine() ThisTimeLineID

/* This leaves out the record that is being replayed, whose end 14 keeps to itself. */
#define GetCurrentReplayRecPtr(timeline) GetXLogReplayRecPtr(timeline)

#define MAT_SRF_USE_EXPECTED_DESC 0x01
#define MAT_SRF_BLESS 0x02

static inline void
InitMaterializedSRF(FunctionCallInfo fcinfo, bits32 flags)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext old_context;

	if (result == NULL || !IsA(result, ReturnSetInfo) ||
		!(result->allowedModes & SFRM_Materialize) ||
		((flags & MAT_SRF_USE_EXPECTED_DESC) && result->expectedDesc == NULL))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("this context cannot accept a materialized set")));

	old_context = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	if (flags & MAT_SRF_USE_EXPECTED_DESC)
		result->setDesc = CreateTupleDescCopy(result->expectedDesc);
	else if (get_call_result_type(fcinfo, NULL, &result->setDesc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	if (flags & MAT_SRF_BLESS)
		BlessTupleDesc(result->setDesc);

	result->returnMode = SFRM_Materialize;
	result->setResult = tuplestore_begin_heap(
		(result->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(old_context);
}
#else
#include "access/xlogrecovery.h"
#endif

/* New in PostgreSQL 16 */
#if PG_VERSION_NUM < 160000
extern PGDLLEXPORT void _PG_init(void);

#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_proc.h"
#include "utils/acl.h"

static inline bool
object_ownercheck(Oid classid, Oid objectid, Oid roleid)
{
	if (classid == ProcedureRelationId)
		return pg_proc_ownercheck(objectid, roleid);
	Assert(classid == RelationRelationId);
	return pg_class_ownercheck(objectid, roleid);
}

#include "catalog/pg_namespace.h"

static inline AclResult
object_aclcheck(Oid classid, Oid objectid, Oid roleid, AclMode mode)
{
	if (classid == ProcedureRelationId)
		return pg_proc_aclcheck(objectid, roleid, mode);
	if (classid == DatabaseRelationId)
		return pg_database_aclcheck(objectid, roleid, mode);
	Assert(classid == NamespaceRelationId);
	return pg_namespace_aclcheck(objectid, roleid, mode);
}

#include "access/heapam.h"

typedef bool TU_UpdateIndexes;

#define heap_update(rel, otid, tuple, cid, crosscheck, wait, tmfd, mode, update_indexes) \
	((void) (update_indexes),                                                            \
	 heap_update(rel, otid, tuple, cid, crosscheck, wait, tmfd, mode))
#else
#include "varatt.h"
#endif

/* New in PostgreSQL 17 */
#if PG_VERSION_NUM < 170000
#include "storage/dsm.h"
#include "storage/lock.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#define MyProcNumber (MyProc->pgprocno)
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)

/*
 * The handle fits in the slack that the main segment keeps for libraries that
 * were not preloaded.  Call this once a process, in TopMemoryContext.
 */
static inline void *
GetNamedDSMSegment(const char *name, size_t size, void (*init)(void *ptr), bool *found)
{
	dsm_handle *handle;
	dsm_segment *segment;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	handle = ShmemInitStruct(name, sizeof(dsm_handle), found);
	if (!*found)
		*handle = DSM_HANDLE_INVALID;

	*found = *handle != DSM_HANDLE_INVALID;
	if (*found)
		segment = dsm_attach(*handle);
	else
	{
		segment = dsm_create(size, 0);
		init(dsm_segment_address(segment));
		dsm_pin_segment(segment);
		*handle = dsm_segment_handle(segment);
	}
	LWLockRelease(AddinShmemInitLock);

	if (segment == NULL)
		elog(ERROR, "could not map dynamic shared memory segment \"%s\"", name);
	dsm_pin_mapping(segment);
	return dsm_segment_address(segment);
}
#else
#include "storage/dsm_registry.h"

#define HAVE_TRANSACTION_TIMEOUT
#endif

/* New in PostgreSQL 18 */
#if PG_VERSION_NUM < 180000
#include "access/genam.h"

#define index_beginscan(heap, index, snapshot, instrument, nkeys, norderbys)             \
	index_beginscan(heap, index, snapshot, nkeys, norderbys)

#include "nodes/primnodes.h"
#include "utils/relcache.h"

#define RelationGetPrimaryKeyIndex(rel, deferrable_ok) RelationGetPrimaryKeyIndex(rel)
#define cmptype rctype
#define COMPARE_GT ROWCOMPARE_GT
#define COMPARE_LE ROWCOMPARE_LE
#endif

#endif /* SYNC_EXT_COMPAT_H */
