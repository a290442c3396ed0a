-- Statements that run inside others: from the table's own triggers, and from functions.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 0);
SELECT mq.create_topic('changes'), mq.create('feed', fifo => true), mq.subscribe('changes', 'feed');
SELECT sync.enable('t', topic => 'changes');

-- Each key's messages, in the order of their ids.
CREATE FUNCTION pg_temp.feed() RETURNS SETOF text LANGUAGE sql AS $$
    WITH taken AS (DELETE FROM mq.q_feed RETURNING msg_id, message AS m)
    SELECT (m #>> '{key,id}') || ': ' ||
           string_agg(concat_ws(' ', m ->> 'op', m #>> '{new,_version}'), ', ' ORDER BY msg_id)
    FROM taken GROUP BY m #>> '{key,id}' ORDER BY 1
$$;

-- Runs its argument, with NEW as $1, unless it is inside another trigger.
CREATE FUNCTION pg_temp.run() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF pg_trigger_depth() = 1 THEN
        EXECUTE TG_ARGV[0] USING NEW;
    END IF;
    RETURN NEW;
END
$$;

-- A row is deleted before its own insert's trigger has fired.
BEGIN;
CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('DELETE FROM t WHERE id < 3');
INSERT INTO t VALUES (1), (2), (3);
SELECT pg_temp.feed();
ROLLBACK;

-- A key is used again before its delete's trigger has, even with no tombstones.
BEGIN;
SELECT sync.configure('t', base_ttl => '0');
INSERT INTO t VALUES (1), (2);
UPDATE t SET n = 1;
CREATE TRIGGER x AFTER DELETE ON t FOR EACH ROW
    EXECUTE FUNCTION pg_temp.run('INSERT INTO t VALUES (1), (2) ON CONFLICT DO NOTHING');
DELETE FROM t;
SELECT pg_temp.feed();

-- The inner statement may also come first.
DROP TRIGGER x ON t;
CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('DELETE FROM t WHERE id = $1.id');
INSERT INTO t VALUES (1), (2);
SELECT pg_temp.feed();
ROLLBACK;

-- A query may have several statement triggers, with row triggers still to come.
BEGIN;
ALTER TABLE t ADD parent int REFERENCES t ON DELETE SET NULL;
CREATE TRIGGER x AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('UPDATE t SET n = n + 1');
INSERT INTO t (id, parent) VALUES (1, NULL), (2, 1);
DELETE FROM t WHERE id = 1;
SELECT pg_temp.feed();
WITH gone AS (DELETE FROM t RETURNING id) INSERT INTO t SELECT count(*) + 2 FROM gone;
SELECT pg_temp.feed();
ROLLBACK;

-- No trigger is needed.  What a subtransaction takes back is not published.
CREATE FUNCTION pg_temp.bump(key int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE t SET n = n + 1 WHERE id = key;
    PERFORM 1 / (key % 2);
EXCEPTION WHEN OTHERS THEN
END
$$;
BEGIN;
WITH new AS (INSERT INTO t VALUES (1), (2), (3) RETURNING id) SELECT count(pg_temp.bump(id)) FROM new;
SELECT pg_temp.feed();

-- Nor is anything left over from a statement that fails.
SELECT pg_temp.error('WITH new AS (INSERT INTO t VALUES (5), (1) RETURNING id) SELECT pg_temp.bump(id) FROM new');
INSERT INTO t VALUES (7);
SELECT pg_temp.feed();
ROLLBACK;

-- More messages than fit in memory.
BEGIN;
SET LOCAL work_mem = '64kB';
WITH new AS (INSERT INTO t SELECT generate_series(1, 2000) RETURNING id) SELECT count(pg_temp.bump(id)) FROM new;
SELECT split_part(messages, ': ', 2), count(*) FROM pg_temp.feed() AS messages GROUP BY 1 ORDER BY 1;

-- If they cannot be stored the statement fails, though a subtransaction catches the error.
SET LOCAL temp_file_limit = '100kB';
SELECT pg_temp.error('WITH new AS (INSERT INTO t SELECT generate_series(3001, 3600) RETURNING id) SELECT count(pg_temp.bump(id)) FROM new');
ROLLBACK;

-- COPY ends with its statement trigger, or if that is off, with the commit.
CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('UPDATE t SET n = 1 WHERE n = 0');
BEGIN;
COPY t (id) FROM stdin;
8
9
\.
SELECT pg_temp.feed();
ROLLBACK;
ALTER TABLE t DISABLE TRIGGER "!sync_ext_flush";
COPY t (id) FROM stdin;
8
9
\.
SELECT pg_temp.feed();
ALTER TABLE t ENABLE ALWAYS TRIGGER "!sync_ext_flush";

-- A mutation returns the row as an AFTER trigger has left it.
CREATE OR REPLACE TRIGGER x AFTER INSERT OR UPDATE ON t FOR EACH ROW
    EXECUTE FUNCTION pg_temp.run('UPDATE t SET n = 10 WHERE id = $1.id');
SELECT pg_temp.outcome(sync.put('t', '{"id": 1, "n": 1}'));
SELECT pg_temp.outcome(sync.update('t', '{"id": 1, "_version": 2, "n": 10}'));
CREATE OR REPLACE TRIGGER x AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('DELETE FROM t WHERE id = $1.id');
SELECT pg_temp.outcome(sync.put('t', '{"id": 5}'));
DROP TRIGGER x ON t;

-- A trigger may skip an update that changes nothing, but not one that does.
CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT pg_temp.outcome(sync.update('t', '{"id": 1, "_version": 4, "n": 10}'));
SELECT pg_temp.outcome(sync.put('t', '{"id": 1, "_version": 4, "n": 10}'));
CREATE FUNCTION pg_temp.skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE OR REPLACE TRIGGER x BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.skip();
SELECT pg_temp.error($$SELECT sync.update('t', '{"id": 1, "_version": 4, "n": 11}')$$);
SELECT pg_temp.error($$SELECT sync.put('t', '{"id": 1, "_version": 4}')$$);
SELECT pg_temp.error($$SELECT sync.put('t', '{"id": 2}')$$);

-- An update passes over a tombstone that it has itself taken out of the way.
TRUNCATE t;
CREATE OR REPLACE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.run('SELECT FROM t');
SELECT sync.configure('t', tombstones => 'in_table');
INSERT INTO t VALUES (2), (3);
DELETE FROM t WHERE id = 3;
UPDATE t SET id = id + 1;
SELECT id, _version, _deleted FROM t ORDER BY id;

DROP TABLE t;

-- Without preloading, a cascade can load the library when its parent's triggers are already firing.
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, n int, goes int REFERENCES parent ON DELETE CASCADE,
                stays int REFERENCES parent ON DELETE SET NULL);
INSERT INTO parent VALUES (1);
INSERT INTO t VALUES (1, 0, NULL, 1), (2, 0, 1, NULL);
SELECT sync.enable('t', topic => 'changes'), mq.purge('feed') >= 0;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET n = n + 1; RETURN NULL; END';
CREATE TRIGGER touch AFTER DELETE ON parent FOR EACH ROW EXECUTE FUNCTION touch();
\connect
BEGIN;
DELETE FROM parent;
SELECT array_agg(message #>> '{new,_version}' ORDER BY msg_id) FROM mq.q_feed WHERE message #>> '{key,id}' = '1';
COMMIT;
DROP TABLE t, parent;
DROP FUNCTION touch;
SELECT mq.drop_topic('changes'), mq.drop('feed');
