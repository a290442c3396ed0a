/*-------------------------------------------------------------------------
 *
 * ddl.h
 *	  Running commands that we put together.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_DDL_H
#define SYNC_EXT_DDL_H

/* As the current user.  Takes a format and its arguments. */
#define ddl_run(...) ddl_execute(psprintf(__VA_ARGS__))

extern void ddl_execute(const char *command);

/* Qualified and quoted. */
extern char *ddl_relation_name(Oid relid);

/* 'name=value', as a trigger's argument: settings are kept there, so dumps keep them. */
extern char *ddl_setting(const char *name, const char *value);

#endif /* SYNC_EXT_DDL_H */
