/*-------------------------------------------------------------------------
 *
 * exports.h
 *	  Marking what the library exports, as PostgreSQL does from version 16.
 *
 * Libraries share one namespace, in which another's worker_start() could take the
 * place of ours.  So on older versions the Makefile hides every symbol, and puts
 * this file before each source file to reveal those that the server looks up.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_EXPORTS_H
#define SYNC_EXT_EXPORTS_H

#define PGDLLEXPORT __attribute__((visibility("default")))

#include "postgres.h"

#include "fmgr.h"

#undef PG_FUNCTION_INFO_V1
#define PG_FUNCTION_INFO_V1(name)                                                        \
	extern PGDLLEXPORT const Pg_finfo_record *pg_finfo_##name(void);                     \
	const Pg_finfo_record *pg_finfo_##name(void)                                         \
	{                                                                                    \
		static const Pg_finfo_record version = {1};                                      \
		return &version;                                                                 \
	}                                                                                    \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS)

#endif /* SYNC_EXT_EXPORTS_H */
