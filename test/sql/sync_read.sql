-- Syncing with pull, pull_all and query.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE t (id int PRIMARY KEY, v text);
SELECT sync.enable('t');
SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS enabled \gset
INSERT INTO t SELECT g, 'v' FROM generate_series(1, 5) AS g;
DELETE FROM t WHERE id = 3;

SELECT json_object_keys(sync.pull('t'));
SELECT json_object_keys(sync.query('t'));

-- A base scan: reset on the first page only, and no empty page after a full one.
SELECT pg_temp.pull('t', max_items => 2);
SELECT pg_temp.pull('t', max_items => 2);
SELECT pg_temp.pull('t');

-- A row changed 50 times comes once.
DO $$ BEGIN FOR i IN 1..50 LOOP UPDATE t SET v = i WHERE id = 1; COMMIT; END LOOP; END $$;
DELETE FROM t WHERE id = 2;
INSERT INTO t VALUES (6, 'new');
SELECT pg_temp.pull('t', max_items => 2);
SELECT pg_temp.pull('t', max_items => 2);
SELECT pg_temp.pull('t');

-- Created and deleted at once, it ends deleted at any page size.
WITH i AS (INSERT INTO t VALUES (7, 'brief')) SELECT 1 \; DELETE FROM t WHERE id = 7 \g /dev/null
SELECT pg_temp.pull('t', max_items => 1);

-- A base scan that replaces a cursor lists the tombstones, as query's always does.
SELECT sync.reset('t');
SELECT pg_temp.pull('t', max_items => 2);
SELECT pg_temp.pull('t', max_items => 4);
SELECT pg_temp.pull('t', max_items => 4);

-- Paging ends although rows are added faster than they are read.
CREATE TABLE growing (id serial PRIMARY KEY);
SELECT sync.enable('growing');
INSERT INTO growing SELECT FROM generate_series(1, 10);
DO $$
DECLARE
    page json;
    pages int := 0;
BEGIN
    LOOP
        page := sync.pull('growing', page ->> 'cursor', 2);
        pages := pages + 1;
        EXIT WHEN page ->> 'more' = 'false' OR pages > 100;
        COMMIT;
        PERFORM pg_sleep(0.002);
        INSERT INTO growing SELECT FROM generate_series(1, 5);
        UPDATE growing SET id = id;
        COMMIT;
    END LOOP;
    RAISE NOTICE '% pages, then % rows', pages,
        json_array_length(sync.pull('growing', page ->> 'cursor') -> 'items');
END
$$;
DROP TABLE growing;

-- pull sees its own writes, once; if they roll back, the cursor resets.
BEGIN;
INSERT INTO t VALUES (8, 'own');
SELECT pg_temp.pull('t');
SELECT pg_temp.pull('t');
UPDATE t SET v = 'own again' WHERE id = 4;
SELECT pg_temp.pull('t');
UPDATE t SET v = 'unseen' WHERE id = 5;
COMMIT;
SELECT pg_temp.pull('t');
SELECT cursor FROM cursors WHERE tbl = 't' \gset
BEGIN;
SAVEPOINT s;
DELETE FROM t WHERE id = 8;
SELECT sync.pull('t', :'cursor') ->> 'cursor' AS doomed \gset
SELECT pg_temp.error($$SELECT sync.query('t')$$);
ROLLBACK TO s;
SELECT sync.pull('t', :'doomed') ->> 'reset';
COMMIT;
SELECT sync.pull('t', :'doomed') ->> 'reset';
SELECT pg_temp.error($$WITH u AS (UPDATE t SET v = v RETURNING 1) SELECT sync.pull('t') FROM u$$);

-- query: startedAt is now, the same on every page, and nothing is repeated.
SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS before \gset
SELECT p ->> 'startedAt' AS started, p ->> 'nextToken' AS token, p AS first FROM sync.query('t', NULL, 5) AS p \gset
SELECT :started BETWEEN :before AND extract(epoch FROM clock_timestamp()) * 1000;
SELECT pg_temp.page(:'first');
UPDATE t SET v = 'between pages' WHERE id = 1;
SELECT p ->> 'startedAt' = :'started', p ->> 'scannedCount', pg_temp.page(p) FROM sync.query('t', NULL, 5, :'token') AS p;
SELECT p ->> 'startedAt' AS started, p AS delta FROM sync.query('t', :started) AS p \gset
SELECT pg_temp.page(:'delta');
BEGIN READ ONLY;
SELECT pg_temp.page(sync.query('t', :started));
ROLLBACK;

-- Its base scans: no time, 0, too old, before the reset, or in the future.
SELECT sync.query('t', last_sync) ->> 'reset'
FROM unnest(ARRAY[NULL, 0, :started - 8 * 86400000::bigint, :enabled, :started + 3600000, :started]) AS last_sync;
SELECT sync.reset('t');
SELECT sync.query('t', :started) ->> 'reset';

-- Any time after enabling will do for a delta.
CREATE TABLE u (id int PRIMARY KEY);
INSERT INTO u VALUES (1);
SELECT sync.enable('u');
SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint AS enabled \gset
INSERT INTO u VALUES (2), (3);
SELECT pg_temp.page(sync.query('u', :enabled));

-- Polls of a quiet table are answered from shared memory, until anything happens to it.
CREATE FUNCTION pg_temp.poll(last_sync bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT (sync.query('u', last_sync) ->> 'startedAt')::bigint
$$;
SELECT pg_temp.poll(pg_temp.poll(pg_temp.poll(:enabled))) AS quiet \gset
BEGIN;
SELECT pg_temp.page(sync.query('u', :quiet));
UPDATE u SET id = id WHERE id = 2;
SELECT left(pg_temp.error(format($$SELECT sync.query('u', %s)$$, :quiet)), 5);
COMMIT;
SELECT pg_temp.page(sync.query('u', :quiet));
SELECT pg_temp.poll(pg_temp.poll(pg_temp.poll(:quiet))) AS quiet \gset
SELECT pg_temp.page(sync.query('u', :enabled));
SELECT sync.query('u', :quiet + 3600000) ->> 'reset';
SELECT sync.reset('u');
SELECT sync.query('u', :quiet) ->> 'reset';

-- pull_all: one cursor, tables in order, full pages.
CREATE FUNCTION pg_temp.all(tables regclass[], max_items int) RETURNS SETOF text LANGUAGE sql AS $$
    WITH page AS (SELECT sync.pull_all(tables, (SELECT cursor FROM cursors WHERE tbl = '*'), max_items) AS p),
         kept AS (INSERT INTO cursors SELECT '', '*', p ->> 'cursor' FROM page
                  ON CONFLICT ON CONSTRAINT cursors_pkey DO UPDATE SET cursor = EXCLUDED.cursor)
    SELECT concat_ws(' ', key, 'reset', value ->> 'reset', 'more', p ->> 'more',
                     jsonb_path_query_array(value::jsonb, '$.items[*].id'))
    FROM page, json_each(p -> 'tables')
$$;
SELECT pg_temp.all('{u,t}', 3);
SELECT pg_temp.all('{u,t}', 3);
DELETE FROM u WHERE id = 1;
SELECT pg_temp.all('{u,t}', 3);
UPDATE t SET v = 'all' WHERE id = 4;
SELECT pg_temp.all('{u,t}', 2);
SELECT sync.reset('u');
SELECT pg_temp.all('{u,t}', NULL);
SELECT json_array_length(sync.pull_all('{u,t}', filters => '{"public.t": {"id": {"eq": 4}}}') #> '{tables,t,items}');

-- A cursor of an idle table outlives the history; one that has missed some does not.
SELECT count(*) FROM pg_temp.pull('u', 'idle');
SELECT count(*) FROM pg_temp.pull('u', 'late');
INSERT INTO u VALUES (4), (5);
SELECT count(*) FROM pg_temp.pull('u', 'idle');
SELECT pg_temp.pull('u', 'late', 1);
SELECT sync.configure('u', delta_ttl => '1 microsecond');
SELECT sync.purge('u'), sync.purge('u');
SELECT pg_temp.pull('u', 'idle');
SELECT pg_temp.pull('u', 'late');
SELECT delta_rows, purged_rows, oldest_delta_at, last_purge_at IS NOT NULL, base_syncs, delta_syncs, sync_ms > 0
FROM sync.tables WHERE tbl = 'u'::regclass;

-- A wait with nothing to wait for times out; one with something does not.
SELECT count(*) FROM pg_temp.pull('t');
SELECT pg_temp.page(sync.pull('t', cursor, wait => 0.01)) FROM cursors WHERE tbl = 't';
SELECT sync.pull('t', wait => 60) ->> 'reset';
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT pg_temp.hint($$SELECT sync.pull('t', wait => 1)$$);
ROLLBACK;

-- Bad input.
SELECT cursor FROM cursors WHERE tbl = 't' \gset
SELECT pg_temp.error('SELECT sync.' || call) FROM unnest(ARRAY[
    $$pull('t', '')$$, $$pull('t', 'héllo')$$, $$pull('t', repeat('A', 2000000))$$,
    format($$pull('t', %L)$$, overlay(:'cursor' placing '--' from 9)), format($$pull('t', %L)$$, left(:'cursor', -3)),
    format($$pull('u', %L)$$, :'cursor'), format($$pull('t', %L)$$, :'token'),
    format($$query('t', next_token => %L)$$, :'cursor'), format($$query('u', next_token => %L)$$, :'token'),
    $$pull('t', NULL, 0)$$, $$pull('t', NULL, 10001)$$, $$pull('t', NULL, NULL)$$, $$query('t', -1)$$,
    $$pull('t', wait => 61)$$, $$pull('t', wait => 'NaN')$$, $$pull(NULL)$$,
    $$pull_all('{}')$$, $$pull_all('{t,NULL}')$$, $$pull_all('{t}', filters => '{"u": {}}')$$,
    $$pull_all('{t}', filters => '[]')$$]) AS call;
SELECT sync_errors > 0 FROM sync.tables WHERE tbl = 't'::regclass;
DROP TABLE t, u;

-- A base scan's work is linear in a run of tombstones, with a filter's next row far ahead.
CREATE TABLE runs (a int, b int, wanted boolean, PRIMARY KEY (a, b));
SELECT sync.enable('runs');
INSERT INTO runs SELECT i / 7, i % 7, i % 2 = 0 OR i = 3999 FROM generate_series(0, 3999) AS i;
DELETE FROM runs WHERE (7 * a + b) % 2 = 0;
CREATE FUNCTION pg_temp.scan_runs(OUT items bigint, OUT distinct_items bigint) LANGUAGE sql AS $$
    WITH RECURSIVE pages (page) AS (
        SELECT sync.query('runs', NULL, 10, NULL, '{"wanted": {"eq": true}}')
        UNION ALL
        SELECT sync.query('runs', NULL, 10, page ->> 'nextToken', '{"wanted": {"eq": true}}')
        FROM pages WHERE page ->> 'nextToken' IS NOT NULL)
    SELECT count(*), count(DISTINCT item::text) FROM pages, json_array_elements(page -> 'items') AS item
$$;
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT pg_stat_get_xact_tuples_fetched('runs_pkey'::regclass) AS before \gset
SELECT * FROM pg_temp.scan_runs();
SELECT pg_stat_get_xact_tuples_fetched('runs_pkey'::regclass) - :before BETWEEN 2000 AND 10000 AS linear;
COMMIT;

-- Likewise when all the keys share their first column.
DROP TABLE runs;
CREATE TABLE runs (a int, b int, wanted boolean, PRIMARY KEY (a, b));
SELECT sync.enable('runs');
INSERT INTO runs SELECT 1, i, i <= 2000 FROM generate_series(1, 20000) AS i;
DELETE FROM runs WHERE wanted;
BEGIN;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SELECT pg_stat_get_xact_blocks_fetched('runs_pkey'::regclass) AS before \gset
SELECT * FROM pg_temp.scan_runs();
SELECT pg_stat_get_xact_blocks_fetched('runs_pkey'::regclass) - :before BETWEEN 200 AND 3000 AS linear;
COMMIT;
DROP TABLE runs;
