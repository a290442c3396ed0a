-- Dead letters, redrive and retention.
\set ECHO none
\i test/include/queue.sql

SELECT mq.create('jobs', max_receives => 2);
SELECT mq.send('jobs', '"poison"', '{"trace": 7}', group_id => 'g');

-- Delivered twice, and then moved once.
SELECT read_ct FROM mq.read('jobs', vt => 0);
SELECT read_ct FROM mq.read('jobs', vt => 0);
SELECT count(*) FROM mq.read('jobs', vt => 0);
SELECT count(*) FROM mq.read('jobs', vt => 0);
SELECT msg_id, read_ct, message, headers, group_id FROM mq.q_jobs_dlq;
SELECT queue_length, dead_letters FROM mq.metrics('jobs');
SELECT * FROM sync_ext.health WHERE object LIKE 'queue %';

-- The last nack moves it at once, as does fail.
SELECT mq.send('jobs', '"nacked"'), mq.send('jobs', '"failed"');
SELECT mq.nack('jobs', receipt, 60, 'first') FROM mq.read('jobs');
SELECT mq.fail('jobs', receipt, 'it''s "bad"') FROM mq.read('jobs');
SELECT mq.set_vt('jobs', 2, 0);
SELECT mq.nack('jobs', receipt, 60, 'second') FROM mq.read('jobs');
SELECT message, headers FROM mq.q_jobs_dlq WHERE msg_id > 1 ORDER BY msg_id;

-- Headers alone do not make a dead letter.
SELECT mq.send('jobs_dlq', '"forged"', '{"x-source-queue": "jobs", "x-source-id": 9}');

-- They go back oldest first, under their old ids, with a fresh count.
SELECT mq.redrive('jobs_dlq', max_messages => 1);
SELECT mq.redrive('jobs_dlq', '{3, 4, 99}');
SELECT mq.redrive('jobs_dlq');
SELECT msg_id, read_ct, message, headers, group_id FROM mq.read('jobs', qty => 10);
SELECT message FROM mq.pop('jobs_dlq', 10);
SELECT mq.purge('jobs');

-- A long error is cut short, between characters.
SELECT mq.send('jobs_dlq', '1') > 0;
SELECT mq.fail('jobs_dlq', receipt, repeat('€', 100000)) FROM mq.read('jobs_dlq');
SELECT octet_length(headers ->> 'x-error') FROM mq.a_jobs_dlq;
TRUNCATE mq.a_jobs_dlq;

-- Without its dead-letter queue a message stays, undelivered, and health says so.
SELECT mq.drop('jobs_dlq');
DROP TABLE mq.q_jobs_dlq;
SELECT mq.send('jobs', '"stuck"'), mq.send('jobs', '"next"', delay => 3600);
SELECT mq.fail('jobs', receipt, 'no') FROM mq.read('jobs');
UPDATE mq.q_jobs SET read_ct = 2 WHERE message = '"stuck"';
UPDATE mq.q_jobs SET vt = clock_timestamp() WHERE message = '"next"';
SELECT message FROM mq.pop('jobs', 10);
SELECT severity, problem FROM sync_ext.health WHERE object LIKE 'queue %';
SELECT mq.configure('jobs');
SELECT count(*) FROM mq.read('jobs');
SELECT message FROM mq.q_jobs_dlq;

-- A dead-letter queue that is not empty outlives its queue, and can serve its successor.
SELECT mq.drop('jobs');
SELECT mq.redrive('jobs_dlq');
SELECT mq.create('jobs');
SELECT mq.redrive('jobs_dlq');
SELECT msg_id, message FROM mq.pop('jobs');
SELECT mq.drop('jobs');

-- Queues can share one, which then stays.
SELECT mq.create('a', dead_letter_queue => 'Shared'), mq.create('b', dead_letter_queue => 'shared');
SELECT mq.send('a', '"from a"'), mq.send('b', '"from b"');
SELECT mq.fail(q, receipt, 'no') FROM unnest('{a, b}'::text[]) AS q, mq.read(q);
SELECT queue_name, queue_length, dead_letters FROM mq.metrics_all() ORDER BY 1;
SELECT mq.redrive('shared');
SELECT q, message FROM unnest('{a, b}'::text[]) AS q, mq.pop(q);
SELECT mq.configure('a', dead_letter_queue => 'a');

-- An expired message is not delivered.  Its retention starts over at each move.
SELECT mq.configure('a', retention => '1 hour'), mq.configure('shared', retention => '1 hour');
SELECT mq.send('a', '"old"'), mq.send('a', '"new"');
UPDATE mq.q_a SET enqueued_at = now() - interval '2 hours' WHERE message = '"old"';
SELECT message FROM mq.pop('a', 10);
SELECT message, headers FROM mq.read('shared');
SELECT mq.redrive('shared');
SELECT message FROM mq.pop('a', 10);

-- Where there is no dead-letter queue, the archive takes them.
SELECT mq.configure('a', max_receives => 0, dead_letter_queue => '');
SELECT mq.send('a', '"old"'), mq.send('a', '"failed"');
UPDATE mq.q_a SET enqueued_at = now() - interval '2 hours' WHERE message = '"old"';
SELECT mq.fail('a', receipt, 'no') FROM mq.read('a', qty => 10);
SELECT message, headers ->> 'x-error' FROM mq.a_a ORDER BY msg_id;

SELECT mq.drop('a'), mq.drop('b'), mq.drop('shared');
SELECT count(*) FROM mq.queues;

-- A dead letter that dies again keeps its first origin, and finds its way home.
BEGIN;
SELECT mq.create('first'), mq.configure('first_dlq', dead_letter_queue => 'last');
SELECT mq.send('first', '1', '{"trace": 7, "x-first-origin": "forged"}');
SELECT mq.fail('first', receipt, 'once') FROM mq.read('first');
SELECT headers, mq.fail('first_dlq', receipt, 'twice') FROM mq.read('first_dlq');
SELECT headers FROM mq.q_last;
SELECT mq.redrive('last');
SELECT headers, source_queue, source_id FROM mq.q_first_dlq;
SELECT mq.redrive('first_dlq');
SELECT msg_id, headers, source_queue FROM mq.q_first;

-- Round a circle it does not grow; and the archive is told the origin too.
SELECT mq.configure('last', dead_letter_queue => 'first');
SELECT count(mq.fail(q, receipt, q))
FROM unnest('{first, first_dlq, last, first, first_dlq}'::text[]) AS q, mq.read(q);
SELECT mq.configure('last', dead_letter_queue => '');
SELECT mq.fail('last', receipt, 'end') FROM mq.read('last');
SELECT headers FROM mq.a_last;
ROLLBACK;

-- A read that moves many dead letters needs no more memory for the last than for the first.
BEGIN;
SELECT mq.create('many', retention => '1 hour');
INSERT INTO mq.q_many (enqueued_at, headers)
SELECT '2000-01-01', jsonb_build_object('a', repeat('x', 50000)) FROM generate_series(1, 500);
CREATE TEMP TABLE memory (bytes numeric);
CREATE FUNCTION pg_temp.measure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory SELECT sum(total_bytes) FROM pg_backend_memory_contexts;
    RETURN NULL;
END $$;
CREATE TRIGGER measure AFTER INSERT ON mq.q_many_dlq FOR EACH ROW
    WHEN (NEW.source_id IN (1, 500)) EXECUTE FUNCTION pg_temp.measure();
SELECT count(*) FROM mq.read('many');
SELECT count(*), max(bytes) - min(bytes) < 5e6 AS flat FROM memory;
ROLLBACK;

-- An earlier queue's dead letter holds back no group, and takes no job's id.
BEGIN;
SELECT mq.create('again', fifo => true), mq.send('again', '"old"');
SELECT mq.fail('again', receipt, 'no') FROM mq.read('again');
SELECT mq.drop('again'), mq.create('again', fifo => true), mq.send('again', '"new"');
SELECT message, mq.ack('again', receipt, '"result"') FROM mq.read('again');
SELECT mq.redrive('again_dlq');
SELECT id, state, result FROM generate_series(1, 2) AS id, mq.status('again', id);

-- Nor does one from before the ids started over.
SELECT mq.fail('again', receipt, 'no') FROM mq.read('again');
TRUNCATE mq.q_again RESTART IDENTITY;
SELECT mq.cancel('again', mq.send('again', '0')) FROM generate_series(1, 2);
SELECT mq.redrive('again_dlq');
SELECT id, state FROM generate_series(2, 3) AS id, mq.status('again', id);

-- It does not go to a stranger who has taken the name.
SELECT mq.fail('again', receipt, 'no') FROM mq.read('again');
SELECT mq.drop('again'), mq.create('again', max_receives => 0);
CREATE ROLE regress_stranger;
ALTER TABLE mq.q_again OWNER TO regress_stranger;
SELECT mq.redrive('again_dlq');
ROLLBACK;

-- The same goes for a queue that was dropped as a table, or that had changed its dead-letter queue.
BEGIN;
SELECT mq.create(q, fifo => true, strict_order => false), mq.send(q, '"old"') FROM unnest('{gone,moved}'::text[]) AS q;
SELECT mq.fail(q, receipt, 'no') FROM unnest('{gone,moved}'::text[]) AS q, mq.read(q);
DROP TABLE mq.q_gone;
SELECT mq.configure('moved', dead_letter_queue => 'elsewhere'), mq.drop('moved');
SELECT mq.create(q, fifo => true), mq.send(q, '"new"') FROM unnest('{gone,moved}'::text[]) AS q;
SELECT q, message FROM unnest('{gone,moved}'::text[]) AS q, mq.read(q);
ROLLBACK;

-- A dead-letter queue that has been put to use outlives its queue.
BEGIN;
SELECT mq.create('own_dlq'), mq.create('own'), mq.create('kept'), mq.create('plain');
SELECT mq.archive('kept_dlq', mq.send('kept_dlq', '1'));
SELECT mq.drop('own'), mq.drop('kept'), mq.drop('plain');
SELECT queue_name FROM mq.queues ORDER BY 1;
ROLLBACK;
