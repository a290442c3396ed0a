-- The pgmq bindings: queues, sending, reading and settling.
\set VERBOSITY terse
\pset format unaligned
\pset tuples_only on
CREATE EXTENSION pgmq;
SELECT pgmq.create('Jobs'), pgmq.create('jobs'), pgmq.create_unlogged('fast');
SELECT queue_name, is_partitioned, is_unlogged FROM pgmq.list_queues() ORDER BY 1;
SELECT queue_name, queue_table, max_receives FROM mq.queues WHERE queue_name = 'jobs';
SELECT pgmq.format_table_name('My-Queue', 'a');

-- Every overload, by position and by name.  Ids are consecutive from 1.
SELECT pgmq.send('jobs', '1');
SELECT pgmq.send('jobs', '2', '{"h": 2}'::jsonb);
SELECT pgmq.send('jobs', NULL, 'null'::jsonb, -5);
SELECT pgmq.send(delay => 60, msg => '4', queue_name => 'JOBS');
SELECT pgmq.send('jobs', '5', timestamptz '2200-01-01 00:00+00');
SELECT * FROM pgmq.send('jobs', '{"k": 6}', NULL, now() - interval '1 day');
SELECT pgmq.send_batch('jobs', ARRAY['{"k": 7}', NULL]::jsonb[], ARRAY[NULL, '{"h": 8}']::jsonb[]);
SELECT pgmq.send_batch('jobs', ARRAY['9']::jsonb[], delay => 60);
SELECT vt = '2200-01-01 00:00+00' FROM pgmq.q_jobs WHERE msg_id = 5;
SELECT queue_name, queue_length, total_messages, queue_visible_length, newest_msg_age_sec >= 0
FROM pgmq.metrics('jobs');
SELECT queue_name, queue_length, oldest_msg_age_sec IS NULL FROM pgmq.metrics_all() ORDER BY 1;

SELECT msg_id FROM pgmq.read('jobs', 60, 10, '{"k": 7}');
SELECT count(*) FROM pgmq.read('jobs', 60, 0);
SELECT msg_id, read_ct, last_read_at < vt, message, headers FROM pgmq.read('jobs', 60, NULL);

-- Whatever made them visible, and in whatever order, the lowest id comes first.
SELECT msg_id FROM pgmq.set_vt('jobs', 8, -20);
SELECT msg_id FROM pgmq.set_vt('jobs', ARRAY[6, NULL, 2, 6, 99], now() - interval '10 s');
UPDATE pgmq.q_jobs SET vt = now() WHERE msg_id = 1;
SELECT pgmq.send('jobs', '10');
SELECT msg_id FROM pgmq.read('jobs', 60, 1);
SELECT msg_id, read_ct, last_read_at IS NULL FROM pgmq.pop('jobs', 10);

SELECT pgmq.delete('jobs', 1), pgmq.delete('jobs', 1), pgmq.delete('jobs', NULL::bigint);
SELECT pgmq.archive('jobs', 3), pgmq.archive('jobs', 3);
SELECT pgmq.archive('jobs', ARRAY[7, 4, 99]);
SELECT pgmq.delete('jobs', ARRAY[5, NULL]);
SELECT pgmq.delete('jobs', NULL::bigint[]);
SELECT msg_id, read_ct, message FROM pgmq.a_jobs ORDER BY 1;

-- A poll ends when a timeout runs out, at any isolation level.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT msg_id FROM pgmq.set_vt('jobs', 9, clock_timestamp() + interval '50 ms');
SELECT msg_id FROM pgmq.read_with_poll('jobs', 60, 1, 600);
COMMIT;

-- Each set of functions reaches the other's queues.
SELECT mq.send('jobs', '11', '{"x-pgmq-group": "g"}');
SELECT msg_id, group_id FROM mq.read('jobs');
SELECT pgmq.purge_queue('jobs');
SELECT mq.create('native', fifo => true), pgmq.create('native');
SELECT pgmq.send('native', '1', '{"x-pgmq-group": "g"}'::jsonb, 0);
SELECT group_id FROM mq.q_native;
SELECT pgmq.send('native', '2', now() + interval '1 hour');
SELECT msg_id FROM pgmq.read_grouped_head('native', 60, 1);
SELECT msg_id FROM pgmq.read_grouped('native', 60, 1);

-- Bad input, with the SQLSTATEs that pgmq gives.
\set VERBOSITY sqlstate
SELECT pgmq.send('missing', '1');
SELECT pgmq.create(repeat('x', 48));
SELECT pgmq.create('a;b');
SELECT pgmq.send_batch('jobs', '{}');
SELECT pgmq.send_batch('jobs', '{1}', '{1, 2}'::jsonb[]);
SELECT pgmq.read('jobs', 1, -1);
SELECT pgmq.create_partitioned('p');
SELECT pgmq.convert_archive_partitioned('jobs');

-- Every function is described.
SELECT proname FROM pg_proc
WHERE pronamespace = 'pgmq'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL;

-- A queue outlives the extension.
SELECT pgmq.send('jobs', '12');
DROP EXTENSION pgmq;
CREATE EXTENSION pgmq;
SELECT pgmq.create('jobs'), pgmq.create('native');
SELECT message FROM pgmq.pop('jobs');

-- Headers that are no object come back from a dead-letter queue as they went.
BEGIN;
SELECT pgmq.create('odd'), mq.configure('odd', max_receives => 1);
SELECT count(*) FROM unnest('{"null", "[1]", 7}'::jsonb[]) AS headers, pgmq.send('odd', '1', headers);
SELECT count(mq.fail('odd', receipt, 'no')) FROM mq.read('odd', qty => 3);
SELECT headers -> 'x-headers', headers ->> 'x-error' FROM mq.q_odd_dlq ORDER BY msg_id;
SELECT mq.redrive('odd_dlq');
SELECT headers FROM pgmq.q_odd ORDER BY msg_id;
ROLLBACK;

SELECT pgmq.drop_queue('jobs'), pgmq.drop_queue('jobs'), pgmq.drop_queue('fast', false),
       mq.drop('native');
SELECT count(*) FROM pgmq.meta;
SET client_min_messages = warning;
DROP EXTENSION pgmq;
DROP SCHEMA pgmq;
