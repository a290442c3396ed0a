-- What clients are written against: names, defaults, hints and the rules of time.
\set ECHO none
\i test/include/queue.sql

SET IntervalStyle = postgres;
SELECT format('%s(%s) -> %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid))
FROM pg_proc
WHERE pronamespace = 'mq'::regnamespace AND proname !~ 'topic|subscribe|publish|filter|tach$'
ORDER BY proname;
SELECT attrelid::regclass, string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = ANY ('{mq.message, mq.job, mq.queue_metrics}'::regclass[])
GROUP BY 1 ORDER BY attrelid::regclass::text;

-- The automatic dead-letter queue has no limit and no expiry, whatever its source has.
SELECT mq.create('q'), mq.create('short', retention => '1 hour', max_receives => 1);
SELECT to_jsonb(q) - 'owner' FROM mq.queues AS q WHERE queue_name = 'q';
SELECT max_receives, retention, dead_letter_queue FROM mq.queues WHERE queue_name = 'short_dlq';

-- Only what is given changes.
CREATE TEMP TABLE before AS SELECT to_jsonb(q) AS settings FROM mq.queues AS q WHERE queue_name = 'short';
SELECT mq.configure('short', notify => true, unlogged => true);
SELECT key, value FROM mq.queues AS q, jsonb_each(to_jsonb(q)), before
WHERE queue_name = 'short' AND value <> settings -> key ORDER BY key;

\set VERBOSITY default
SELECT mq.create('short');
SELECT mq.send('q', to_jsonb(repeat('x', 1048576)));
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT mq.read('q', batch_window => 1);
ROLLBACK;
\set VERBOSITY terse

-- The limits themselves are allowed.
SELECT count(*) FROM mq.send_batch('q', array_fill('0'::jsonb, '{100000}'));
SELECT count(*) FROM mq.read('q', wait => 60, batch_window => 300);
SELECT count(*) FROM mq.pop('q', 100000);
SELECT mq.purge('q');

-- Times come from the queue unless the call has its own, and keep their fractions.
SELECT mq.configure('q', visibility_timeout => '7 min', default_delay => '1 hour');
SELECT count(mq.send('q', '1', delay => delay)) FROM unnest('{NULL, 600.25, 0, 0}'::float8[]) AS delay;
SELECT count(*) FROM mq.read('q');
SELECT count(*) FROM mq.read('q', vt => 90.5);
SELECT vt - coalesce(last_read_at, enqueued_at) FROM mq.q_q ORDER BY msg_id;

UPDATE mq.q_q SET enqueued_at = now() - interval '1000 s' WHERE vt > now() + '50 min';
SELECT oldest_msg_age_sec / 100 FROM mq.metrics('q');
SELECT mq.purge('q'), mq.configure('q', default_delay => '0', max_receives => 0);
SELECT queue_length, oldest_msg_age_sec, total_messages FROM mq.metrics('q');

-- A back-off doubles up to 15 minutes, and the messages of one read spread out.
INSERT INTO mq.q_q (message, read_ct) SELECT '0', n FROM unnest('{5, 6, 40}'::int[]) AS n, generate_series(1, 50);
CREATE TEMP TABLE held AS SELECT * FROM mq.read('q', qty => 150);
SELECT count(DISTINCT receipt), count(mq.nack('q', receipt)) FROM held;
SELECT read_ct, most,
       min(vt) >= min(last_read_at) + most / 2 AND max(vt) <= clock_timestamp() + most AS within,
       max(vt) - min(vt) > most / 4 AS spread
FROM mq.q_q, least(interval '1 s' * 2 ^ (read_ct - 1), '15 min') AS most
GROUP BY 1, 2 ORDER BY 1;
SELECT mq.purge('q');

-- Work that is done with a stale receipt is undone.
CREATE TEMP TABLE work (by text);
SELECT mq.send('q', '1') > 0;
SELECT receipt AS slow FROM mq.read('q', vt => 0) \gset
SELECT receipt AS quick FROM mq.read('q') \gset
INSERT INTO work VALUES ('slow') RETURNING mq.ack('q', :'slow');
\echo :SQLSTATE
INSERT INTO work VALUES ('quick') RETURNING mq.ack('q', :'quick');
TABLE work;

SELECT mq.drop('q'), mq.drop('short'), mq.drop('q_dlq');
