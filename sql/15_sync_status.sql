-- Monitoring versioned tables.

CREATE FUNCTION sync_ext.table_status()
RETURNS TABLE (
    tbl regclass, base_ttl interval, delta_ttl interval, tombstones text, conflict text,
    resolver text, set_columns name[], exclude_columns name[], partition_by name,
    notify boolean, topic text,
    delta_table text, delta_rows bigint, delta_bytes bigint, oldest_delta_at timestamptz,
    base_syncs bigint, delta_syncs bigint, sync_ms double precision, sync_errors bigint,
    conflicts bigint, conflicts_rejected bigint,
    last_purge_at timestamptz, purged_rows bigint,
    last_reset_at timestamptz, last_reset_reason text)
LANGUAGE c ROWS 20 AS 'MODULE_PATHNAME', 'sync_table_status';
COMMENT ON FUNCTION sync_ext.table_status IS 'internal: the rows of sync.tables';

CREATE VIEW sync.tables AS SELECT * FROM sync_ext.table_status();
COMMENT ON VIEW sync.tables IS 'the versioned tables, with their settings and counters';
GRANT SELECT ON sync.tables TO PUBLIC;

CREATE VIEW sync_ext.table_health WITH (security_barrier) AS
SELECT problems.severity, t.tbl::text AS object, problems.problem, problems.hint
FROM sync_ext.table_status() AS t,
    LATERAL (
        SELECT 'warning', 'purging is behind',
               'Check that the worker runs, or call sync.purge().'
        WHERE t.oldest_delta_at < statement_timestamp() - t.delta_ttl - interval '5 minutes'
        UNION ALL
        SELECT 'error', 'its side tables are missing',
               'Call sync.configure() with no settings.'
        WHERE t.delta_rows IS NULL AND t.base_syncs IS NOT NULL -- both are null while it is locked
        UNION ALL
        SELECT 'error', format('its topic %s is missing, or is not the one it was given', t.topic),
               'Writes fail. Call sync.configure() with a topic, or with an empty name.'
        WHERE t.topic IS NOT NULL
          AND t.tbl NOT IN (SELECT tgconstrrelid FROM pg_trigger
                            WHERE tgfoid = (SELECT to_regproc('sync_ext.topic_source')))
        UNION ALL
        SELECT 'error',
               format('a versioning trigger on %s is disabled or missing', member),
               'Changes are not reaching clients. Call sync.configure() with no settings.'
        -- pg_partition_tree() would wait for locks.
        FROM (WITH RECURSIVE tree (member) AS (
                  SELECT t.tbl
                  UNION SELECT inhrelid::regclass FROM tree JOIN pg_inherits ON inhparent = member)
              TABLE tree) AS members
        WHERE 4 > (SELECT count(DISTINCT tgfoid) FROM pg_trigger
                   WHERE tgrelid = member AND tgenabled IN ('A', 'O')
                     AND tgfoid IN ('sync_ext.before_delete'::regproc, 'sync_ext.before_row'::regproc,
                                    'sync_ext.after_row'::regproc, 'sync_ext.after_statement'::regproc))
    ) AS problems (severity, problem, hint)
UNION ALL
SELECT 'warning', c.oid::regclass::text, 'this history belongs to no versioned table',
       'Drop it, with the tombstones and receipts beside it.'
FROM pg_depend JOIN pg_class AS c ON (c.tableoid, c.oid) = (classid, objid)
WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'sync_ext'::regnamespace
  AND c.relkind = 'r' AND c.relname LIKE '%\_delta' AND pg_has_role(c.relowner, 'USAGE')
  AND format('sync_ext.%I', c.relname) NOT IN (SELECT delta_table FROM sync_ext.table_status());
COMMENT ON VIEW sync_ext.table_health IS 'internal: the versioned tables in sync_ext.health';

