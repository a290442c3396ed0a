-- The pgmq bindings: reading by group.
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION pgmq;
SELECT pgmq.create('plain'), pgmq.create('indexed'), pgmq.create_fifo_index('indexed');
SELECT pgmq.create_fifo_index('indexed'), mq.configure('indexed');
SELECT indexname FROM pg_indexes WHERE indexname LIKE '%fifo_idx';

CREATE FUNCTION pg_temp.send(queue text, name text) RETURNS bigint LANGUAGE sql AS
$$ SELECT pgmq.send(queue, '0', jsonb_build_object('x-pgmq-group', name)) $$;

-- What each way of reading should give, from the table alone.
CREATE FUNCTION pg_temp.model(queue text, way text, qty int) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    EXECUTE format($q$
        WITH m AS (SELECT msg_id, vt <= clock_timestamp() AS visible,
                          min(msg_id) OVER (PARTITION BY headers ->> 'x-pgmq-group') AS head
                   FROM pgmq.%I),
        free AS (SELECT *, rank() OVER (PARTITION BY head ORDER BY msg_id) FROM m
                 WHERE visible AND head IN (SELECT msg_id FROM m WHERE visible))
        SELECT ARRAY(SELECT msg_id FROM free WHERE rank = 1 OR $1 <> '_head'
                     ORDER BY CASE WHEN $1 <> '' THEN rank END, head, msg_id LIMIT $2)$q$,
        'q_' || queue) INTO ids USING way, qty;
    RETURN ids;
END
$$;

-- Send, read, delete and release at random, and compare each read with that.
CREATE FUNCTION pg_temp.exercise(queue text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    way text;
    qty int;
    expected bigint[];
    ids bigint[];
    total int := 0;
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1..300 LOOP
        PERFORM pg_temp.send(queue, (ARRAY['a', 'b', 'c', 'd', '', NULL])[1 + floor(random() * 6)])
        FROM generate_series(1, floor(random() * 5)::int);

        way := (ARRAY['', '_rr', '_head'])[1 + floor(random() * 3)];
        qty := 1 + floor(random() * 6);
        expected := pg_temp.model(queue, way, qty);
        EXECUTE format('SELECT ARRAY(SELECT msg_id FROM pgmq.read_grouped%s($1, 600, $2))', way)
        INTO ids USING queue, qty;
        ASSERT ids = expected, format('round %s, %s: %s, not %s', round, way, ids, expected);
        total := total + cardinality(ids);

        PERFORM pgmq.delete(queue, id) FROM unnest(ids) AS id WHERE random() < 0.8;
        IF round % 6 = 0 THEN
            EXECUTE format('UPDATE pgmq.%I SET vt = now()', 'q_' || queue);
        END IF;
    END LOOP;
    PERFORM pgmq.purge_queue(queue);
    RETURN total > 300;
END
$$;
SELECT pg_temp.exercise('plain'), pg_temp.exercise('indexed');

-- Behind a deep busy group, every other group is served, and each in order.
SELECT count(pg_temp.send('indexed', 'deep')) FROM generate_series(1, 500);
SELECT count(*) FROM pgmq.read_grouped('indexed', 600, 1);
SELECT count(pg_temp.send('indexed', nullif(i % 50, 0)::text)) FROM generate_series(1, 150) AS i;
CREATE TEMP TABLE served (turn serial, msg_id bigint, name text);
DO $$
BEGIN
    FOR i IN 1..151 LOOP
        INSERT INTO served (msg_id, name)
        SELECT msg_id, headers ->> 'x-pgmq-group' FROM pgmq.read_grouped('indexed', 600, 1);
        PERFORM pgmq.delete('indexed', ARRAY(SELECT msg_id FROM served));
    END LOOP;
END
$$;
SELECT count(*), count(*) FILTER (WHERE name = 'deep'), count(*) FILTER (WHERE before > msg_id)
FROM (SELECT *, lag(msg_id) OVER (PARTITION BY name ORDER BY turn) AS before FROM served) AS s;
SELECT count(pg_temp.send('indexed', i::text)) FROM generate_series(1, 40) AS i;
SELECT count(*) FROM pgmq.read_grouped_head_with_poll('indexed', 600, 100);

-- Many groups are served in rotation, and a few oldest first.
CREATE FUNCTION pg_temp.serve(groups int) RETURNS SETOF int LANGUAGE plpgsql AS $$
DECLARE
    message pgmq.message_record;
BEGIN
    PERFORM pgmq.create('turns'), pgmq.create_fifo_index('turns');
    PERFORM pg_temp.send('turns', 'deep') FROM generate_series(1, 100);
    PERFORM pgmq.read_grouped('turns', 600, 1);
    PERFORM pg_temp.send('turns', (99 - i / 5)::text) FROM generate_series(0, 5 * groups - 1) AS i;
    FOR i IN 1..2 * groups LOOP
        message := pgmq.read_grouped('turns', 600, 1);
        PERFORM pgmq.delete('turns', message.msg_id);
        RETURN NEXT message.headers ->> 'x-pgmq-group';
    END LOOP;
    PERFORM pgmq.drop_queue('turns');
END
$$;
SELECT count(DISTINCT name) FROM pg_temp.serve(32) AS name;
SELECT array_agg(name) FROM pg_temp.serve(6) AS name;

-- Plain SQL need only write the header.
SELECT pgmq.create('direct');
INSERT INTO pgmq.q_direct (vt, headers)
VALUES (now(), '{"x-pgmq-group": "a"}'), (now(), '{"x-pgmq-group": "a"}'), (now(), NULL);
SELECT array_agg(msg_id) FROM pgmq.read_grouped_head('direct', 0, 10);
UPDATE pgmq.q_direct SET headers = '{"x-pgmq-group": 7}' WHERE msg_id = 2;
UPDATE pgmq.q_direct SET headers = NULL WHERE msg_id = 1;
SELECT pgmq.create_fifo_indexes_all();
SELECT msg_id, group_id FROM pgmq.q_direct ORDER BY 1;
SELECT array_agg(msg_id) FROM pgmq.read_grouped_head('direct', 0, 10);

SELECT bool_and(pgmq.drop_queue(queue_name)) FROM pgmq.list_queues();
SET client_min_messages = warning;
DROP EXTENSION pgmq;
DROP SCHEMA pgmq;
