-- Topics: fan-out, and the life of a subscription.
\set ECHO none
\i test/include/queue.sql

SELECT mq.create_topic('Orders'), mq.create_topic('orders');
SELECT mq.create('all'), mq.create('eu', fifo => true), mq.create('big', max_message_bytes => 1024, default_delay => '1 hour');
SELECT count(*) FROM mq.publish('orders', '"unheard"');
SELECT mq.subscribe('ORDERS', 'All'), mq.subscribe('orders', 'eu', '{"region": ["eu"]}'),
       mq.subscribe('orders', 'big', '{"total": [{"numeric": [">", 100]}]}', 'body');
TABLE mq.subscriptions;
SELECT topic, topic_table FROM mq.topics;

-- Each queue that matches gets a copy, under its own settings.
SELECT * FROM mq.publish('orders', '{"total": 5}');
SELECT * FROM mq.publish('orders', '{"total": 500}', '{"region": "eu"}', group_id => 'g');
SELECT * FROM mq.publish('orders', '{"region": "eu"}', '{"total": 500}');
SELECT message, headers, group_id FROM mq.pop('eu', 10);
SELECT ready, delayed FROM mq.metrics('big');

-- A duplicate gives the first ids again.
SELECT * FROM mq.publish('orders', '1', '{"region": "eu"}', dedup_id => 'k');
SELECT * FROM mq.publish('orders', '2', '{"region": "eu"}', dedup_id => 'k');
SELECT mq.purge('all'), mq.purge('eu'), mq.purge('big');

SELECT * FROM mq.publish_batch('orders', ARRAY['1', '{"total": 101}', '3']::jsonb[],
    ARRAY['{"region": "eu"}', NULL, '{"region": ["us", "eu"]}']::jsonb[], group_ids => ARRAY['g', NULL, 'g']);
SELECT message, group_id FROM mq.pop('eu', 10);
SELECT count(*) FROM mq.publish_batch('orders', '{}');
SELECT mq.purge('all'), mq.purge('big');

-- A large message is compressed once, for all the queues that store it so.
ALTER TABLE mq.q_eu ALTER message SET STORAGE EXTERNAL;
SELECT count(*) FROM mq.publish('orders', to_jsonb(repeat('x', 50000)), jsonb_build_object('region', 'eu', 'pad', repeat('y', 5000)));
SELECT pg_column_size(a.message) < 1000, pg_column_size(eu.message) > 50000 FROM mq.q_all AS a, mq.q_eu AS eu;
SELECT length(message #>> '{}'), length(headers ->> 'pad') FROM unnest('{all,eu}'::text[]) AS queue, mq.pop(queue);

-- All or none.
SELECT pg_temp.try($$ mq.publish('orders', jsonb_build_object('total', 101, 'pad', repeat('x', 2000))) $$);
BEGIN;
SELECT count(*) FROM mq.publish('orders', '1');
ROLLBACK;
SELECT sum(queue_length) FROM mq.metrics_all();

-- Subscribing again replaces the filter, and a rollback undoes that.
BEGIN;
SELECT mq.subscribe('orders', 'eu');
SELECT queue FROM mq.publish('orders', '1');
ROLLBACK;
SELECT queue FROM mq.publish('orders', '1');
SELECT mq.unsubscribe('orders', 'all'), mq.unsubscribe('orders', 'all');
SELECT count(*) FROM mq.publish('orders', '1');

-- Bad input is refused, whether or not anyone listens.
SELECT pg_temp.try(call) FROM unnest(ARRAY[
    $$ mq.publish('nowhere', '1') $$, $$ mq.publish(NULL, '1') $$, $$ mq.publish('orders', NULL) $$,
    $$ mq.publish('orders', '1', '[]') $$, $$ mq.publish('orders', '1', group_id => '') $$,
    $$ mq.publish_batch('orders', '{1,2}', '{NULL}') $$, $$ mq.publish_batch('orders', '{1,NULL}') $$,
    $$ mq.publish_batch('orders', array_fill('1'::jsonb, '{100001}')) $$,
    $$ mq.subscribe('nowhere', 'all') $$, $$ mq.subscribe('orders', 'nowhere') $$,
    $$ mq.subscribe('orders', 'all', scope => 'attributes') $$, $$ mq.unsubscribe('nowhere', 'all') $$,
    $$ mq.create_topic('') $$, $$ mq.create_topic(repeat('x', 48)) $$,
    $$ mq.grant_topic('orders', 'public', 'send') $$, $$ mq.grant_topic('orders', 'regress_nobody', 'publish') $$]) AS call;
BEGIN READ ONLY;
SELECT mq.publish('orders', '1');
ROLLBACK;
INSERT INTO mq.topic_orders DEFAULT VALUES;

-- Names stay names.
SELECT mq.create_topic($$é"; --'$$), mq.subscribe($$é"; --'$$, 'all');
SELECT queue FROM mq.publish($$é"; --'$$, '1');
SELECT mq.drop_topic($$é"; --'$$);

-- A subscription goes with either end, and a namesake does not inherit it.
SELECT mq.drop('eu'), mq.create('eu');
SELECT queue_name FROM mq.subscriptions;
SELECT mq.drop_topic('orders'), mq.drop_topic('orders'), mq.create_topic('orders');
SELECT count(*) FROM mq.subscriptions;
SELECT mq.drop_topic('orders'), mq.drop('all'), mq.drop('eu'), mq.drop('big');
SELECT count(*) FROM pg_class WHERE relnamespace = 'mq'::regnamespace AND relkind = 'r';
