-- Items hold what to_json gives under UTC, and any key can be paged by.
\set ECHO none
\i test/include/sync.sql

CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
CREATE TYPE pair AS (at timestamptz, n float8);
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE DOMAIN feeling AS mood;
CREATE TABLE t (id positive PRIMARY KEY, b bool, i2 int2, i8 int8, f4 float4, f8 float8, n numeric,
    s text, vc varchar(20), c char(3), u uuid, d date, ts timestamp, tz timestamptz, tm time,
    iv interval, bin bytea, j json, jb jsonb, a int[], at timestamptz[], m mood, p pair, r tstzrange, ip inet,
    words text[] DEFAULT '{"a\"",NULL,""}', moods mood[] DEFAULT '{NULL,ok}');
SELECT sync.enable('t', tombstones => 'row');
SELECT sync.pull('t') ->> 'cursor' AS cursor \gset
INSERT INTO t VALUES
    (1, true, -32768, -9223372036854775808, 0.1, 0.1::float8 + 0.2, -12.50, E'q"b\\n\n\t\x01é😀 and a long plain tail',
     'exactly8', 'a', '01234567-89ab-cdef-0123-456789abcdef', '2024-02-29', '2024-02-29 12:00:00.5',
     '2024-06-01 12:00:00.123456+02', '01:02:03', '1 mon 2 days 03:00', '\x00ff', '{"a":  1}', '{"z": [1, null]}',
     '{{1,2},{3,NULL}}', '{"2024-06-01 00:00+00"}', 'glad', ('2024-06-01 00:00+00', 1e300), '[2024-01-01 00:00+00,)', '::1'),
    (2, false, 0, 0, 'NaN', '-Infinity', 'NaN', '', '1234567"', '', NULL, 'infinity', '-infinity', 'infinity',
     NULL, NULL, '', '"s"', '1', '{}', NULL, NULL, NULL, 'empty', NULL),
    (3, NULL, NULL, NULL, NULL, NULL, '-Infinity', NULL, NULL, NULL, NULL, '0044-03-15 BC', NULL, '0044-03-15 00:00+00 BC',
     NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres;
CREATE TEMP TABLE expected AS SELECT to_json(t)::text AS item FROM t;
SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'German, DMY'; SET IntervalStyle = iso_8601;
SET extra_float_digits = -3; SET bytea_output = escape;
SELECT count(*) FROM json_array_elements(sync.pull('t') -> 'items') AS i JOIN expected ON item = i::text;
SELECT count(*) FROM json_array_elements(sync.pull('t', :'cursor') -> 'items') AS i JOIN expected ON item = i::text;
SELECT count(*) FROM sync.delta('t') JOIN expected ON item::jsonb = new_item;
SELECT '2024-06-01 00:00+00'::timestamptz;

-- Each item can be sent back whole, and changes nothing but its version.
SELECT pg_temp.brief(sync.put('t', item::jsonb) -> 'item') - '_version' = pg_temp.brief(item::json) - '_version' FROM expected;
DELETE FROM t;
SELECT count(*) FROM sync.tombstones('t') AS x JOIN expected
    ON pg_temp.brief(x) - '_version' - '_deleted' = pg_temp.brief(item::json) - '_version';
DROP TABLE t;

-- That holds too for values that JSON cannot tell from others.
CREATE TABLE t (id int PRIMARY KEY, j jsonb NOT NULL, many jsonb[], raw json, v text);
SELECT sync.enable('t');
INSERT INTO t VALUES (1, 'null', ARRAY['[1]', '[2]']::jsonb[], '{"b": 1,  "a": 2}');
SELECT sync.update('t', (sync.pull('t') #> '{items,0}')::jsonb || '{"v": "echo"}') ->> 'status';
SELECT j IS NULL, many, raw, v FROM t;
SELECT sync.update('t', '{"id": 1, "_version": 2, "many": [[3], [4]]}') ->> 'status';
SELECT many FROM t;
DROP TABLE t;

-- Page one item at a time through rows and tombstones, and then through their changes.
CREATE PROCEDURE pg_temp.page_by(definition text, keys text) LANGUAGE plpgsql AS $$
DECLARE
    page json;
    total int;
    base int := 0;
    delta int := 0;
BEGIN
    EXECUTE format('CREATE TABLE k (%s, n serial)', definition);
    PERFORM sync.enable('k');
    page := sync.pull('k');
    EXECUTE format('INSERT INTO k VALUES %s', keys);
    GET DIAGNOSTICS total = ROW_COUNT;
    DELETE FROM k WHERE n % 2 = 0;
    COMMIT;
    LOOP
        page := sync.pull('k', page ->> 'cursor', 1);
        delta := delta + json_array_length(page -> 'items');
        EXIT WHEN page ->> 'more' = 'false' OR delta > total;
    END LOOP;
    page := NULL;
    LOOP
        page := sync.query('k', NULL, 1, page ->> 'nextToken');
        base := base + json_array_length(page -> 'items');
        EXIT WHEN page ->> 'nextToken' IS NULL OR base > total;
    END LOOP;
    RAISE NOTICE '% rows, % in the base scan, % in the delta, % in the audit log', total, base, delta,
        (SELECT count(*) FROM sync.delta('k') AS d, sync.delta('k', for_key => d.key) AS one
         WHERE d.op = 'insert' AND one.new_item IS NOT NULL);
    DROP TABLE k;
END
$$;
CALL pg_temp.page_by('a text PRIMARY KEY', $$(''), ('a'), ('B'), ('é'), (E'x\n'''), (repeat('long', 1000))$$);
CALL pg_temp.page_by('a varchar(5) COLLATE "POSIX", b int8, c bool, PRIMARY KEY (b, a, c)',
    $$('a', 1, true), ('a', 1, false), ('b', 1, true), ('a', 2, true), ('a', -1, true)$$);
CALL pg_temp.page_by('a float8 PRIMARY KEY', $$(0.1), (0.10000000000000002), ('NaN'), ('-Infinity')$$);
CALL pg_temp.page_by('a timestamptz, b interval, PRIMARY KEY (a, b)',
    $$('2024-02-01 00:00+00', '1 day'), ('2024-01-02 00:00+00', '-1 day 2 hours'), ('2024-01-02 00:00+00', '0'), ('infinity', '0')$$);
CALL pg_temp.page_by('a feeling, b positive, PRIMARY KEY (a, b)', $$('glad', 1), ('sad', 2), ('ok', 1), ('ok', 2)$$);
CALL pg_temp.page_by('a int[], b pair, PRIMARY KEY (a, b)',
    $$('{1}', ROW('2024-01-01 00:00+00', 1)), ('{1,2}', ROW(NULL, NULL)), ('{1}', ROW('2024-01-01 00:00+00', 2)), ('{}', ROW(NULL, 1))$$);
CALL pg_temp.page_by('a bytea, b uuid, c jsonb, d char(2), PRIMARY KEY (a, b, c, d)',
    $$('\x00', md5('a')::uuid, '1', 'a'), ('\x00', md5('a')::uuid, '{}', 'a'), ('\xff', md5('b')::uuid, '1', '')$$);

-- To a client, 1.0 and 1.00 are two keys.
CREATE TABLE k (a numeric PRIMARY KEY);
SELECT sync.enable('k');
INSERT INTO k VALUES (1.0);
SELECT pg_temp.pull('k');
UPDATE k SET a = 1.00;
SELECT pg_temp.pull('k');
DROP TABLE k;
DROP DOMAIN positive, feeling;
DROP TYPE mood, pair;

-- JavaScript sends 1.50 back as 1.5, which is no edit.
CREATE ROLE regress_editor;
CREATE TABLE priced (id int PRIMARY KEY, price numeric, name text);
INSERT INTO priced VALUES (1, 1.50);
SELECT sync.enable('priced');
GRANT SELECT, UPDATE (name) ON priced TO regress_editor;
SET ROLE regress_editor;
SELECT pg_temp.outcome(sync.update('priced', '{"id": 1, "_version": 1, "price": 1.5, "name": "tea"}'));
SELECT pg_temp.error($$SELECT sync.update('priced', '{"id": 1, "_version": 2, "price": 1.6}')$$);
RESET ROLE;
DROP TABLE priced;
DROP ROLE regress_editor;
