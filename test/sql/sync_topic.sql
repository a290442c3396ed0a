-- Publishing a table's changes to a topic.
\set ECHO none
\i test/include/sync.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE TABLE orders (id int PRIMARY KEY, note text, card text);
ALTER TABLE orders OWNER TO regress_owner;
GRANT ALL ON orders TO regress_writer;
SELECT mq.create_topic('changes'), mq.create('everything', fifo => true, max_message_bytes => 1024, content_dedup => true),
       mq.create('deletes');
SELECT mq.subscribe('changes', 'everything'), mq.subscribe('changes', 'deletes', '{"op": ["delete"]}');

-- The table's owner must be allowed to publish; a writer needs nothing more.
SELECT pg_temp.error($$SELECT sync.enable('orders', topic => 'nowhere')$$);
SELECT pg_temp.error($$SELECT sync.enable('orders', topic => 'changes')$$);
SELECT mq.grant_topic('changes', 'regress_owner', 'publish');
SET ROLE regress_owner;
SELECT sync.enable('orders', topic => 'changes', exclude_columns => '{card}');
SET ROLE regress_writer;
INSERT INTO orders VALUES (1, 'new', '4111');
UPDATE orders SET note = 'paid';
BEGIN;
UPDATE orders SET note = 'rolled back';
ROLLBACK;
UPDATE orders SET id = 2;
RESET ROLE;
SELECT group_id, headers, message - 'old' - 'new', pg_temp.brief((message -> 'old')::json), pg_temp.brief((message -> 'new')::json)
FROM mq.q_everything ORDER BY msg_id;
SELECT message -> 'key' FROM mq.q_deletes;

-- No subscriber's settings make the write fail.
UPDATE orders SET note = repeat('x', 5000);
SELECT count(*) FROM mq.q_everything;

-- The topic stays while a table needs it.
SELECT left(pg_temp.error($$SELECT mq.drop_topic('changes')$$), 5);
SELECT sync.configure('orders', topic => '');
DELETE FROM orders;
SELECT count(*) FROM mq.q_everything;
SELECT sync.configure('orders', topic => 'changes');
SELECT topic FROM sync.tables;
SELECT sync.disable('orders'), mq.drop_topic('changes'), mq.drop('everything'), mq.drop('deletes');
DROP TABLE orders, sync_ext.backlog;
DROP ROLE regress_owner, regress_writer;
