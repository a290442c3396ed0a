-- The code on a queue's tables runs as their owner, for whoever sends or reads.  So
-- TRIGGER or REFERENCES on one, which GRANT ALL gives, must not let a role add any.

CREATE FUNCTION sync_ext.guard_queue_tables()
RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    target regclass;
    too_new boolean;
BEGIN
    SELECT code.relid, c.oid IS NULL INTO target, too_new
    FROM pg_event_trigger_ddl_commands() AS command,
        LATERAL (SELECT tgrelid, current_user FROM pg_trigger AS t
                 WHERE t.tableoid = command.classid AND t.oid = command.objid
                 UNION ALL
                 -- A foreign key's action fires the triggers of the referencing table.
                 SELECT confrelid, pg_get_userbyid(r.relowner)
                 FROM pg_class AS r JOIN pg_constraint ON conrelid = r.oid
                 WHERE r.tableoid = command.classid AND r.oid = command.objid AND contype = 'f'
                   AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
                ) AS code (relid, author)
        LEFT JOIN pg_class AS c ON c.oid = code.relid
    WHERE (pg_identify_object('pg_class'::regclass, code.relid, 0)).schema IN ('mq', 'pgmq')
      -- A table that is newer than our snapshot is not ours, and may be a queue's.
      AND (c.oid IS NULL
           OR NOT pg_has_role(author, c.relowner, 'USAGE')
              AND EXISTS (SELECT FROM pg_class AS q JOIN pg_trigger ON tgrelid = q.oid
                          WHERE q.relnamespace = c.relnamespace
                            AND tgfoid IN (SELECT oid FROM pg_proc WHERE proname = 'queue_changed'
                                           AND pronamespace = 'sync_ext'::regnamespace)
                            AND q.relname = regexp_replace(c.relname, '^[a-z]+_', 'q_')::name));

    IF too_new THEN
        RAISE EXCEPTION 'could not serialize access due to concurrent creation of %', target
            USING ERRCODE = 'serialization_failure';
    ELSIF FOUND THEN
        RAISE EXCEPTION 'only the owner of % can give it a trigger or a cascading foreign key',
                target
            USING ERRCODE = 'insufficient_privilege',
                  DETAIL = 'Its queue would run the code with the owner''s rights.';
    END IF;
END
$$;
COMMENT ON FUNCTION sync_ext.guard_queue_tables IS
    'internal: keeps other roles'' code off a queue''s tables';

CREATE EVENT TRIGGER sync_ext_queue_guard ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER', 'CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA')
    EXECUTE FUNCTION sync_ext.guard_queue_tables();
ALTER EVENT TRIGGER sync_ext_queue_guard ENABLE ALWAYS;

CREATE FUNCTION sync_ext.follow_queue_ddl()
RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_follow_ddl';
COMMENT ON FUNCTION sync_ext.follow_queue_ddl IS
    'internal: gives a queue''s other tables its owner and its row-level security';

CREATE EVENT TRIGGER sync_ext_queue_follow ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE')
    EXECUTE FUNCTION sync_ext.follow_queue_ddl();
ALTER EVENT TRIGGER sync_ext_queue_follow ENABLE ALWAYS;
