-- AppSync's filter grammar, and rows that leave a filter.
\set ECHO none
\i test/include/sync.sql

CREATE TYPE color AS ENUM ('red', 'green');
CREATE TABLE t (id int PRIMARY KEY, n numeric(4,1), s varchar(6), c color, tags text[], doc jsonb,
                at timestamptz, raw json, hidden text);
SELECT sync.enable('t', exclude_columns => '{hidden}');
CREATE TEMP TABLE filters (n serial, filter jsonb, cursor text);
INSERT INTO filters (filter) VALUES
    ('{}'), ('null'), ('{"n": {"eq": 1.5}}'), ('{"n": {"eq": "1.5"}}'), ('{"n": {"eq": 1.54}}'), ('{"n": {"ne": 1.5}}'),
    ('{"n": {"lt": 2}}'), ('{"n": {"le": 2}}'), ('{"n": {"gt": 2}}'), ('{"n": {"ge": 2, "lt": 1e9}}'),
    ('{"n": {"between": [1.5, 2]}}'), ('{"n": {"eq": null}}'), ('{"n": {"ne": null}}'),
    ('{"id": {"in": [1, "3", 9]}}'), ('{"id": {"in": []}}'), ('{"s": {"in": ["apple", "far too long"]}}'),
    ('{"s": {"beginsWith": "a"}}'), ('{"s": {"beginsWith": "%"}}'), ('{"s": {"contains": "_"}}'),
    ('{"s": {"notContains": "p"}}'), ('{"s": {"eq": "''); --"}}'),
    ('{"s": {"attributeExists": true}}'), ('{"s": {"attributeExists": false}}'),
    ('{"c": {"gt": "red"}}'), ('{"c": {"in": ["red"]}}'), ('{"c": {"beginsWith": "gr"}}'),
    ('{"tags": {"contains": "x"}}'), ('{"tags": {"notContains": "x"}}'), ('{"tags": {"eq": ["x", "y"]}}'),
    ('{"tags": {"in": [["y"], []]}}'), ('{"doc": {"contains": "k"}}'), ('{"doc": {"eq": {"a": 1}}}'),
    ('{"at": {"eq": "2024-01-01 00:00"}}'), ('{"at": {"gt": "2024-01-01T01:00:00+01:00"}}'),
    ('{"_deleted": {"ne": true}, "_version": {"eq": 1}, "and": null}'),
    ('{"id": {"gt": 1}, "or": [{"c": {"eq": "red"}}, {"not": {"n": {"gt": 0}}}]}'),
    ('{"and": [{"id": {"gt": 1}}, {"id": {"lt": 3}}]}'), ('{"or": []}'), ('{"and": []}');
UPDATE filters SET cursor = sync.pull('t', filter => filter) ->> 'cursor';
INSERT INTO t VALUES (1, 1.5, 'apple', 'red', '{x,y}', '["k"]', '2024-01-01 00:00+00'),
                     (2, 2, 'a_b', 'green', '{y}', '{"a": 1}', '2024-01-02 00:00+00'),
                     (3, 30, '''); --', 'red', '{}', '"k"', NULL), (4, NULL, NULL, NULL, NULL, NULL, NULL);

-- A base scan and a delta, which test rows in different ways, must agree.
SELECT filter, base, CASE WHEN base <> delta THEN delta END
FROM filters,
    jsonb_path_query_array(sync.pull('t', NULL, filter => filter)::jsonb, '$.items[*].id') AS base,
    jsonb_path_query_array(sync.pull('t', cursor, filter => filter)::jsonb, '$.items[*].id') AS delta
ORDER BY n;

SELECT pg_temp.error(format('SELECT sync.pull(''t'', filter => %L)', filter)) FROM unnest(ARRAY[
    '[]', '"x"', '{"nope": {"eq": 1}}', '{"hidden": {"eq": "x"}}', '{"id) OR (true": {"eq": 1}}', '{"id": 1}',
    '{"id": {"like": 1}}', '{"id": {"eq": "one"}}', '{"id": {"eq": [1]}}', '{"s": {"eq": {}}}', '{"id": {"lt": null}}',
    '{"id": {"between": [1]}}', '{"id": {"in": 1}}', '{"id": {"contains": 1}}', '{"raw": {"eq": 1}}',
    '{"at": {"lt": "now"}}', '{"at": {"in": ["Today 12:00"]}}',
    '{"c": {"eq": "blue"}}', '{"s": {"attributeExists": "maybe"}}', '{"or": [1]}',
    repeat('{"not": ', 32) || '{}' || repeat('}', 32),
    '{"or": [' || repeat('{"id": {"eq": 1}},', 1000) || '{"id": {"eq": 1}}]}',
    '{"s": {"eq": "' || repeat('x', 300000) || '"}}']) AS filter;
DROP TABLE t;
DROP TYPE color;

-- A row that leaves a filter comes as a tombstone, to those who could have it.
CREATE TABLE t (id int PRIMARY KEY, owner int, v text);
CREATE FUNCTION pg_temp.owner(owner int, max_items int DEFAULT 100) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT owner || ': ' || pg_temp.pull('t', owner::text, max_items,
                                         jsonb_build_object('owner', jsonb_build_object('eq', owner)))
$$;
SELECT sync.enable('t', tombstones => 'row', partition_by => 'owner');
INSERT INTO t VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 1, 'c');
SELECT count(*) FROM generate_series(1, 4) AS g, pg_temp.owner(g);
UPDATE t SET owner = 2, v = 'for 2' WHERE id = 1;
UPDATE t SET owner = 3, v = 'for 3' WHERE id = 1;
SELECT pg_temp.owner(g) FROM generate_series(1, 4) AS g;

-- The same between two pages.
UPDATE t SET v = 'changed' WHERE owner = 1;
SELECT pg_temp.owner(1, 1);
UPDATE t SET owner = 2 WHERE id = 3;
UPDATE t SET owner = 3 WHERE id = 3;
SELECT pg_temp.owner(1, 1);
SELECT pg_temp.owner(3);

-- A state that lasted only within a transaction was nobody's, unless it synced there.
SELECT count(*) FROM generate_series(1, 4) AS g, pg_temp.owner(g);
BEGIN;
INSERT INTO t VALUES (4, 4, 'draft');
UPDATE t SET owner = 3 WHERE id = 4;
COMMIT;
SELECT pg_temp.owner(4);
BEGIN;
UPDATE t SET owner = 4 WHERE id = 4;
SELECT pg_temp.owner(4);
UPDATE t SET owner = 3 WHERE id = 4;
COMMIT;
SELECT pg_temp.owner(4);

-- A tombstone has the last values only for their owner, in deltas and base scans.
SELECT count(*) FROM generate_series(1, 4) AS g, pg_temp.owner(g);
UPDATE t SET owner = 3, v = 'private' WHERE id = 2;
DELETE FROM t WHERE id = 2;
SELECT pg_temp.owner(g) FROM generate_series(1, 4) AS g;
SELECT pg_temp.page(sync.query('t', filter => '{"owner": {"eq": 1}}'));
SELECT pg_temp.page(sync.query('t', NULL, 2, p ->> 'nextToken', '{"and": [{"owner": {"eq": 3}}]}'))
FROM sync.query('t', NULL, 1, NULL, '{"and": [{"owner": {"eq": 3}}]}') AS p;

-- A row that is changed and deleted in one transaction ends as it was last committed.
INSERT INTO t VALUES (5, 1, 'committed');
SELECT count(*) FROM pg_temp.owner(1);
BEGIN;
UPDATE t SET v = 'draft' WHERE id = 5;
DELETE FROM t WHERE id = 5;
COMMIT;
SELECT pg_temp.owner(1);
SELECT pg_temp.page(sync.query('t', filter => '{"owner": {"eq": 1}}'));

-- Another filter starts over.
SELECT pg_temp.pull('t', '1', filter => '{"owner": {"eq": 9}}');

-- A tenant's delta reads that tenant's entries only.
SELECT count(*) FROM pg_temp.owner(1);
INSERT INTO t SELECT g, g, 'other' FROM generate_series(10, 5000) AS g;
INSERT INTO t VALUES (9, 1, 'mine');
BEGIN;
SELECT pg_stat_get_xact_tuples_fetched(oid) AS fetched, oid AS index FROM pg_class WHERE relname LIKE 't_delta_sync$tenant%' \gset
SELECT pg_temp.owner(1);
SELECT pg_stat_get_xact_tuples_fetched(:index) - :fetched;
COMMIT;

-- The audit log, with AppSync's key formats.
SET sync_ext.actor = 'ada';
UPDATE t SET v = 'audited' WHERE id = 9;
RESET sync_ext.actor;
DELETE FROM t WHERE id = 9;
SELECT op, key, version, changed_by = current_user, actor, pg_temp.brief(old_item::json), pg_temp.brief(new_item::json),
       ds_pk = gsi_ds_pk || ':1', gsi_ds_pk = 't:' || to_char(changed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD'),
       ds_sk = to_char(changed_at AT TIME ZONE 'UTC', 'HH24:MI:SS') || ':9:' || version, gsi_ds_sk = ds_sk,
       round((_ttl - extract(epoch FROM changed_at)) / 86400)
FROM sync.delta('t', for_key => '{"id": "9"}');
SELECT count(*) FROM sync.delta('t', since => now() + '1 hour');
SELECT count(*) FROM sync.delta('t', until => now() - interval '1 hour');
SELECT count(*) FROM sync.delta('t', now() - interval '1 hour', now() + '1 hour', '{"id": 9}');
SELECT pg_temp.error($$SELECT sync.delta('t', for_key => '{"v": 1}')$$);
DROP TABLE t;
