/*-------------------------------------------------------------------------
 *
 * edit.h
 *	  An item that a client sent, checked and converted; and writing one.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_SYNC_EDIT_H
#define SYNC_EXT_SYNC_EDIT_H

#include "sync/view/view.h"

typedef struct Edit
{
	SyncRow row;       /* null where nothing was given */
	Bitmapset *fields; /* the columns that were given and can be set; not the key's */
	List *deferred;    /* of JsonField: those of them left to sync_edit_complete() */
	bool has_key;
	SyncKey key;
	int64 version; /* 0 if none was given */
	bool deleted;  /* was _deleted given as true? */
	bool replaces; /* should the other fields go back to their defaults? */
} Edit;

/* Raises BadRequest for an unknown field, and the type's error for a bad value. */
extern Edit sync_edit_parse(SyncTable *table, Jsonb *item);

/*
 * Not every value survives the trip through JSON: hstore does not, nor JSON's own
 * null.  So fields of such types are converted last, and one that merely echoes the
 * stored row (which may be NULL) keeps the stored value.
 */
extern void sync_edit_complete(SyncTable *table, Edit *edit, const SyncRow *stored);

extern void sync_edit_require_key(const SyncTable *table, const Edit *edit,
								  bool defaults_will_do);
extern ColumnList sync_edit_columns(const Edit *edit);

typedef struct Written
{
	char *item;            /* NULL if no row was written */
	Bitmapset *overridden; /* the edit's fields that a trigger gave another value */
} Written;

/* These run as the caller.  An insert does nothing if its key is taken. */
extern Written sync_edit_insert(const SyncView *view, const Edit *edit);
extern Written sync_edit_update(const SyncView *view, const Edit *edit,
								const SyncRow *stored);
extern Written sync_edit_delete(const SyncView *view, const SyncRow *stored);

#endif /* SYNC_EXT_SYNC_EDIT_H */
