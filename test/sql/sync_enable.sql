-- Enabling, configuring and disabling a table.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE todos (id int PRIMARY KEY, title text, tags text[], secret text);
INSERT INTO todos VALUES (1, 'old');
SELECT pg_relation_filenode('todos') AS filenode \gset
BEGIN;
SELECT pg_stat_get_xact_numscans('todos'::regclass) AS scans \gset
SELECT sync.enable('todos');
SELECT pg_relation_filenode('todos') = :filenode AS not_rewritten,
       pg_stat_get_xact_numscans('todos'::regclass) = :scans AS not_scanned;
COMMIT;
SELECT id, _version, _deleted, _ttl,
       abs("_lastChangedAt" - extract(epoch FROM now()) * 1000) < 600000 FROM todos;

CREATE TEMP VIEW settings AS
SELECT tbl, base_ttl::text, delta_ttl::text, tombstones, conflict, resolver, set_columns,
       exclude_columns, partition_by, notify, delta_table, last_reset_reason FROM sync.tables;
SET IntervalStyle = postgres;
TABLE settings;

-- Repeating the call does nothing, however the settings are spelled.
SELECT pg_temp.resets('todos', $$SELECT sync.enable('todos', '1 month', '168 hours', 'KEY')$$);
SELECT pg_temp.error($$SELECT sync.enable('todos', delta_ttl => '1 day')$$);
SELECT pg_temp.hint($$SELECT sync.enable('todos', delta_ttl => '1 day')$$);

-- configure changes only what is given.
SELECT pg_temp.resets('todos', $$SELECT sync.configure('todos', delta_ttl => '90 minutes',
    tombstones => 'row', conflict => 'automerge', set_columns => '{tags}', notify => true)$$);
SELECT pg_temp.resets('todos', $$SELECT sync.configure('todos', exclude_columns => '{secret}')$$);
SELECT pg_temp.resets('todos', $$SELECT sync.configure('todos', partition_by => 'title')$$);
TABLE settings;
SELECT sync.configure('todos', partition_by => '', exclude_columns => '{}');
TABLE settings;

CREATE FUNCTION pg_temp.same(jsonb) RETURNS jsonb LANGUAGE sql AS 'SELECT $1';
SELECT pg_temp.error('SELECT sync.configure(''todos'', ' || argument || ')') FROM unnest(ARRAY[
    $$base_ttl => '-1 second'$$, $$delta_ttl => '0'$$, $$delta_ttl => '5000 years'$$,
    $$tombstones => 'soft'$$, $$conflict => 'merge'$$, $$conflict => 'custom'$$,
    $$conflict => 'custom', resolver => 'missing'$$, $$conflict => 'custom', resolver => 'jsonb_pretty'$$,
    $$resolver => 'pg_temp.same'$$, $$set_columns => '{title}'$$, $$set_columns => '{nope}'$$,
    $$exclude_columns => '{id}'$$, $$exclude_columns => '{_version}'$$, $$exclude_columns => '{NULL}'$$,
    $$partition_by => 'secret', exclude_columns => '{secret}'$$]) AS argument;

SELECT pg_temp.resets('todos', $$SELECT sync.reset('todos')$$);

-- What cannot work is refused.
CREATE TABLE keyless (a int);
CREATE TABLE deferred (a int PRIMARY KEY DEFERRABLE);
CREATE VIEW a_view AS SELECT 1 AS a;
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE far (a int) SERVER nowhere;
CREATE TEMP TABLE temporary (a int PRIMARY KEY);
CREATE UNLOGGED TABLE unlogged (a int PRIMARY KEY);
CREATE TABLE clashing (a int PRIMARY KEY, _version text);
CREATE TABLE parent (a int PRIMARY KEY);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE whole (a int PRIMARY KEY) PARTITION BY LIST (a);
CREATE TABLE part PARTITION OF whole DEFAULT;
SELECT pg_temp.error(format('SELECT sync.enable(%L)', name)) || E'\n    ' ||
       pg_temp.hint(format('SELECT sync.enable(%L)', name))
FROM unnest('{keyless,deferred,a_view,far,temporary,unlogged,clashing,parent,part,sync_ext.todos_delta,NULL}'::text[]) AS name;
SELECT pg_temp.error(format('SELECT sync.%s(%s)', call, tbl))
FROM unnest('{configure,disable,reset,purge,tombstones,pull,query,delta,channel}'::text[]) AS call,
     unnest(ARRAY[$$'keyless'$$, '1::regclass']) AS tbl;
DROP VIEW a_view;
DROP FOREIGN TABLE far;
DROP SERVER nowhere;
DROP FOREIGN DATA WRAPPER nothing;
DROP TABLE keyless, deferred, unlogged, clashing, child, parent, whole;

-- Metadata that is already there is adopted, and deleted rows become tombstones.
CREATE TABLE export (id text PRIMARY KEY, name text, _version bigint NOT NULL DEFAULT 1,
                     "_lastChangedAt" bigint DEFAULT 5, _deleted boolean);
INSERT INTO export VALUES ('a', 'kept', 7, 1700000000000, NULL), ('b', 'gone', 4, 1700000000001, true);
SELECT sync.enable('export');
TABLE export;
SELECT pg_temp.brief(t) FROM sync.tombstones('export') AS t;
INSERT INTO export VALUES ('b', 'back');
UPDATE export SET name = 'changed' WHERE id = 'a';
SELECT pg_temp.pull('export');

-- Names of any kind and length.
CREATE SCHEMA "Ünï";
CREATE TABLE "Ünï".todos ("Ké'y" int PRIMARY KEY, "a""b" text);
CREATE TABLE "Ünï"."ééééééééééééééééééééééééééééééé" (id int PRIMARY KEY);
SELECT sync.enable('"Ünï".todos', partition_by => 'a"b'), sync.enable('"Ünï"."ééééééééééééééééééééééééééééééé"');
SELECT pg_temp.outcome(sync.put('"Ünï".todos', '{"Ké''y": 1, "a\"b": "x"}'));
SELECT pg_temp.pull('"Ünï".todos');
SELECT pg_temp.history('"Ünï".todos');
SELECT delta_table FROM sync.tables;
SET client_min_messages = warning;
DROP SCHEMA "Ünï" CASCADE;

-- Disabling leaves nothing behind.
SELECT sync.disable('todos'), sync.disable('export', drop_columns => false);
TABLE todos;
SELECT id, _version FROM export ORDER BY id;
SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('todos'::regclass, 'export'::regclass);
SELECT count(*) FROM pg_class WHERE relnamespace = 'sync_ext'::regnamespace AND relname ~ '_(delta|tombstones|receipts)';
SELECT count(*) FROM sync_ext.states;

-- A cursor from before is good for nothing after.
SELECT sync.enable('export');
SELECT pg_temp.pull('export');
DROP TABLE todos, export;

-- Metadata columns that a migration added, and left null, are filled in.
CREATE TABLE migrated (id int PRIMARY KEY, _version bigint);
INSERT INTO migrated VALUES (1, NULL), (2, 5);
SELECT sync.enable('migrated');
SELECT id, _version, _deleted FROM migrated ORDER BY id;
SELECT count(*) FROM sync.delta('migrated');
DROP TABLE migrated;
