-- Migrations, with history present: which reset clients, and which are refused.
\set ECHO none
\i test/include/sync.sql

CREATE DOMAIN small AS int;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE point2 AS (x int);
CREATE ROLE regress_heir;
CREATE SCHEMA moved;
CREATE TABLE address (street text);
CREATE FUNCTION positive(int) RETURNS boolean IMMUTABLE RETURN $1 > 0;
CREATE FUNCTION allowed(int) RETURNS boolean IMMUTABLE RETURN positive($1);
CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text, d small, m mood[], p point2, tenant int, tags text[], private text);
SELECT sync.enable('t', tombstones => 'row', partition_by => 'tenant', set_columns => '{tags}', exclude_columns => '{private}');
INSERT INTO t VALUES (1, 'not a number', '1', 'a long value', -5, '{sad}', ROW(1), 1), (2, 'x', '2', 'y', -1, NULL, NULL, 1);
UPDATE t SET a = '10', c = 'ok', d = 5;
DELETE FROM t WHERE id = 2;
SELECT 't'::regclass::oid AS t \gset

-- After each, a write must still reach a client.
CREATE FUNCTION pg_temp.migrate(tbl regclass, statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    reset boolean := pg_temp.resets(tbl, statement);
    cursor text := sync.pull(tbl, scope => '') ->> 'cursor';
    updated int;
BEGIN
    EXECUTE format('UPDATE %s SET _version = NULL', tbl);
    GET DIAGNOSTICS updated = ROW_COUNT;
    ASSERT json_array_length(sync.pull(tbl, cursor, scope => '') -> 'items') = updated;
    RETURN format('%-7s%s', CASE WHEN reset THEN 'reset' ELSE '' END, statement);
END
$$;
CREATE FUNCTION pg_temp.migrations(tbl regclass, statements text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT format('SELECT pg_temp.migrate(%s, %L)', tbl::oid, trim(E' \n' FROM s)) FROM string_to_table(statements, ';') AS s
$$;
SET client_min_messages = warning;
SELECT $$
    ALTER TABLE t ADD nullable int;
    ALTER TABLE t ADD spelled_out varchar(10) DEFAULT NULL;
    ALTER TABLE t ADD filled int DEFAULT 1;
    ALTER TABLE t ADD volatile float8 DEFAULT random();
    ALTER TABLE t ALTER nullable SET DEFAULT 5;
    ALTER TABLE t DROP volatile;
    ALTER TABLE t DROP filled, ADD filled text;
    ALTER TABLE t RENAME filled TO renamed;
    ALTER VIEW t RENAME spelled_out TO by_view;
    ALTER TABLE t RENAME tags TO labels;
    ALTER TABLE t RENAME tenant TO org;
    ALTER TABLE t RENAME private TO secret;
    ALTER TABLE t RENAME id TO key;
    ALTER TABLE t ALTER a TYPE int USING a::int;
    ALTER TABLE t ALTER b TYPE int USING b::int;
    ALTER TABLE t ALTER c TYPE varchar(2) COLLATE "POSIX";
    ALTER TABLE t ALTER key TYPE bigint, ALTER org TYPE text;
    ALTER TABLE t ALTER a SET NOT NULL;
    ALTER DOMAIN small ADD CHECK (VALUE > 0);
    ALTER TYPE mood ADD VALUE 'ok';
    ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
    ALTER TYPE point2 ADD ATTRIBUTE y int;
    DROP TYPE point2 CASCADE;
    ALTER TABLE t ADD home address;
    ALTER TABLE address RENAME street TO road;
    ALTER TABLE address ADD town text;
    ALTER TABLE address ADD CHECK (town <> '');
    DROP TABLE address CASCADE;
    DROP DOMAIN small CASCADE;
    CREATE INDEX ON t (a);
    ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (key);
    ALTER TABLE t ENABLE ROW LEVEL SECURITY;
    CREATE POLICY p ON t USING (true);
    ALTER POLICY p ON t USING (allowed(a));
    CREATE OR REPLACE FUNCTION positive(int) RETURNS boolean IMMUTABLE RETURN $1 >= 0;
    DROP POLICY p ON t;
    CREATE OR REPLACE FUNCTION positive(int) RETURNS boolean IMMUTABLE RETURN $1 > 0;
    ALTER TABLE t DISABLE ROW LEVEL SECURITY;
    ALTER TABLE t OWNER TO regress_heir;
    ALTER TABLE t ENABLE TRIGGER ALL;
    ALTER TABLE t DISABLE TRIGGER ALL, ENABLE TRIGGER USER;
    ALTER TABLE t RENAME TO u;
    ALTER TABLE u SET SCHEMA moved;
    ALTER SCHEMA moved RENAME TO elsewhere
$$ AS statements \gset
\set ECHO none
SELECT pg_temp.migrations(:t, :'statements') \gexec
\set ECHO all
SET search_path = elsewhere, public;
SELECT tbl, set_columns, exclude_columns, partition_by, delta_table, relowner::regrole
FROM sync.tables, pg_class WHERE oid = delta_table::regclass;
SELECT pg_temp.brief(x) FROM sync.tombstones('u') AS x;
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = :t;

SELECT count(*) FROM pg_temp.pull('u');
VACUUM FULL u, sync_ext.t_delta, sync_ext.t_tombstones;
REINDEX TABLE CONCURRENTLY sync_ext.t_delta;
UPDATE u SET a = 11;
SELECT left(p, 20) FROM pg_temp.pull('u') AS p;
SELECT pg_temp.migrate('u', 'ALTER TABLE u DROP org');
SELECT pg_temp.migrate('u', 'ALTER TABLE u ALTER key TYPE uuid USING md5(key::text)::uuid');
SELECT pg_temp.migrate('u', 'ALTER TABLE u DROP secret, DROP labels');
SELECT set_columns, exclude_columns, partition_by FROM sync.tables;
SELECT pg_temp.migrate('u', 'DELETE FROM sync_ext.t_delta');
SELECT pg_temp.migrate('u', 'TRUNCATE u');

-- What would break versioning is refused, with a hint.
SELECT pg_temp.error(statement) || E'\n    ' || pg_temp.hint(statement) FROM unnest(ARRAY[
    'ALTER TABLE u DROP CONSTRAINT t_pkey', 'ALTER TABLE u DROP key',
    'ALTER TABLE u DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (a)',
    'ALTER TABLE u DROP _version', 'ALTER TABLE u RENAME _ttl TO ttl', 'ALTER TABLE u ALTER _version TYPE int',
    'ALTER TABLE u SET UNLOGGED', 'CREATE TABLE heir () INHERITS (u)']) AS statement;

-- Damage is told of, stops writes rather than losing them, and can be repaired.
ALTER TABLE u DISABLE TRIGGER "!sync_ext_log";
SELECT severity, object, problem FROM sync_ext.health WHERE object = 'u';
SELECT pg_temp.migrate('u', $$SELECT sync.configure('u')$$);
CREATE FUNCTION pg_temp.damage(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE statement;
    result := pg_temp.error('INSERT INTO u (key, a) VALUES (gen_random_uuid(), 1)');
    PERFORM sync.configure('u');
    INSERT INTO u (key, a) VALUES (gen_random_uuid(), 1);
    RETURN result;
END
$$;
SELECT pg_temp.damage(statement) FROM unnest(ARRAY[
    'DROP TABLE sync_ext.t_tombstones', 'ALTER TABLE sync_ext.t_delta DROP a',
    'ALTER TABLE sync_ext.t_delta ALTER a TYPE text', 'DROP INDEX sync_ext.t_receipts_id_idx',
    'ALTER TABLE sync_ext.t_delta ALTER "sync$changed" TYPE text', 'ALTER TABLE sync_ext.t_delta SET UNLOGGED',
    'DROP TRIGGER "~sync_ext_stamp" ON u']) AS statement;

-- Partitions.
CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
SELECT sync.enable('p');
INSERT INTO p VALUES (1);
CREATE TABLE empty (id int NOT NULL, v text);
CREATE TABLE filled AS SELECT 35 AS id, 'old' AS v;
ALTER TABLE filled ALTER id SET NOT NULL;
SELECT $$
    CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
    CREATE TABLE p21 PARTITION OF p2 DEFAULT;
    INSERT INTO p21 VALUES (15);
    ALTER TABLE p ATTACH PARTITION empty FOR VALUES FROM (20) TO (30);
    ALTER TABLE p ATTACH PARTITION filled FOR VALUES FROM (30) TO (40);
    ALTER TABLE p ADD w int;
    ALTER TABLE p RENAME v TO x;
    TRUNCATE p21;
    INSERT INTO empty VALUES (25);
    DELETE FROM empty;
    ALTER TABLE p DETACH PARTITION empty;
    ALTER TABLE p DETACH PARTITION filled;
    ALTER TABLE p1 DISABLE TRIGGER ALL, ENABLE TRIGGER ALL;
    DROP TABLE p2
$$ AS statements \gset
\set ECHO none
SELECT pg_temp.migrations('p', :'statements') \gexec
\set ECHO all
SELECT pg_temp.page(sync.query('p'));
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('empty'::regclass, 'filled'::regclass);
SELECT pg_temp.error('CREATE UNLOGGED TABLE p3 PARTITION OF p DEFAULT');
SELECT sync.enable('filled');
SELECT pg_temp.error('ALTER TABLE p ATTACH PARTITION filled DEFAULT');
SELECT count(*) FROM pg_temp.pull('p');
ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY;
SELECT pg_temp.pull('p');

-- A partition may come with a unique constraint for its key, and with rows marked deleted.
CREATE TABLE p4 (id int NOT NULL, x text, w int, _version bigint, "_lastChangedAt" bigint, _deleted bool, _ttl bigint, UNIQUE (id));
INSERT INTO p4 (id, _version, _deleted) VALUES (41, 4, false), (42, 4, true);
ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (40) TO (50);
SELECT id FROM p;
SELECT pg_temp.outcome(sync.update('p', '{"id": 41, "_version": 4, "x": "found"}'));
SELECT pg_temp.brief(x) FROM sync.tombstones('p') AS x;

-- A table that is swapped in under the name takes over, and dropping the old one spares it.
SELECT count(*) FROM pg_temp.pull('filled');
BEGIN;
SELECT sync.disable('filled');
ALTER TABLE filled RENAME TO retired;
CREATE TABLE filled (id int PRIMARY KEY);
SELECT sync.enable('filled');
DROP TABLE retired;
INSERT INTO filled VALUES (1);
COMMIT;
SELECT pg_temp.pull('filled');

-- History that has lost its table is told of.
DROP TRIGGER "!sync_ext_flush" ON filled;
SELECT object, problem FROM sync_ext.health WHERE problem ~ 'history';
DROP TABLE sync_ext.filled_delta, sync_ext.filled_tombstones, sync_ext.filled_receipts;

-- Dropping leaves nothing behind.
DROP SCHEMA elsewhere CASCADE;
DROP TYPE mood;
DROP FUNCTION allowed, positive;
DROP ROLE regress_heir;
SELECT count(*) FROM pg_class WHERE relnamespace = 'sync_ext'::regnamespace AND relname ~ '_(delta|tombstones|receipts)';
SELECT count(*) FROM sync_ext.states;
