\echo Use "CREATE EXTENSION pgmq CASCADE" to load this file. \quit

-- The names, arguments and results of pgmq 1.12, bound to the queues of sync_ext.
-- Each function checks the caller's rights on the queue itself.

-- Roles may be allowed to create in the schema.  So it stays off the search path,
-- and calls into it give exact types, which no overload can better.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The schema outlives the extension, so it may be one that the real pgmq left.
-- Whoever can put an overload beside our functions runs as their callers.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_namespace AS n,
                   LATERAL (SELECT n.nspowner
                            UNION SELECT proowner FROM pg_proc WHERE pronamespace = n.oid
                           ) AS holders (holder)
                   JOIN pg_roles AS r ON r.oid = holder
               WHERE n.nspname = 'pgmq' AND NOT r.rolsuper) THEN
        RAISE EXCEPTION 'schema "pgmq" and the functions in it must belong to superusers'
            USING ERRCODE = 'object_not_in_prerequisite_state',
                  HINT = 'Use ALTER SCHEMA pgmq OWNER TO, and move the functions.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA pgmq TO PUBLIC;

CREATE TYPE pgmq.message_record AS (
    msg_id bigint,
    read_ct int,
    enqueued_at timestamptz,
    last_read_at timestamptz,
    vt timestamptz,
    message jsonb,
    headers jsonb);
COMMENT ON TYPE pgmq.message_record IS 'a message, as the functions that read return it';

CREATE TYPE pgmq.queue_record AS (
    queue_name varchar,
    is_partitioned boolean,
    is_unlogged boolean,
    created_at timestamptz);
COMMENT ON TYPE pgmq.queue_record IS 'a row of pgmq.list_queues()';

CREATE TYPE pgmq.metrics_result AS (
    queue_name text,
    queue_length bigint,
    newest_msg_age_sec int,
    oldest_msg_age_sec int,
    total_messages bigint,
    scrape_time timestamptz,
    queue_visible_length bigint);
COMMENT ON TYPE pgmq.metrics_result IS 'the counts of a queue''s messages';


-- Queues

CREATE FUNCTION pgmq.format_table_name(queue_name text, prefix text)
RETURNS text LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'pgmq_format_table_name';
CREATE FUNCTION pgmq.validate_queue_name(queue_name text)
RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'pgmq_validate_queue_name';

CREATE TABLE pgmq.meta (
    queue_name varchar NOT NULL UNIQUE,
    is_partitioned boolean NOT NULL,
    is_unlogged boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now());
CREATE UNIQUE INDEX meta_table_name_key
ON pgmq.meta (pgmq.format_table_name(queue_name::text, 'q'::text));
ALTER TABLE pgmq.meta REPLICA IDENTITY USING INDEX meta_queue_name_key;
COMMENT ON TABLE pgmq.meta IS 'the queues that pgmq.create() was called for';
GRANT SELECT ON pgmq.meta TO PUBLIC;
SELECT pg_extension_config_dump('pgmq.meta', '');

-- In place of foreign keys, which a parallel restore would trip over: it loads an
-- extension's tables in no order.  The lock waits out a binding that is being made.
CREATE FUNCTION sync_ext.pgmq_unlisted()
RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    LOCK TABLE pgmq.topic_bindings IN SHARE ROW EXCLUSIVE MODE;
    DELETE FROM pgmq.topic_bindings WHERE queue_name = OLD.queue_name;
    DELETE FROM sync_ext.pgmq_throttles WHERE queue_name = OLD.queue_name;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION sync_ext.pgmq_unlisted IS 'internal: removes what referred to a queue';

CREATE TRIGGER unlisted AFTER DELETE ON pgmq.meta
FOR EACH ROW EXECUTE FUNCTION sync_ext.pgmq_unlisted();
ALTER TABLE pgmq.meta ENABLE ALWAYS TRIGGER unlisted;

CREATE FUNCTION sync_ext.pgmq_listed_name(queue_name text, missing_ok boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text := (SELECT m.queue_name FROM pgmq.meta AS m
                    WHERE pgmq.format_table_name(m.queue_name::text, 'q'::text)
                        = pgmq.format_table_name($1, 'q'::text));
BEGIN
    IF coalesce(queue_name, '') = '' THEN
        RAISE EXCEPTION 'a queue''s name cannot be NULL or empty';
    ELSIF listed IS NULL AND NOT missing_ok THEN
        RAISE EXCEPTION 'queue "%" does not exist', queue_name
            USING HINT = 'Call pgmq.create() first.';
    END IF;
    RETURN listed;
END
$$;
COMMENT ON FUNCTION sync_ext.pgmq_listed_name IS 'internal: a name as pgmq.meta spells it';

-- Whoever has TRIGGER or REFERENCES on these tables could have code run as the
-- superuser who calls this.  A replica fires only the triggers that are ours.
CREATE FUNCTION sync_ext.pgmq_unlist(table_name text)
RETURNS void LANGUAGE sql
SET search_path = pg_catalog, pg_temp SET session_replication_role = replica AS $$
    DELETE FROM pgmq.meta
    WHERE pgmq.format_table_name(queue_name::text, 'q'::text) = table_name;
$$;
COMMENT ON FUNCTION sync_ext.pgmq_unlist IS 'internal: removes a row of pgmq.meta';
REVOKE EXECUTE ON FUNCTION sync_ext.pgmq_unlist FROM PUBLIC;

-- However a queue goes, its bindings must not pass to the next one of that name.
CREATE FUNCTION sync_ext.pgmq_forget_dropped()
RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_name text;
BEGIN
    FOR table_name IN
        SELECT object_name FROM pg_event_trigger_dropped_objects()
        WHERE object_type = 'table' AND schema_name IN ('pgmq', 'mq')
          AND starts_with(object_name, 'q_')
          AND to_regclass(format('pgmq.%I', object_name)) IS NULL
          AND to_regclass(format('mq.%I', object_name)) IS NULL
    LOOP
        PERFORM sync_ext.pgmq_unlist(table_name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION sync_ext.pgmq_forget_dropped IS 'internal: keeps pgmq.meta true';

CREATE EVENT TRIGGER pgmq_forget_dropped ON sql_drop
EXECUTE FUNCTION sync_ext.pgmq_forget_dropped();
ALTER EVENT TRIGGER pgmq_forget_dropped ENABLE ALWAYS;

CREATE FUNCTION pgmq.create(queue_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_create';
CREATE FUNCTION pgmq.create_non_partitioned(queue_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_create';
CREATE FUNCTION pgmq.create_unlogged(queue_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_create_unlogged';
CREATE FUNCTION pgmq.create_fifo_index(queue_name text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_create_fifo_index';

CREATE FUNCTION pgmq.create_fifo_indexes_all()
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmq.create_fifo_index(queue_name::text) FROM pgmq.meta ORDER BY queue_name;
    SELECT NULL::void;
$$;

CREATE FUNCTION pgmq.create_partitioned(
    queue_name text, partition_interval text DEFAULT '10000',
    retention_interval text DEFAULT '100000')
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE EXCEPTION 'partitioned queues and archives are not supported'
        USING ERRCODE = 'feature_not_supported',
              HINT = 'Call pgmq.create(), and give the queue a retention with mq.configure().';
END
$$;

CREATE FUNCTION pgmq.convert_archive_partitioned(
    table_name text, partition_interval text DEFAULT '10000',
    retention_interval text DEFAULT '100000', leading_partition int DEFAULT 10)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmq.create_partitioned(table_name, partition_interval, retention_interval);
$$;

CREATE FUNCTION pgmq.drop_queue(queue_name text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'mq_drop';

CREATE FUNCTION pgmq.drop_queue(queue_name text, partitioned boolean)
RETURNS boolean LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmq.drop_queue(queue_name);
    SELECT true;
$$;

CREATE FUNCTION pgmq.purge_queue(queue_name text)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'mq_purge';

CREATE FUNCTION pgmq.detach_archive(queue_name text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS 'BEGIN END';

CREATE FUNCTION pgmq.acquire_queue_lock(queue_name text)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT pg_advisory_xact_lock(hashtext('pgmq.queue_' || queue_name));
$$;

CREATE FUNCTION pgmq.list_queues()
RETURNS SETOF pgmq.queue_record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pgmq.meta;
$$;

CREATE FUNCTION pgmq.metrics(queue_name text)
RETURNS pgmq.metrics_result LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_metrics';

CREATE FUNCTION pgmq.metrics_all()
RETURNS SETOF pgmq.metrics_result LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_metrics_all';


-- Messages

CREATE FUNCTION pgmq.send(queue_name text, msg jsonb)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, delay int)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, delay timestamptz)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb, delay int)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';
CREATE FUNCTION pgmq.send(queue_name text, msg jsonb, headers jsonb, delay timestamptz)
RETURNS SETOF bigint LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'pgmq_send';

CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[])
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], headers jsonb[])
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], delay int)
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], delay timestamptz)
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';
CREATE FUNCTION pgmq.send_batch(queue_name text, msgs jsonb[], headers jsonb[], delay int)
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';
CREATE FUNCTION pgmq.send_batch(
    queue_name text, msgs jsonb[], headers jsonb[], delay timestamptz)
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch';

CREATE FUNCTION pgmq.read(queue_name text, vt int, qty int, conditional jsonb DEFAULT '{}')
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read';
CREATE FUNCTION pgmq.read_with_poll(
    queue_name text, vt int, qty int, max_poll_seconds int DEFAULT 5,
    poll_interval_ms int DEFAULT 100, conditional jsonb DEFAULT '{}')
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read';

CREATE FUNCTION pgmq.read_grouped(queue_name text, vt int, qty int)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped';
CREATE FUNCTION pgmq.read_grouped_with_poll(
    queue_name text, vt int, qty int, max_poll_seconds int DEFAULT 5,
    poll_interval_ms int DEFAULT 100)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped';

CREATE FUNCTION pgmq.read_grouped_rr(queue_name text, vt int, qty int)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped_rr';
CREATE FUNCTION pgmq.read_grouped_rr_with_poll(
    queue_name text, vt int, qty int, max_poll_seconds int DEFAULT 5,
    poll_interval_ms int DEFAULT 100)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped_rr';

CREATE FUNCTION pgmq.read_grouped_head(queue_name text, vt int, qty int)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped_head';
CREATE FUNCTION pgmq.read_grouped_head_with_poll(
    queue_name text, vt int, qty int, max_poll_seconds int DEFAULT 5,
    poll_interval_ms int DEFAULT 100)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_read_grouped_head';

CREATE FUNCTION pgmq.pop(queue_name text, qty int DEFAULT 1)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_pop';

CREATE FUNCTION pgmq.set_vt(queue_name text, msg_id bigint, vt int)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_set_vt';
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_id bigint, vt timestamptz)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_set_vt';
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_ids bigint[], vt int)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_set_vt';
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_ids bigint[], vt timestamptz)
RETURNS SETOF pgmq.message_record LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_set_vt';

-- Clients from before pgmq had those four, pgmq-js among them, send untyped
-- parameters.  Such a call fits all of them, and so needs one that it fits better.
CREATE FUNCTION pgmq.set_vt(queue_name text, msg_id text, vt text)
RETURNS SETOF pgmq.message_record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pgmq.set_vt(queue_name, msg_id::bigint, vt::int);
$$;

CREATE FUNCTION pgmq.delete(queue_name text, msg_id bigint)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_delete';
CREATE FUNCTION pgmq.delete(queue_name text, msg_ids bigint[])
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_delete_batch';

CREATE FUNCTION pgmq.archive(queue_name text, msg_id bigint)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_archive';
CREATE FUNCTION pgmq.archive(queue_name text, msg_ids bigint[])
RETURNS SETOF bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_archive_batch';


-- Topics.  A binding can draw any sender's messages, so making one takes INSERT on
-- this table, which nobody has until a superuser grants it.

CREATE TABLE pgmq.topic_bindings (
    pattern text NOT NULL,
    queue_name text NOT NULL,
    bound_at timestamptz NOT NULL DEFAULT now(),
    compiled_regex text GENERATED ALWAYS AS (
        '^' || replace(replace(regexp_replace(pattern, '[^[:alnum:]_*#-]' COLLATE "C",
                                              E'\\\\\\&', 'g'),
                               '*', '[^.]+'), '#', '.*') || '$') STORED,
    CONSTRAINT topic_bindings_unique_pattern_queue UNIQUE (pattern, queue_name));
ALTER TABLE pgmq.topic_bindings
    REPLICA IDENTITY USING INDEX topic_bindings_unique_pattern_queue;
COMMENT ON TABLE pgmq.topic_bindings IS 'which routing keys lead to which queues';
SELECT pg_extension_config_dump('pgmq.topic_bindings', '');

CREATE FUNCTION pgmq.validate_routing_key(routing_key text)
RETURNS boolean LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'pgmq_validate_routing_key';
CREATE FUNCTION pgmq.validate_topic_pattern(pattern text)
RETURNS boolean LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'pgmq_validate_topic_pattern';

CREATE FUNCTION pgmq.bind_topic(pattern text, queue_name text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pgmq.validate_topic_pattern($1);
    INSERT INTO pgmq.topic_bindings VALUES ($1, sync_ext.pgmq_listed_name($2))
    ON CONFLICT DO NOTHING;
END
$$;

CREATE FUNCTION pgmq.unbind_topic(pattern text, queue_name text)
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text := sync_ext.pgmq_listed_name(queue_name, missing_ok => true);
BEGIN
    IF coalesce(pattern, '') = '' THEN
        PERFORM pgmq.validate_topic_pattern(pattern);
    END IF;
    DELETE FROM pgmq.topic_bindings AS b WHERE b.pattern = $1 AND b.queue_name = listed;
    RETURN FOUND;
END
$$;

CREATE FUNCTION pgmq.list_topic_bindings()
RETURNS TABLE (pattern text, queue_name text, bound_at timestamptz, compiled_regex text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pgmq.topic_bindings ORDER BY bound_at DESC, pattern, queue_name;
$$;

CREATE FUNCTION pgmq.list_topic_bindings(queue_name text)
RETURNS TABLE (pattern text, queue_name text, bound_at timestamptz, compiled_regex text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pgmq.list_topic_bindings() AS b
    WHERE sync_ext.fold_case(b.queue_name) = sync_ext.fold_case($1);
$$;

CREATE FUNCTION pgmq.test_routing(routing_key text)
RETURNS TABLE (pattern text, queue_name text, compiled_regex text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT pgmq.validate_routing_key(routing_key);
    SELECT pattern, queue_name, compiled_regex FROM pgmq.topic_bindings
    WHERE routing_key ~ compiled_regex ORDER BY pattern, queue_name;
$$;

CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_topic';
CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb, delay int)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_topic';
CREATE FUNCTION pgmq.send_topic(routing_key text, msg jsonb, headers jsonb, delay int)
RETURNS int LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_topic';

CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[])
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], headers jsonb[])
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], delay int)
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';
CREATE FUNCTION pgmq.send_batch_topic(routing_key text, msgs jsonb[], delay timestamptz)
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';
CREATE FUNCTION pgmq.send_batch_topic(
    routing_key text, msgs jsonb[], headers jsonb[], delay int)
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';
CREATE FUNCTION pgmq.send_batch_topic(
    routing_key text, msgs jsonb[], headers jsonb[], delay timestamptz)
RETURNS TABLE (queue_name text, msg_id bigint)
LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_send_batch_topic';


-- Notification of inserts

CREATE TABLE sync_ext.pgmq_throttles (
    queue_name varchar PRIMARY KEY,
    throttle_interval_ms int NOT NULL CHECK (throttle_interval_ms >= 0));
COMMENT ON TABLE sync_ext.pgmq_throttles IS 'internal: the queues that notify of inserts';
SELECT pg_extension_config_dump('sync_ext.pgmq_throttles', '');

CREATE FUNCTION sync_ext.pgmq_throttle_changed()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_throttle_changed';
COMMENT ON FUNCTION sync_ext.pgmq_throttle_changed IS 'internal: tells senders of a change';
REVOKE EXECUTE ON FUNCTION sync_ext.pgmq_throttle_changed FROM PUBLIC;

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON sync_ext.pgmq_throttles
FOR EACH ROW EXECUTE FUNCTION sync_ext.pgmq_throttle_changed();
ALTER TABLE sync_ext.pgmq_throttles ENABLE ALWAYS TRIGGER changed;

CREATE FUNCTION sync_ext.pgmq_set_throttle(queue_name text, throttle_interval_ms int)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_set_throttle';
COMMENT ON FUNCTION sync_ext.pgmq_set_throttle IS 'internal: for the owner; null disables';

CREATE FUNCTION sync_ext.pgmq_last_notified_at(queue_name text)
RETURNS timestamptz LANGUAGE c AS 'MODULE_PATHNAME', 'pgmq_last_notified_at';
COMMENT ON FUNCTION sync_ext.pgmq_last_notified_at IS 'internal: since the server started';

CREATE VIEW pgmq.notify_insert_throttle AS
SELECT *, sync_ext.pgmq_last_notified_at(queue_name) AS last_notified_at
FROM sync_ext.pgmq_throttles;
COMMENT ON VIEW pgmq.notify_insert_throttle IS 'the queues that notify of inserts';
GRANT SELECT ON pgmq.notify_insert_throttle TO PUBLIC;

CREATE FUNCTION pgmq.enable_notify_insert(queue_name text, throttle_interval_ms int DEFAULT 250)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (throttle_interval_ms >= 0) IS NOT TRUE THEN
        RAISE EXCEPTION 'throttle_interval_ms must be non-negative';
    END IF;
    PERFORM sync_ext.pgmq_set_throttle(sync_ext.pgmq_listed_name(queue_name),
                                       throttle_interval_ms);
END
$$;

CREATE FUNCTION pgmq.update_notify_insert(queue_name text, throttle_interval_ms int)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text := sync_ext.pgmq_listed_name(queue_name);
BEGIN
    IF NOT EXISTS (SELECT FROM pgmq.notify_insert_throttle AS t WHERE t.queue_name = listed) THEN
        RAISE EXCEPTION 'queue "%" does not have notify_insert enabled', queue_name
            USING HINT = 'Call pgmq.enable_notify_insert() instead.';
    END IF;
    PERFORM pgmq.enable_notify_insert(listed, throttle_interval_ms);
END
$$;

CREATE FUNCTION pgmq.disable_notify_insert(queue_name text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    listed text := sync_ext.pgmq_listed_name(queue_name, missing_ok => true);
BEGIN
    IF listed IS NOT NULL THEN
        PERFORM sync_ext.pgmq_set_throttle(listed, NULL);
    END IF;
END
$$;

CREATE FUNCTION pgmq.list_notify_insert_throttles()
RETURNS TABLE (queue_name text, throttle_interval_ms int, last_notified_at timestamptz)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM pgmq.notify_insert_throttle ORDER BY queue_name;
$$;

CREATE FUNCTION pgmq.notify_queue_listeners()
RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_notify(concat_ws('.', 'pgmq', TG_TABLE_NAME, TG_OP), NULL);
    RETURN NEW;
END
$$;


-- One comment serves all the overloads of a name.
DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format('COMMENT ON FUNCTION %s IS %L', p.oid::regprocedure, purpose)
        FROM pg_proc AS p JOIN (VALUES
            ('acquire_queue_lock', 'take an advisory lock on a name until commit'),
            ('archive', 'move messages to the archive'),
            ('bind_topic', 'route the keys that match a pattern to a queue'),
            ('convert_archive_partitioned', 'not supported: see retention in mq.configure'),
            ('create', 'create a queue, unless it exists'),
            ('create_fifo_index', 'index a queue for the grouped reads'),
            ('create_fifo_indexes_all', 'index every queue for the grouped reads'),
            ('create_non_partitioned', 'create a queue, unless it exists'),
            ('create_partitioned', 'not supported: see retention in mq.configure'),
            ('create_unlogged', 'create a queue that a crash empties'),
            ('delete', 'remove messages'),
            ('detach_archive', 'does nothing, as in pgmq'),
            ('disable_notify_insert', 'stop notifying of inserts'),
            ('drop_queue', 'drop a queue and its archive'),
            ('enable_notify_insert', 'notify pgmq.q_<name>.INSERT of inserts'),
            ('format_table_name', 'the name of a queue''s table'),
            ('list_notify_insert_throttles', 'the queues that notify of inserts'),
            ('list_queues', 'the rows of pgmq.meta'),
            ('list_topic_bindings', 'the bindings, newest first'),
            ('metrics', 'count a queue''s messages'),
            ('metrics_all', 'count the messages of each queue that the caller may monitor'),
            ('notify_queue_listeners', 'a trigger that notifies, with no throttle'),
            ('pop', 'read messages and remove them'),
            ('purge_queue', 'remove every message, and count them'),
            ('read', 'read messages, and hide them for vt seconds'),
            ('read_grouped', 'read in order, group after group'),
            ('read_grouped_head', 'read the first message of each free group'),
            ('read_grouped_head_with_poll', 'read_grouped_head, waiting for a message'),
            ('read_grouped_rr', 'read in order, from each free group in turn'),
            ('read_grouped_rr_with_poll', 'read_grouped_rr, waiting for a message'),
            ('read_grouped_with_poll', 'read_grouped, waiting for a message'),
            ('read_with_poll', 'read, waiting for a message'),
            ('send', 'send a message'),
            ('send_batch', 'send messages'),
            ('send_batch_topic', 'send messages to each queue bound to a routing key'),
            ('send_topic', 'send a message to each queue bound to a routing key'),
            ('set_vt', 'set when messages become visible'),
            ('test_routing', 'the bindings that a routing key matches'),
            ('unbind_topic', 'undo bind_topic'),
            ('update_notify_insert', 'change the throttle of a queue that notifies'),
            ('validate_queue_name', 'refuse a name that is too long'),
            ('validate_routing_key', 'refuse a malformed routing key'),
            ('validate_topic_pattern', 'refuse a malformed pattern')
        ) AS purposes (name, purpose) ON p.proname = name
        WHERE p.pronamespace = 'pgmq'::regnamespace
    LOOP
        EXECUTE command;
    END LOOP;
END
$$;
