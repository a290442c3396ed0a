/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Reading definitions from the catalogs, with no lock on what they define.
 *
 * These are for those who must not wait for another's DDL.  What they return may
 * be out of date at once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_CATALOG_H
#define SYNC_EXT_CATALOG_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "catalog/pg_class.h"
#include "nodes/pg_list.h"
#include "utils/reltrigger.h"

/* Returns false if there is no such relation. */
extern bool catalog_relation(Oid relid, FormData_pg_class *form);
extern bool catalog_has_row_security(Oid relid);

/*
 * A relation's Triggers, in order of name.  Only tgname, tgfoid, tgenabled,
 * tgconstrrelid and the arguments are set.
 */
extern List *catalog_triggers(Oid relid);
extern Trigger *catalog_read_trigger(HeapTuple tuple, TupleDesc desc);

/* The first of them that has that function, or NULL. */
extern Trigger *catalog_find_trigger(Oid relid, Oid function);

/* The relation of that name in schema sync_ext, or InvalidOid. */
extern Oid catalog_own_relation(const char *name);

/* The value in the argument that ddl_setting() wrote under that name, or NULL. */
extern const char *catalog_trigger_setting(const Trigger *trigger, const char *name);

#endif /* SYNC_EXT_CATALOG_H */
