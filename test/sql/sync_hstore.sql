-- Needs contrib.
SELECT count(*) = 0 AS missing FROM pg_available_extensions WHERE name = 'hstore' \gset
\if :missing
\quit
\endif
\set ECHO none
\i test/include/sync.sql

-- An hstore comes as an object, and may go back as one or as text.
CREATE EXTENSION hstore;
CREATE TABLE tagged (id int PRIMARY KEY, tags hstore);
SELECT sync.enable('tagged', conflict => 'three_way');
SELECT pg_temp.outcomes(sync.push('{tagged}', '[
    {"table": "tagged", "op": "put", "item": {"id": 1, "tags": {"a\"\\": "NULL", "b": null, "c": 1}}},
    {"table": "tagged", "op": "update", "item": {"id": 1, "_version": 1, "tags": {"b": "x", "c": 1}}},
    {"table": "tagged", "op": "update", "item": {"id": 1, "_version": 1, "tags": "b=>NULL, c=>2"}},
    {"table": "tagged", "op": "put", "item": {"id": 2, "tags": {}}}]'));
SELECT sync.push('{tagged}', '[{"table": "tagged", "op": "put", "item": {"id": 3, "tags": "a b"}}]') #>> '{0,status}';
SELECT pg_temp.pull('tagged', filter => '{"tags": {"eq": {"b": "x", "c": 2}}}');
DROP TABLE tagged;
DROP EXTENSION hstore;
