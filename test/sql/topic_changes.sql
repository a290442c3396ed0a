-- A versioned table's changes, and subscribers that are in the way.
\set ECHO none
\i test/include/queue.sql
CREATE ROLE regress_stranger;
GRANT EXECUTE ON FUNCTION mq.create, mq.create_topic TO regress_stranger;
CREATE TABLE things (id text PRIMARY KEY, n int);
SELECT mq.create_topic('changes'), mq.create('picky'), mq.create('doomed'),
       mq.create('slow', fifo => true, default_delay => '1 hour', content_dedup => true);
SELECT mq.subscribe('changes', queue) FROM unnest('{picky,doomed,slow}'::text[]) AS queue;
SELECT sync.enable('things', topic => 'changes');

-- A key of any length is a group, and a dropped queue is no obstacle.
SELECT mq.drop('doomed');
INSERT INTO things VALUES (repeat('k', 2000), 1), (repeat('k', 2000) || 2, 1);
UPDATE things SET n = 2;
SELECT count(*), count(DISTINCT group_id), max(length(group_id)) FROM mq.q_slow;
DELETE FROM things;
SELECT mq.purge('picky');

-- A queue that its owner has altered gets its changes from the relay.
ALTER TABLE mq.q_picky ADD CONSTRAINT never CHECK (false);
BEGIN;
INSERT INTO things VALUES ('a', 1), ('b', 1);
SELECT queue, message -> 'key' FROM sync_ext.backlog ORDER BY id;
ROLLBACK;

-- The right to read every table shows no more of the backlog than of the queues.
CREATE FUNCTION pg_temp.seen() RETURNS bigint LANGUAGE plpgsql SET role = pg_read_all_data AS
    'BEGIN RETURN (SELECT count(*) FROM sync_ext.backlog); END';
BEGIN;
INSERT INTO things VALUES ('a', 1);
SELECT pg_temp.seen();
ALTER TABLE mq.q_picky ENABLE ROW LEVEL SECURITY;
SELECT pg_temp.seen();
DROP TABLE sync_ext.backlog;
SELECT sync.configure('things');
INSERT INTO things VALUES ('b', 1);
SELECT pg_temp.seen(), count(*) FROM sync_ext.backlog;
ROLLBACK;

-- A publish is all or none, so it does not pass over a table that has stopped being a queue.
BEGIN;
ALTER TABLE mq.q_picky RENAME TO picky;
SELECT pg_temp.try($$ mq.publish('changes', '1') $$);
ROLLBACK;

-- Another role's topic of the same name gets nothing, whatever it grants.
DROP TABLE mq.topic_changes;
SELECT pg_temp.try($$ sync.put('things', '{"id": "d"}') $$);
SELECT object, problem FROM sync_ext.health WHERE problem LIKE 'its topic%';
SET ROLE regress_stranger;
SELECT mq.create_topic('changes'), mq.grant_topic('changes', 'public', 'publish'),
       mq.create('loot'), mq.subscribe('changes', 'loot');
RESET ROLE;
INSERT INTO things VALUES ('d', 1);
SELECT count(*) FROM mq.q_loot;

DROP TABLE things, sync_ext.backlog;
DROP OWNED BY regress_stranger;
DROP ROLE regress_stranger;
SELECT mq.drop('picky'), mq.drop('slow');
