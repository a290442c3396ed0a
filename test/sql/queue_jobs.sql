-- Job status.
\set ECHO none
\i test/include/queue.sql

SELECT mq.create('work', max_receives => 2, retention => '1 hour');

-- Shows a job, and whether its revision has grown since it was last shown.
CREATE TEMP TABLE seen (msg_id bigint, revision bigint);
CREATE FUNCTION pg_temp.show(id bigint) RETURNS text LANGUAGE sql AS $$
    WITH job AS (SELECT * FROM mq.status('work', id)),
         noted AS (INSERT INTO seen SELECT msg_id, revision FROM job)
    SELECT concat_ws(' ', state, read_ct, progress, result, error,
                     CASE WHEN finished_at IS NOT NULL THEN 'finished' END,
                     CASE WHEN revision <= (SELECT max(revision) FROM seen WHERE msg_id = id)
                          THEN '(no change)' END)
    FROM job $$;

SELECT mq.send('work', '"secret"', '{"user": 1}', delay => 3600);
SELECT pg_temp.show(1), pg_temp.show(1), pg_temp.show(99) IS NULL AS unknown;
SELECT mq.set_vt('work', 1, 0), pg_temp.show(1);
SELECT receipt FROM mq.read('work', vt => 1) \gset
SELECT pg_temp.show(1);

-- Progress renews the visibility timeout, and never shortens it.
SELECT mq.progress('work', :'receipt', '{"done": 10}'), pg_temp.show(1);
SELECT vt > clock_timestamp() + '25 s' FROM mq.q_work;
SELECT mq.extend('work', :'receipt', 600), mq.progress('work', :'receipt', '{"done": 50}');
SELECT vt > clock_timestamp() + '500 s' FROM mq.q_work;

SELECT mq.nack('work', :'receipt', 3600, 'timeout'), pg_temp.show(1);
SELECT mq.set_vt('work', 1, 0);
SELECT mq.ack('work', receipt, '{"url": "/r/1"}') FROM mq.read('work');
SELECT pg_temp.show(1), headers FROM mq.status('work', 1);

-- The clock alone changes a state, and a wait sees that.
SELECT mq.send('work', '2', delay => 0.1);
SELECT state FROM mq.status('work', 2, after_revision => 1, wait => 30);
SELECT state FROM mq.status('work', 2, after_revision => 99, wait => 0.01);

-- A bare ack leaves nothing; one after progress does.
SELECT mq.ack('work', receipt) FROM mq.read('work');
SELECT count(*) FROM mq.status('work', 2, after_revision => 1, wait => 30);
SELECT mq.send('work', '3');
SELECT mq.progress('work', receipt, '1'), mq.ack('work', receipt) FROM mq.read('work');
SELECT pg_temp.show(3);

-- A cancelled job is not delivered again, and its holder is told.
SELECT mq.send('work', '4');
SELECT receipt AS earlier FROM mq.read('work', vt => 0) \gset
SELECT receipt FROM mq.read('work') \gset
SELECT pg_temp.show(4), mq.cancel('work', 4), mq.cancel('work', 4), pg_temp.show(4);
SELECT mq.progress('work', :'receipt', '1');
\echo :SQLSTATE
SELECT mq.ack('work', :'receipt');
SELECT mq.ack('work', :'earlier');
SELECT count(*) FROM mq.ack_batch('work', ARRAY[:'receipt']);
SELECT count(*) FROM mq.q_work;

-- A job is dead, or expired, before anyone has moved it.  Redriven, it goes on.
SELECT mq.send('work', '5');
SELECT count(*) FROM mq.read('work', vt => 0) AS first, mq.read('work', vt => 0 * first.read_ct);
SELECT pg_temp.show(5);
SELECT mq.send('work', '6'), pg_temp.show(6);
UPDATE mq.q_work SET enqueued_at = now() - interval '2 hours' WHERE msg_id = 6;
SELECT pg_temp.show(6);
SELECT count(*) FROM mq.read('work');
SELECT pg_temp.show(5), pg_temp.show(6);
SELECT mq.redrive('work_dlq'), pg_temp.show(5), pg_temp.show(6);

-- A job is forgotten after keep_results; but a holder still learns of a cancellation.
UPDATE mq.jobs_work SET expires_at = now() WHERE msg_id = 1;
SELECT count(*) FROM mq.status('work', 1);
SELECT mq.configure('work', keep_results => '0');
SELECT mq.ack('work', receipt, '"unkept"') FROM mq.read('work');
SELECT count(*) FROM mq.status('work', 5);
SELECT mq.cancel('work', msg_id), mq.extend('work', receipt, 1) FROM mq.read('work');

SELECT mq.channel('Work');
SELECT mq.drop('work');

-- A job that has ended cannot be cancelled, even before it has been moved.
BEGIN;
SELECT mq.create('spent', max_receives => 1);
INSERT INTO mq.q_spent (message, read_ct) VALUES ('1', 1);
SELECT state, mq.cancel('spent', 1) FROM mq.status('spent', 1);
SELECT count(*) FROM mq.read('spent');
SELECT message FROM mq.q_spent_dlq;
ROLLBACK;

-- Nor can its last holder bring it back to life, though it may still finish it.
BEGIN;
SELECT mq.create('lapsed', max_receives => 1), mq.send('lapsed', '1');
SELECT receipt FROM mq.read('lapsed') \gset
UPDATE mq.q_lapsed SET vt = now();
SAVEPOINT s;
SELECT mq.progress('lapsed', :'receipt', '1');
ROLLBACK TO s;
SELECT mq.ack('lapsed', :'receipt', '2');
SELECT state, result FROM mq.status('lapsed', 1);
ROLLBACK;
