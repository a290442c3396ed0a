-- A publish tries only some filters, and must reach the same queues as trying them all.
\set ECHO none
\i test/include/queue.sql
SELECT setseed(0.25);

CREATE FUNCTION pg_temp.pick(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS
    'SELECT choices[1 + floor(random() * cardinality(choices))]';
CREATE FUNCTION pg_temp.scalar() RETURNS jsonb LANGUAGE sql AS
    $$ SELECT pg_temp.pick('1', '1.0', '10e-1', '0', '-0.0', '"1"', '"a"', '"A"', '""', 'true', 'false', 'null')::jsonb $$;

CREATE FUNCTION pg_temp.document(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(jsonb_object_agg(key, pg_temp.value(depth)), '{}')
    FROM unnest('{a,b,1}'::text[]) AS key WHERE random() < 0.8;
END $$;
CREATE FUNCTION pg_temp.value(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN depth = 0 OR random() < 0.4 THEN pg_temp.scalar()
                WHEN random() < 0.5 THEN pg_temp.document(depth - 1)
                ELSE jsonb_build_array(pg_temp.value(depth - 1), pg_temp.value(depth - 1)) END;
END $$;

CREATE FUNCTION pg_temp.test() RETURNS jsonb LANGUAGE sql AS $$
    SELECT CASE WHEN random() < 0.85 THEN pg_temp.scalar()
           ELSE pg_temp.pick('{"exists": false}', '{"exists": true}', '{"prefix": "a"}', '{"anything-but": 1}',
                             '{"numeric": ["=", 1]}', '{"equals-ignore-case": "a"}')::jsonb END $$;
CREATE FUNCTION pg_temp.filter(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE
        WHEN depth = 0 OR random() < 0.4
            THEN jsonb_build_object(pg_temp.pick('a', 'b', '1'), jsonb_build_array(pg_temp.test(), pg_temp.test()))
        WHEN random() < 0.4 THEN jsonb_build_object(pg_temp.pick('a', 'b', '1'), pg_temp.filter(depth - 1))
        WHEN random() < 0.5
            THEN jsonb_build_object('$or', jsonb_build_array(pg_temp.filter(depth - 1), pg_temp.filter(depth - 1)))
        ELSE pg_temp.filter(depth - 1) || pg_temp.filter(depth - 1) END;
END $$;

SELECT mq.create_topic('t'), count(mq.create('q' || n, max_receives => 0)) FROM generate_series(1, 70) AS n;
CREATE TEMP TABLE messages AS
SELECT n, pg_temp.value(3) AS body, CASE WHEN n % 10 > 0 THEN pg_temp.document(2) END AS headers
FROM generate_series(1, 200) AS n;
CREATE TEMP TABLE verdicts (expected bool, published bool);

DO $$
BEGIN
    FOR round IN 1..4 LOOP
        PERFORM mq.subscribe('t', 'q' || n, CASE n WHEN 1 THEN NULL WHEN 2 THEN '{}' ELSE pg_temp.filter(3) END,
                             pg_temp.pick('headers', 'body'))
        FROM generate_series(1, 70) AS n;

        INSERT INTO verdicts
        SELECT wanted.n IS NOT NULL, sent.n IS NOT NULL
        FROM (SELECT n, queue_name AS queue FROM messages, mq.subscriptions
              WHERE mq.filter_matches(filter, CASE scope WHEN 'body' THEN body ELSE headers END)) AS wanted
            FULL JOIN (SELECT n, queue FROM messages, mq.publish('t', body, headers)) AS sent USING (n, queue);
        COMMIT;
    END LOOP;
END $$;
SELECT count(*) BETWEEN 4000 AND 28000 AS some_match, count(*) FILTER (WHERE expected <> published) FROM verdicts;

-- A batch goes the same ways, and in order.
SELECT count(mq.purge(queue_name)) FROM mq.subscriptions;
SELECT count(*) > 0 FROM (SELECT array_agg(body ORDER BY n), array_agg(headers ORDER BY n), array_agg(n::text ORDER BY n)
                          FROM messages) AS batch (bodies, headers, groups),
    mq.publish_batch('t', bodies, headers, groups);
SELECT count(*) FROM mq.subscriptions
WHERE ARRAY(SELECT group_id::int FROM mq.pop(queue_name, 200))
   <> ARRAY(SELECT n FROM messages
            WHERE mq.filter_matches(filter, CASE scope WHEN 'body' THEN body ELSE headers END) ORDER BY n);

SELECT mq.drop_topic('t'), count(mq.drop('q' || n)) FROM generate_series(1, 70) AS n;
