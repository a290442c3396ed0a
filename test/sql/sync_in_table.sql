-- Tombstones that stay in the table.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE t (id int PRIMARY KEY, email text, v int);
CREATE INDEX ON t (lower(email));
SELECT sync.enable('t', tombstones => 'in_table');
CREATE UNIQUE INDEX ON t (email) WHERE NOT _deleted;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% %', TG_OP, coalesce(NEW.id, OLD.id);
    RETURN NULL;
END
$$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TEMP VIEW rows AS SELECT id, email, v, _version, _deleted, _ttl IS NOT NULL FROM t ORDER BY id;
INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0);
SELECT count(*) FROM pg_temp.pull('t');

-- DELETE reports its count, fires only its own triggers, and leaves the row.
DELETE FROM t WHERE id <= 2 RETURNING id;
\echo :ROW_COUNT
TABLE rows;
SET enable_seqscan = off;
SELECT id FROM t WHERE lower(email) = 'a';
RESET enable_seqscan;
SELECT pg_temp.pull('t');
SELECT pg_temp.pull('t', 'new');
SELECT pg_temp.page(sync.query('t'));

-- UPDATE and DELETE pass over it.
UPDATE t SET v = 1 RETURNING id;
DELETE FROM t WHERE id = 1;
\echo :ROW_COUNT

-- An insert that comes to nothing leaves it; one that succeeds replaces it.
INSERT INTO t VALUES (1, 'c'), (2, 'c') ON CONFLICT DO NOTHING;
SELECT pg_temp.error($$INSERT INTO t VALUES (1, 'c')$$);
TABLE rows;
INSERT INTO t VALUES (1, 'z', 5) ON CONFLICT (id) DO UPDATE SET v = -1 RETURNING _version;
WITH d AS (DELETE FROM t WHERE id = 1 RETURNING id) INSERT INTO t SELECT id, 'y', 6 FROM d;
UPDATE t SET id = 2 WHERE id = 3;
TABLE rows;
SELECT pg_temp.brief(x) FROM sync.tombstones('t') AS x;
SELECT pg_temp.error($$SELECT sync.update('t', '{"id": 3, "_version": 3, "v": 9}')$$);
DROP TRIGGER tell ON t;
DROP FUNCTION tell;

-- What it would break is refused, whichever comes second.
CREATE TABLE other (id int PRIMARY KEY, u int UNIQUE);
CREATE TABLE referring (id int PRIMARY KEY, other int REFERENCES other);
SELECT pg_temp.error(statement) FROM unnest(ARRAY[
    'CREATE UNIQUE INDEX ON t (v, id)',
    'ALTER TABLE t ADD EXCLUDE (id WITH =)',
    'CREATE TABLE child (t int REFERENCES t)',
    'ALTER TABLE other ADD FOREIGN KEY (u) REFERENCES t',
    'ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES other NOT VALID',
    $$SELECT sync.enable('other', tombstones => 'in_table')$$,
    $$SELECT sync.enable('referring', tombstones => 'in_table')$$]) AS statement;
DROP TABLE referring, other;

-- Purging removes it.
SELECT sync.configure('t', base_ttl => '1 microsecond');
DELETE FROM t WHERE id = 1;
SELECT sync.purge('t');
TABLE rows;

-- Neither another mode nor disabling turns it into a live row.
SELECT sync.configure('t', base_ttl => '1 day', tombstones => 'row');
TABLE rows;
SELECT pg_temp.brief(x) FROM sync.tombstones('t') AS x;
SELECT sync.configure('t', tombstones => 'in_table');
DELETE FROM t;
DROP VIEW rows;
SELECT pg_temp.error($$SELECT sync.disable('t')$$);
DROP INDEX t_email_idx;
SELECT sync.disable('t');
SELECT count(*) FROM t;
DROP TABLE t;

-- A tombstone whose key a migration changes is still purged.
CREATE TABLE rekeyed (id int PRIMARY KEY);
SELECT sync.enable('rekeyed', tombstones => 'in_table', base_ttl => '1 microsecond');
BEGIN;
INSERT INTO rekeyed VALUES (1), (2);
DELETE FROM rekeyed WHERE id = 2;
ALTER TABLE rekeyed ALTER id TYPE text USING 'k' || id;
SELECT FROM sync.purge('rekeyed');
SELECT id FROM rekeyed;
ROLLBACK;
DROP TABLE rekeyed;
