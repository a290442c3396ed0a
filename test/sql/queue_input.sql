-- Bad input gets its SQLSTATE, and loses nothing.
\set ECHO none
\i test/include/queue.sql

SELECT mq.create('q', max_message_bytes => 100);
SELECT mq.send('q', '"precious"');
SELECT msg_id FROM mq.read('q', vt => 600);

SELECT pg_temp.try($$ mq.send('nowhere', '1') $$);
SELECT pg_temp.try($$ mq.read('nowhere', wait => 1) $$);
SELECT pg_temp.try($$ mq.configure('nowhere') $$);
SELECT pg_temp.try($$ mq.metrics(repeat('q', 70)) $$);
SELECT pg_temp.try($$ mq.send(NULL, '1') $$);
SELECT pg_temp.try($$ mq.send('q', NULL) $$);
SELECT pg_temp.try($$ mq.send('q', '1', '[]') $$);
SELECT pg_temp.try(format($$ mq.send('q', '1', delay => %L) $$, delay))
FROM unnest('{-1, NaN, Infinity, 1e300}'::float8[]) AS delay;
SELECT pg_temp.try($$ mq.send('q', '1', group_id => '') $$);
SELECT pg_temp.try($$ mq.send('q', '1', dedup_id => repeat('k', 1025)) $$);
SELECT pg_temp.try($$ mq.send('q', to_jsonb(repeat('x', 99))) $$);
SELECT pg_temp.try($$ mq.send('q', to_jsonb(repeat('x', 60)), jsonb_build_object(repeat('h', 60), 1)) $$);
SELECT pg_temp.try($$ mq.send_batch('q', NULL) $$);
SELECT pg_temp.try($$ mq.send_batch('q', '{1, NULL}') $$);
SELECT pg_temp.try($$ mq.send_batch('q', '{{1}, {2}}') $$);
SELECT pg_temp.try($$ mq.send_batch('q', '{1, 2}', '{NULL}') $$);
SELECT pg_temp.try($$ mq.send_batch('q', '{1}', group_ids => '{a, b}') $$);
SELECT pg_temp.try($$ mq.send_batch('q', '{1}', dedup_ids => '{}') $$);
SELECT pg_temp.try($$ mq.send_batch('q', ARRAY['1', to_jsonb(repeat('x', 200))]) $$);
SELECT pg_temp.try($$ mq.send_batch('q', array_fill('1'::jsonb, '{100001}')) $$);

SELECT pg_temp.try(format($$ mq.read('q', %s) $$, argument))
FROM unnest(ARRAY['vt => -1', 'vt => ''NaN''', 'qty => 0', 'qty => NULL', 'qty => 100001',
                  'wait => 61', 'wait => NULL', 'batch_window => 301']) AS argument;
SELECT pg_temp.try($$ mq.pop('q', -1) $$);
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT pg_temp.try($$ mq.read('q', wait => 1) $$);
SELECT pg_temp.try($$ mq.status('q', 1, wait => 1) $$);
ROLLBACK;
BEGIN READ ONLY;
SELECT pg_temp.try($$ mq.read('q') $$), pg_temp.try($$ mq.status('q', 1), mq.metrics('q') $$);
ROLLBACK;

SELECT pg_temp.try(format($$ mq.ack('q', %L) $$, receipt))
FROM unnest(ARRAY[NULL, '', '1', '1-', '-0123456789abcdef', '1-0123456789abcdef0', repeat('1', 999),
                  '1-0123456789abcdef', '1-0000000000000000', '2-0123456789abcdef']) AS receipt;
SELECT pg_temp.try($$ mq.ack_batch('q', '{NULL}') $$);
SELECT pg_temp.try($$ mq.ack('q', '1-0123456789abcdef', to_jsonb(repeat('x', 200))) $$);
SELECT pg_temp.try($$ mq.extend('q', '1-0123456789abcdef', NULL) $$);
SELECT pg_temp.try($$ mq.delete('q', NULL) $$);
SELECT pg_temp.try($$ mq.set_vt('q', 1, -1) $$);
SELECT pg_temp.try($$ mq.redrive('q_dlq', max_messages => -1) $$);
SELECT pg_temp.try($$ mq.grant('q', 'public', 'everything') $$);
SELECT pg_temp.try($$ mq.grant('q', 'regress_nobody', 'send') $$);

SELECT pg_temp.try(format($$ mq.create(%s) $$, arguments))
FROM unnest(ARRAY[$$''$$, $$repeat('n', 48)$$, $$'n', fifo => NULL$$, $$'n', max_receives => -1$$,
                  $$'n', retention => '-1 s'$$, $$'n', default_delay => '200 years'$$,
                  $$'n', max_message_bytes => 0$$]) AS arguments;

SELECT msg_id, message, read_ct FROM mq.q_q;

-- What fits as text fits.
SELECT mq.send('q', to_jsonb(repeat('x', 98))) > 0, mq.send('q', to_jsonb(array_fill(0, '{33}'))) > 0;

-- Any name is just a name, whatever it looks like or ends in.
CREATE TEMP TABLE names AS
SELECT unnest(ARRAY['a-b.c', 'x''; DROP TABLE "y"; --', 'заказы', repeat('n', 47), 'q_pkey']) AS name;
SELECT count(mq.create(name, fifo => true, retention => '1 day', max_in_flight => 1)) FROM names;
SELECT count(mq.send(name, to_jsonb(name))) FROM names;
SELECT count(mq.fail(name, receipt, 'no')) FROM names, mq.read(name);
SELECT sum(mq.redrive(name || '_dlq')) FROM names;
SELECT bool_and(message = to_jsonb(name)), count(*) FROM names, mq.pop(name);

-- Settings mean the same in any session.
SET IntervalStyle = sql_standard;
SELECT mq.configure('q', visibility_timeout => '1 day 1.000001 s');
SET IntervalStyle = iso_8601;
SELECT visibility_timeout, max_message_bytes FROM mq.queues WHERE queue_name = 'q';

SELECT bool_and(mq.drop(name)), mq.drop('q') FROM names;
SELECT count(*) FROM mq.queues;

-- What could be stored, but never printed or never dead-lettered, would stop every reader.
SELECT mq.create('poison');
SELECT pg_temp.try($$ mq.send('poison', ('[' || repeat('1e131071,', 9000) || '1]')::jsonb) $$);
SELECT pg_temp.try($$ mq.send('poison', ('[' || repeat('1e10,', 9000) || '1]')::jsonb) $$);
SELECT depth, pg_temp.try(format($$ mq.send('poison', '1', %L) $$,
                                 repeat('{"a":', depth) || '1' || repeat('}', depth)))
FROM unnest('{1000, 1001}'::int[]) AS depth;
SELECT count(mq.fail('poison', receipt, 'no')) FROM mq.read('poison', qty => 10);
SELECT mq.redrive('poison_dlq');
SELECT mq.drop('poison');

-- Case does not matter beyond ASCII either, whatever the locale, if the server has ICU.
BEGIN;
SELECT mq.create('Émile', max_receives => 0), mq.create('émile', max_receives => 0);
SELECT count(*) = 1 OR to_regcollation('"und-x-icu"') IS NULL FROM mq.queues WHERE queue_name LIKE '%mile';
ROLLBACK;
