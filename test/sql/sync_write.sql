-- Every kind of plain write is versioned and logged.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE t (id int PRIMARY KEY, v text);
SELECT sync.enable('t');

INSERT INTO t VALUES (1, 'a'), (2, 'b') RETURNING id, _version, _deleted, _ttl;
COPY t (id, v) FROM stdin;
3	c
\.
UPDATE t SET v = 'A' WHERE id = 1 RETURNING id, _version;
INSERT INTO t VALUES (2, 'B'), (4, 'd') ON CONFLICT (id) DO UPDATE SET v = EXCLUDED.v RETURNING id, _version;
INSERT INTO t VALUES (2, 'no') ON CONFLICT DO NOTHING;
DELETE FROM t WHERE id = 3 RETURNING id, v, _version;
\echo :ROW_COUNT
SELECT pg_temp.brief(x), (x ->> '_ttl')::bigint - (x ->> '_lastChangedAt')::bigint / 1000 AS ttl
FROM sync.tombstones('t') AS x;

-- A re-created key goes on from its tombstone, which goes.
INSERT INTO t VALUES (3, 'again') RETURNING _version;
SELECT count(*) FROM sync_ext.t_tombstones;
WITH d AS (DELETE FROM t WHERE id = 3 RETURNING *) INSERT INTO t SELECT * FROM d RETURNING _version;
SELECT count(*) FROM sync_ext.t_tombstones;

-- A key change is a delete and a create, also onto a key that the statement has freed.
UPDATE t SET id = 5 WHERE id = 4 RETURNING id, _version;
-- The clock moves on before the deletes are logged, and they must still come first.
UPDATE t SET id = t.id - 1 FROM (VALUES (1), (2)) AS o (id) WHERE t.id = o.id
RETURNING t.id, _version || pg_sleep(0.002)::text;
SELECT pg_temp.history('t');
SELECT pg_temp.brief(x) FROM sync.tombstones('t') AS x;

-- Rolled-back work leaves no trace.
TRUNCATE t;
SELECT count(*) AS before FROM sync.delta('t') \gset
BEGIN;
INSERT INTO t VALUES (10, 'kept');
SAVEPOINT s;
INSERT INTO t SELECT g, 'undone' FROM generate_series(11, 1000) AS g;
ROLLBACK TO s;
SELECT pg_temp.error($$INSERT INTO t SELECT 100 / (5 - g) + 100 FROM generate_series(1, 5) AS g$$);
COMMIT;
SELECT count(*) - :before FROM sync.delta('t');

-- What ORMs write into the metadata is fine.
INSERT INTO t VALUES (20, 'x', NULL, NULL, NULL, NULL), (21, 'x', DEFAULT, DEFAULT, DEFAULT, DEFAULT),
                     (22, 'x', 0, 0, false, 0), (23, 'x', 1, 1, false, NULL) RETURNING _version, _ttl;
UPDATE t SET _version = _version + 1 WHERE id = 20 RETURNING _version;
UPDATE t SET _version = NULL, "_lastChangedAt" = DEFAULT, _deleted = false WHERE id = 20 RETURNING _version;
UPDATE t SET _version = 3, "_lastChangedAt" = "_lastChangedAt" WHERE id = 20 RETURNING _version;
INSERT INTO t VALUES (20, 'y') ON CONFLICT (id) DO UPDATE
    SET (v, _version, "_lastChangedAt", _deleted, _ttl) =
        (EXCLUDED.v, EXCLUDED._version, EXCLUDED."_lastChangedAt", EXCLUDED._deleted, EXCLUDED._ttl)
    RETURNING _version;
INSERT INTO t SELECT * FROM t WHERE id = 20 ON CONFLICT (id) DO UPDATE SET _version = EXCLUDED._version
    RETURNING _version;

-- Anything else is not.
SELECT pg_temp.error(statement) FROM unnest(ARRAY[
    'UPDATE t SET _version = 1 WHERE id = 20',
    'INSERT INTO t (id, _version) VALUES (20, 3) ON CONFLICT (id) DO UPDATE SET _version = EXCLUDED._version',
    'WITH i AS (INSERT INTO t VALUES (31) RETURNING id) UPDATE t SET _version = 1 FROM i WHERE t.id = 20',
    'UPDATE t SET _version = 99 WHERE id = 20',
    'UPDATE t SET "_lastChangedAt" = 5 WHERE id = 20',
    'UPDATE t SET _deleted = true WHERE id = 20',
    'UPDATE t SET _ttl = 5 WHERE id = 20',
    'INSERT INTO t (id, _version) VALUES (30, 2)',
    'INSERT INTO t (id, "_lastChangedAt") VALUES (30, 1700000000000)',
    'INSERT INTO t (id, _deleted) VALUES (30, true)',
    'INSERT INTO t (id, _ttl) VALUES (30, 1700000000)']) AS statement;

-- A replica keeps what it is sent, and logs it.
SELECT count(*) FROM pg_temp.pull('t');
SET session_replication_role = replica;
INSERT INTO t VALUES (40, 'sent', 17, 1700000000000, false, NULL), (41, 'bare', NULL, NULL, NULL, NULL);
UPDATE t SET _version = 50, "_lastChangedAt" = 1700000000001 WHERE id = 21;
UPDATE t SET v = 'bare' WHERE id = 22;
DELETE FROM t WHERE id = 23;
RESET session_replication_role;
SELECT pg_temp.pull('t');
SELECT "_lastChangedAt" FROM t WHERE id IN (21, 40) ORDER BY id;

-- A bulk insert finds the few tombstones among its keys.
INSERT INTO t VALUES (1050), (1090);
DELETE FROM t WHERE id > 1000;
WITH i AS (INSERT INTO t SELECT generate_series(1001, 1100) RETURNING *) SELECT id, _version FROM i WHERE _version > 1;
DELETE FROM t WHERE id > 1000;
SELECT count(*) FROM pg_temp.pull('t');

-- If the delta cannot be written, the write fails.
CREATE UNIQUE INDEX in_the_way ON sync_ext.t_delta (id, "sync$xid", "sync$logged_at");
SELECT pg_temp.error('INSERT INTO t VALUES (50)');
DROP INDEX sync_ext.in_the_way;
CREATE INDEX in_the_way ON sync_ext.t_delta (id) WHERE "sync$op" = 'd';
SELECT pg_temp.error('INSERT INTO t VALUES (50)');
DROP INDEX sync_ext.in_the_way;
SELECT count(*) FROM t WHERE id = 50;

-- So it does if a trigger that fires after ours takes the new version back.
CREATE FUNCTION pg_temp.undo() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN OLD.v := NEW.v; RETURN OLD; END $$;
CREATE TRIGGER "übernehmen" BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION pg_temp.undo();
SELECT split_part(pg_temp.error($$UPDATE t SET v = 'unversioned'$$), ' / ', 1);
DROP TRIGGER "übernehmen" ON t;

-- If such a trigger gives a row its key, the row still goes on from that key's tombstone.
CREATE TABLE mail (address text PRIMARY KEY);
SELECT sync.enable('mail');
CREATE FUNCTION pg_temp.fold() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NEW.address := lower(NEW.address); RETURN NEW; END $$;
CREATE TRIGGER "ändern" BEFORE INSERT ON mail FOR EACH ROW EXECUTE FUNCTION pg_temp.fold();
INSERT INTO mail VALUES ('A') RETURNING address, _version;
DELETE FROM mail;
INSERT INTO mail VALUES ('A') RETURNING address, _version;
INSERT INTO mail VALUES ('A') RETURNING address;
SELECT address, _version FROM mail;
DROP TABLE mail;

-- Cascades, and the table's own triggers, nested and in subtransactions.
CREATE TABLE lists (id int PRIMARY KEY);
CREATE TABLE items (id int PRIMARY KEY, list int REFERENCES lists ON DELETE CASCADE ON UPDATE CASCADE, n int);
SELECT sync.enable('lists'), sync.enable('items');
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF pg_trigger_depth() = 1 THEN
        UPDATE items SET n = 1 WHERE id = NEW.id + 1;
        BEGIN
            UPDATE items SET n = 99;
            RAISE division_by_zero;
        EXCEPTION WHEN division_by_zero THEN NULL;
        END;
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER meddle AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION meddle();
INSERT INTO lists VALUES (1);
INSERT INTO items VALUES (1, 1, 0), (2, 1, 0);
UPDATE lists SET id = 2;
SELECT pg_temp.pull('items');
DELETE FROM lists;
SELECT pg_temp.pull('items');
SELECT pg_temp.history('items');

-- A trigger that re-creates a row which is being deleted.
CREATE FUNCTION revive() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lists VALUES (3 - OLD.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
INSERT INTO lists VALUES (1), (2) RETURNING id, _version;
CREATE TRIGGER revive AFTER DELETE ON lists FOR EACH ROW EXECUTE FUNCTION revive();
DELETE FROM lists;
SELECT id, _version FROM lists ORDER BY id;
SELECT count(*) FROM sync_ext.lists_tombstones;

-- Likewise in a subtransaction.
CREATE OR REPLACE FUNCTION revive() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lists VALUES (OLD.id);
    RETURN NULL;
EXCEPTION WHEN unique_violation THEN
    RETURN NULL;
END
$$;
DELETE FROM lists;
SELECT id, _version FROM lists ORDER BY id;
SELECT count(*) FROM sync_ext.lists_tombstones;
DROP TABLE items, lists;
DROP FUNCTION meddle, revive;

-- Partitions with columns in another order, written directly, and rows that move.
CREATE TABLE p (region text, id int, v text, PRIMARY KEY (region, id)) PARTITION BY LIST (region);
CREATE TABLE p_eu (v text, junk int, id int NOT NULL, region text NOT NULL);
ALTER TABLE p_eu DROP junk;
ALTER TABLE p ATTACH PARTITION p_eu FOR VALUES IN ('eu');
CREATE TABLE p_us PARTITION OF p FOR VALUES IN ('us') PARTITION BY HASH (id);
CREATE TABLE p_us0 PARTITION OF p_us FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE p_us1 PARTITION OF p_us FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE p_rest PARTITION OF p DEFAULT PARTITION BY RANGE (id);
CREATE TABLE p_low PARTITION OF p_rest FOR VALUES FROM (0) TO (10);
SELECT sync.enable('p');
SELECT pg_temp.pull('p');
INSERT INTO p VALUES ('eu', 1, 'a'), ('us', 2, 'b'), ('us', 3, 'c'), ('jp', 4, 'd');
UPDATE p_eu SET v = 'direct';
SELECT pg_temp.pull('p');
UPDATE p SET region = 'us' WHERE id = 1 RETURNING _version;
UPDATE p SET region = 'eu' WHERE id = 1 RETURNING _version;
DELETE FROM p_low;
SELECT pg_temp.pull('p');
DROP TABLE p;

-- With no base_ttl, only the delta remembers a delete.
SELECT sync.configure('t', base_ttl => '0');
DELETE FROM t WHERE id = 10;
SELECT count(*) FROM sync_ext.t_tombstones WHERE id = 10;
SELECT pg_temp.pull('t');
DROP TABLE t;

-- Generated keys and large values.
CREATE TABLE g (a int, big text, id int GENERATED ALWAYS AS (a * 2) STORED PRIMARY KEY);
ALTER TABLE g ALTER big SET STORAGE EXTERNAL;
SELECT sync.enable('g', tombstones => 'row');
INSERT INTO g VALUES (1, repeat('x', 100000));
UPDATE g SET big = big || 'y';
DELETE FROM g;
VACUUM g;
SELECT length(x ->> 'big'), x ->> '_version' FROM sync.tombstones('g') AS x;
INSERT INTO g VALUES (1, 'small') RETURNING id, _version;
UPDATE g SET a = 2, big = repeat('x', 100000) RETURNING id, _version;
UPDATE g SET a = 1 RETURNING id, _version;

-- With the statement trigger off, the commit logs what is left.
ALTER TABLE g DISABLE TRIGGER "!sync_ext_flush";
DELETE FROM g;
SELECT pg_temp.history('g');
DROP TABLE g;
