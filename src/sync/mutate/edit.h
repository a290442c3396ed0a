/*-------------------------------------------------------------------------
 *
 * edit.h
 *	  An item that a client sent, checked and converted.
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
 * Not every value survives the trip through JSON: JSON's own null does not, nor
 * need a type with a cast to json.  So fields of such types are converted last, and one
 * that merely echoes the stored row (which may be NULL) keeps the stored value.
 */
extern void sync_edit_complete(SyncTable *table, Edit *edit, const SyncRow *stored);

extern void sync_edit_require_key(const SyncTable *table, const Edit *edit,
								  bool defaults_will_do);
extern ColumnList sync_edit_columns(const Edit *edit);

#endif /* SYNC_EXT_SYNC_EDIT_H */
