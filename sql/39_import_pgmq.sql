
-- Copying a queue of the real pgmq.  It runs with the caller's rights; with
-- row_security off, a policy that would leave rows behind raises an error instead.

CREATE FUNCTION mq.import_pgmq(queue text)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
    folded text := sync_ext.fold_case(queue);
    source regclass := to_regclass(format('pgmq.%I', 'q_' || lower(queue)));
    target text := format('mq.%I', 'q_' || folded);
    prefix text;
    table_name text;
    columns text;
    copied bigint;
    last_id bigint;
    highest_id bigint;
BEGIN
    IF queue IS NULL THEN
        RAISE EXCEPTION 'queue must not be null' USING ERRCODE = 'invalid_parameter_value';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = source AND relkind IN ('r', 'p')) THEN
        RAISE EXCEPTION 'pgmq has no queue "%"', queue USING ERRCODE = 'undefined_table';
    ELSIF EXISTS (SELECT FROM pg_trigger
                  WHERE tgrelid = source AND tgfoid = 'sync_ext.queue_changed'::regproc) THEN
        RAISE EXCEPTION 'queue "%" belongs to sync_ext already', queue
            USING ERRCODE = 'duplicate_object';
    ELSIF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE EXCEPTION 'cannot import a queue at this isolation level'
            USING ERRCODE = 'invalid_parameter_value',
                  DETAIL = 'The transaction''s snapshot might not show the latest messages.',
                  HINT = 'Import in a READ COMMITTED transaction.';
    END IF;

    -- This also holds off archiving, which deletes from the queue.
    EXECUTE format('LOCK TABLE %s IN EXCLUSIVE MODE', source);

    IF to_regclass(target) IS NULL THEN
        PERFORM mq.create(queue, max_receives => 0, max_message_bytes => 2147483647,
                          unlogged => relpersistence = 'u')
        FROM pg_class WHERE oid = source;
    END IF;
    EXECUTE format('LOCK TABLE %s IN EXCLUSIVE MODE', target);

    IF NOT EXISTS (SELECT FROM pg_class
                   WHERE oid = target::regclass AND pg_get_userbyid(relowner) = current_user) THEN
        RAISE EXCEPTION 'queue "%" exists, and belongs to another role', queue
            USING ERRCODE = 'insufficient_privilege', HINT = 'Import as that role.';
    ELSIF pg_sequence_last_value(pg_get_serial_sequence(target, 'msg_id')) IS NOT NULL THEN
        RAISE EXCEPTION 'queue "%" exists, and has given out ids of its own', queue
            USING ERRCODE = 'duplicate_object', HINT = 'Drop it with mq.drop() first.';
    END IF;

    last_id := pg_sequence_last_value(pg_get_serial_sequence(source::text, 'msg_id'));
    FOREACH prefix IN ARRAY ARRAY['a_', 'q_'] LOOP
        table_name := prefix || lower(queue);

        -- Older versions of pgmq lack some of the columns.
        SELECT string_agg(attname, ', ') INTO columns
        FROM pg_attribute
        WHERE attrelid = to_regclass(format('pgmq.%I', table_name))
          AND attname IN ('msg_id', 'read_ct', 'enqueued_at', 'last_read_at', 'archived_at',
                          'vt', 'message', 'headers');
        CONTINUE WHEN columns IS NULL;

        EXECUTE format('WITH copies AS (
                            INSERT INTO mq.%4$I (%2$s, group_id) OVERRIDING SYSTEM VALUE
                            SELECT %2$s, %3$s FROM pgmq.%1$I ORDER BY msg_id
                            RETURNING msg_id)
                        SELECT count(*), max(msg_id) FROM copies',
                       table_name, columns,
                       CASE WHEN columns ~ 'headers' THEN 'headers ->> ''x-pgmq-group'''
                            ELSE 'NULL' END,
                       prefix || folded)
        INTO copied, highest_id;
        last_id := greatest(last_id, highest_id);
    END LOOP;

    -- Unlike setval(), this rolls back with the rest.
    IF last_id IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s ALTER msg_id RESTART WITH %s', target, last_id);
        PERFORM nextval(pg_get_serial_sequence(target, 'msg_id'));
    END IF;
    RETURN copied;
END
$$;
COMMENT ON FUNCTION mq.import_pgmq IS
    'copy a queue of the real pgmq, and its archive; returns the number of messages';
