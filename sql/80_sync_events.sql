-- Following migrations.  This comes late, so that the script's own DDL is not
-- followed.

CREATE TYPE sync_ext.ddl_object AS (classid oid, objid oid, on_table oid, name text);
COMMENT ON TYPE sync_ext.ddl_object IS 'internal: an object that DDL has touched';

CREATE FUNCTION sync_ext.changed_objects() RETURNS SETOF sync_ext.ddl_object
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT classid, objid, coalesce(polrelid, tgrelid, 0), tgname::text
    FROM pg_event_trigger_ddl_commands()
        LEFT JOIN pg_policy AS p ON (p.tableoid, p.oid) = (classid, objid)
        LEFT JOIN pg_trigger AS t ON (t.tableoid, t.oid) = (classid, objid)
    WHERE objid IS NOT NULL
$$;
COMMENT ON FUNCTION sync_ext.changed_objects IS 'internal: what a DDL command created or altered';

CREATE FUNCTION sync_ext.dropped_objects() RETURNS SETOF sync_ext.ddl_object
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT classid, objid,
           coalesce((SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
                     WHERE n.nspname = address_names[1]::name AND c.relname = address_names[2]::name), 0),
           CASE object_type WHEN 'table column' THEN address_names[3] END
    FROM pg_event_trigger_dropped_objects()
    WHERE object_type IN ('table', 'table column', 'table constraint', 'trigger', 'policy')
      AND NOT is_temporary
$$;
COMMENT ON FUNCTION sync_ext.dropped_objects IS 'internal: what a DDL command dropped';

CREATE FUNCTION sync_ext.tables_using_type(changed oid) RETURNS SETOF sync_ext.ddl_object
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE users (type, relid) AS (
        SELECT changed, NULL::oid
        UNION
        SELECT coalesce(c.reltype, d.objid), c.oid
        FROM users
            JOIN pg_depend AS d ON d.refclassid = 'pg_type'::regclass AND d.refobjid = users.type
            LEFT JOIN pg_class AS c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
        WHERE d.classid IN ('pg_class'::regclass, 'pg_type'::regclass)
    )
    SELECT 'pg_class'::regclass::oid, relid, 0::oid, NULL FROM users WHERE relid IS NOT NULL
$$;
COMMENT ON FUNCTION sync_ext.tables_using_type IS
    'internal: the tables whose columns hold a type, at any depth';

CREATE FUNCTION sync_ext.policies_calling(changed oid) RETURNS SETOF sync_ext.ddl_object
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE callers (classid, objid) AS (
        SELECT 'pg_proc'::regclass::oid, changed
        UNION
        SELECT d.classid, d.objid
        FROM callers JOIN pg_depend AS d ON (d.refclassid, d.refobjid) = (callers.classid, callers.objid)
        WHERE d.classid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_policy'::regclass)
    )
    SELECT classid, objid, polrelid, NULL
    FROM callers JOIN pg_policy AS p ON (p.tableoid, p.oid) = (classid, objid)
$$;
COMMENT ON FUNCTION sync_ext.policies_calling IS
    'internal: the policies that depend on a function, at any depth';

CREATE FUNCTION sync_ext.follow_ddl() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'sync_follow_ddl';
COMMENT ON FUNCTION sync_ext.follow_ddl IS 'internal: keeps versioning in step with migrations';

CREATE EVENT TRIGGER sync_ext_command_start ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION sync_ext.follow_ddl();
CREATE EVENT TRIGGER sync_ext_command_end ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE SCHEMA', 'CREATE INDEX', 'ALTER TYPE',
                 'CREATE FOREIGN TABLE', 'ALTER FOREIGN TABLE', 'CREATE POLICY', 'ALTER POLICY',
                 'CREATE TRIGGER', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'CREATE FUNCTION')
    EXECUTE FUNCTION sync_ext.follow_ddl();
CREATE EVENT TRIGGER sync_ext_drop ON sql_drop EXECUTE FUNCTION sync_ext.follow_ddl();
CREATE EVENT TRIGGER sync_ext_rewrite ON table_rewrite EXECUTE FUNCTION sync_ext.follow_ddl();

ALTER EVENT TRIGGER sync_ext_command_start ENABLE ALWAYS;
ALTER EVENT TRIGGER sync_ext_command_end ENABLE ALWAYS;
ALTER EVENT TRIGGER sync_ext_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER sync_ext_rewrite ENABLE ALWAYS;

