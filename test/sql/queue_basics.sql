-- Sending, reading and settling on a standard queue.
\set VERBOSITY terse
SELECT mq.create('Orders');
SELECT mq.create('ORDERS');
SELECT mq.create('orders', max_receives => 3);
SELECT queue_name, queue_table, visibility_timeout::text, max_receives, dead_letter_queue
FROM mq.queues;

SELECT mq.send('orders', '{"n": 1}', '{"trace": "a"}', group_id => 'carried');
SELECT * FROM mq.send_batch('orders', ARRAY['2', '3', '4']::jsonb[],
                            ARRAY[NULL, '{"h": 3}', NULL]::jsonb[]);
SELECT mq.send('orders', '"later"', delay => 3600);
SELECT count(*) FROM mq.send_batch('orders', '{}');

-- A read hides what it returns, and never returns more than qty.
CREATE TEMP TABLE held AS SELECT * FROM mq.read('orders', qty => 3);
SELECT msg_id, read_ct, message, headers, group_id, vt - clock_timestamp() > '25 s' AS hidden
FROM held;
SELECT queue_length, ready, delayed, in_flight, total_messages, dead_letters
FROM mq.metrics('orders');

-- A rollback frees the message at once, and costs no receive.
BEGIN;
SELECT msg_id, read_ct FROM mq.read('orders', qty => 10);
SAVEPOINT s;
SELECT mq.delete('orders', 4);
SELECT count(*) FROM mq.read('orders', qty => 10);
ROLLBACK;
BEGIN;
SAVEPOINT s;
SELECT msg_id, receipt FROM mq.pop('orders');
SELECT count(*) FROM mq.pop('orders');
ROLLBACK TO s;
SELECT msg_id, read_ct FROM mq.read('orders', vt => 0, qty => 10);
COMMIT;

-- A receipt works once.
SELECT receipt AS first FROM held WHERE msg_id = 1 \gset
SELECT mq.ack('orders', :'first', archive => true);
SELECT mq.ack('orders', :'first');
\echo :SQLSTATE
SELECT msg_id, read_ct, message, headers, group_id FROM mq.a_orders;

-- It outlasts the timeout, until the message goes to someone else.
SELECT receipt AS second FROM held WHERE msg_id = 2 \gset
SELECT mq.extend('orders', :'second', 0);
SELECT mq.extend('orders', :'second', 0);
SELECT msg_id, read_ct, receipt <> :'second' AS new_receipt FROM mq.read('orders', qty => 10);
SELECT mq.extend('orders', :'second', 60);
SELECT mq.nack('orders', :'second');
SELECT mq.fail('orders', :'second', 'no');
SELECT * FROM mq.ack_batch('orders', (SELECT array_agg(receipt) || array_agg(receipt) FROM held));

-- nack backs off, by more each time; a clean shutdown costs nothing.
SELECT mq.set_vt('orders', 2, 0), mq.set_vt('orders', 99, 0);
SELECT mq.nack('orders', receipt, counts => false) FROM mq.read('orders');
SELECT read_ct, mq.nack('orders', receipt, error => 'busy') FROM mq.read('orders');
SELECT vt - last_read_at BETWEEN '2 s' AND '5 s' AS third_backoff, error
FROM mq.q_orders WHERE msg_id = 2;
SELECT count(*) FROM mq.read('orders');

-- By id.
SELECT mq.archive('orders', 2), mq.archive('orders', 2), mq.delete('orders', 2);
SELECT * FROM mq.send_batch('orders', ARRAY['6', '7', '8']::jsonb[]);
SELECT * FROM mq.delete_batch('orders', '{7, 99, 6, 6}');
SELECT * FROM mq.archive_batch('orders', '{8}');
SELECT mq.purge('orders');

-- The earliest visible goes first, and times are the wall clock's.
BEGIN;
SELECT mq.send('orders', '"second"', delay => 0.05);
SELECT mq.send('orders', '"first"');
SELECT pg_sleep(0.1);
SELECT mq.send('orders', '"third"');
SELECT message, enqueued_at > now() AS wall_clock FROM mq.pop('orders', 3);
SELECT mq.set_vt('orders', mq.send('orders', '0'), 1);
SELECT vt > now() + '1.1 s' AS wall_clock FROM mq.q_orders;
COMMIT;

-- Plain SQL works, wherever the readers have got to.
SELECT count(*) FROM mq.read('orders');
UPDATE mq.q_orders SET vt = '2000-01-01', message = '"edited"';
INSERT INTO mq.q_orders (message) VALUES ('"inserted"');
INSERT INTO mq.q_orders (msg_id, message) OVERRIDING SYSTEM VALUE VALUES (1, '"old id"');
SELECT message FROM mq.pop('orders', 10);

-- So do a TRUNCATE that rolls back, and writes with the trigger off.
SELECT mq.send('orders', '"kept"') > 0;
BEGIN;
TRUNCATE mq.q_orders;
SELECT count(*) FROM mq.read('orders');
ROLLBACK;
SELECT message FROM mq.pop('orders', 10);
ALTER TABLE mq.q_orders DISABLE TRIGGER ALL;
INSERT INTO mq.q_orders (message) VALUES ('"unseen"');
ALTER TABLE mq.q_orders ENABLE TRIGGER ALL;
SELECT message FROM mq.pop('orders', 10);

-- A message is found although it no longer lies where its claim put it.
SELECT count(*) FROM mq.send_batch('orders', array_fill('0'::jsonb, '{500}'));
TRUNCATE held;
INSERT INTO held SELECT * FROM mq.read('orders', qty => 500);
SELECT count(*) FROM mq.ack_batch('orders', ARRAY(SELECT receipt FROM held WHERE msg_id % 5 > 0));
VACUUM FULL mq.q_orders;
SELECT count(*) FROM mq.send_batch('orders', array_fill('1'::jsonb, '{500}'));
SELECT count(*) FROM mq.ack_batch('orders', ARRAY(SELECT receipt FROM held));
SELECT message, count(*) FROM mq.pop('orders', 1000) GROUP BY 1;

-- A large body survives each move.
CREATE TEMP TABLE large AS
SELECT to_jsonb(string_agg(md5(i::text), '')) AS body FROM generate_series(1, 5000) AS i;
SELECT mq.send('orders', body) > 0 FROM large;
SELECT mq.fail('orders', receipt, 'try again') FROM mq.read('orders');
SELECT mq.redrive('orders_dlq');
SELECT message = body AS intact FROM mq.pop('orders'), large;

-- The cap counts the messages held, and waiting for it costs no receive.
SELECT mq.configure('orders', max_in_flight => 2);
SELECT count(*) FROM mq.send_batch('orders', ARRAY['1', '2', '3', '4']::jsonb[]);
TRUNCATE held;
INSERT INTO held SELECT * FROM mq.read('orders', qty => 10);
SELECT count(*) FROM mq.read('orders', qty => 10);
SELECT mq.ack('orders', receipt) FROM held WHERE message = '1';
SELECT message, read_ct FROM mq.read('orders', qty => 10);

-- A hold that lapsed cannot come back over the cap.
SELECT mq.extend('orders', receipt, 0) FROM held WHERE message = '2';
SELECT message FROM mq.read('orders', qty => 10);
SELECT mq.extend('orders', receipt, 60) FROM held WHERE message = '2';
SELECT in_flight FROM mq.metrics('orders');

SELECT mq.drop('orders'), mq.drop('orders');
SELECT count(*) FROM pg_class WHERE relnamespace = 'mq'::regnamespace AND relname LIKE '%orders%';
