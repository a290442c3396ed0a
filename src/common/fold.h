/*-------------------------------------------------------------------------
 *
 * fold.h
 *	  Folding case.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_FOLD_H
#define SYNC_EXT_FOLD_H

/* To lower case, in a way that outlasts a restore under another locale. */
extern char *fold_case(const char *string);

#endif /* SYNC_EXT_FOLD_H */
