-- Pushing an outbox.
\set ECHO none
\i test/include/sync.sql

CREATE TABLE lists (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE items (id int PRIMARY KEY, list int REFERENCES lists, title text, done bool, notes text[]);
CREATE TABLE unlisted (id int PRIMARY KEY);
SELECT sync.enable('lists'), sync.enable('items'), sync.enable('unlisted');
CREATE FUNCTION pg_temp.push(mutations jsonb, client text DEFAULT NULL, conflict text DEFAULT NULL)
RETURNS SETOF text LANGUAGE sql AS $$
    SELECT pg_temp.outcomes(json_strip_nulls(sync.push('{lists,items}', mutations, client, conflict => conflict)))
$$;

-- In order; a rejection of any kind does not stop the rest.
SELECT $$[
    {"id": 1, "table": "lists", "op": "put", "item": {"id": 1, "name": "home"}},
    {"id": 2, "table": "items", "op": "put", "item": {"id": 1, "list": 9}},
    {"id": "3", "table": "public.items", "op": "put", "item": {"id": 1, "list": 1, "title": "a"}},
    {"id": 4, "table": "lists", "op": "put", "item": {"id": 2}},
    {"id": 5, "table": "unlisted", "op": "put", "item": {"id": 1}},
    {"id": 6, "table": "items", "op": "upsert", "item": {"id": 1}},
    {"id": 7, "table": "items", "op": "delete", "item": {"id": 1, "_version": 1}, "conditon": {}},
    {"id": 8, "table": "items", "op": "update", "item": {"id": 1, "_version": 7, "title": "b"}},
    {"id": 9, "table": "items", "op": "update", "item": {"id": 1, "_version": 1, "done": "perhaps"}},
    {"id": [], "table": "items"}, 42,
    {"id": true, "table": "items", "op": "update", "item": {"id": 1, "_version": 1, "done": true}, "condition": {"title": {"eq": "a"}}}
]$$ AS outbox \gset
SELECT sync.push('{lists,items}', :'outbox', 'phone') AS first \gset
SELECT pg_temp.outcomes(json_strip_nulls(:'first'));
SELECT json_object_keys(:'first'::json -> 1);
SELECT conflicts, conflicts_rejected FROM sync.tables WHERE tbl = 'items'::regclass;

-- Sent again, it applies nothing and answers the same.
UPDATE items SET title = 'changed since';
SELECT sync.push('{lists,items}', :'outbox', 'phone')::text = :'first';
SELECT pg_temp.history('items');

-- The same ids are new for another device, another person, or after delta_ttl.
SELECT '[{"id": 1, "table": "lists", "op": "update", "item": {"id": 1, "name": "again"}}]' AS again \gset
SELECT pg_temp.push(:'again', 'phone', 'last_write_wins');
SELECT pg_temp.push(:'again', 'tablet', 'last_write_wins');
BEGIN;
SET LOCAL sync_ext.actor = 'ada';
SELECT pg_temp.push(:'again', 'phone', 'last_write_wins');
COMMIT;
SELECT sync.configure('lists', delta_ttl => '1 microsecond');
SELECT pg_temp.push(:'again', 'watch', 'last_write_wins');
SELECT sync.purge('lists') > 0;
SELECT pg_temp.push(:'again', 'watch', 'last_write_wins');

-- A client's edits do not conflict with its own, in one push or several, or after its create.
SELECT $$[{"table": "items", "op": "update", "item": {"id": 1, "_version": 3, "title": "one"}},
          {"table": "items", "op": "update", "item": {"id": 1, "_version": 3, "done": false}}]$$ AS twice \gset
SELECT pg_temp.push(:'twice', 'phone');
SELECT pg_temp.push('[{"table": "items", "op": "update", "item": {"id": 1, "_version": 3, "title": "three"}}]', 'phone');
SELECT pg_temp.push(:'twice', 'tablet');
SELECT pg_temp.push($$[{"table": "items", "op": "put", "item": {"id": 2, "title": "new"}},
                       {"table": "items", "op": "update", "item": {"id": 2, "title": "newer"}},
                       {"table": "items", "op": "delete", "item": {"id": 2, "_version": 1}},
                       {"table": "items", "op": "put", "item": {"id": 2, "title": "back"}},
                       {"table": "items", "op": "update", "item": {"id": 2, "_version": 1, "done": true}}]$$, 'phone');

-- With another's change in between they do conflict, but only with that.
UPDATE items SET done = false WHERE id = 2;
SELECT $$[{"table": "items", "op": "update", "item": {"id": 2, "_version": 5, "title": "first"}},
          {"table": "items", "op": "update", "item": {"id": 2, "_version": 5, "title": "second"}}]$$ AS twice \gset
SELECT pg_temp.push(:'twice', 'phone');
SELECT pg_temp.push(:'twice', 'phone', 'three_way');

-- That holds within a field that both have changed.
CREATE TABLE docs (id int PRIMARY KEY, doc jsonb, tags text[]);
SELECT sync.enable('docs', conflict => 'three_way', set_columns => '{tags}');
INSERT INTO docs VALUES (1, '{"a": 1, "b": 1}', '{x}');
UPDATE docs SET doc = '{"a": 2, "b": 1}', tags = '{x,other}';
SELECT pg_temp.outcomes(sync.push('{docs}', $$[
    {"table": "docs", "op": "update", "item": {"id": 1, "_version": 1, "doc": {"a": 1, "b": 2}, "tags": ["x", "mine"]}},
    {"table": "docs", "op": "update", "item": {"id": 1, "_version": 1, "doc": {"a": 1, "b": 3}, "tags": ["x"]}}]$$, 'phone'));

-- A deferred constraint stays deferred within the outbox, and rejects only what breaks it.
ALTER TABLE docs ADD parent int REFERENCES docs DEFERRABLE INITIALLY DEFERRED;
CREATE FUNCTION pg_temp.push_docs(links int[]) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat_ws(' ', r ->> 'status', r ->> 'sqlstate'), ', ')
    FROM json_array_elements(sync.push('{docs}', (
        SELECT jsonb_agg(jsonb_build_object('table', 'docs', 'op', 'put',
                                            'item', jsonb_build_object('id', links[i][1], 'parent', links[i][2])))
        FROM generate_subscripts(links, 1) AS i))) AS r
$$;
SELECT pg_temp.push_docs('{{2,3},{3,1}}');
SELECT pg_temp.push_docs('{{4,1},{5,99},{6,4},{7,98}}');
-- Children may come first even beside a mutation that fails, at once or in the end.
SELECT pg_temp.push_docs('{{20,21},{NULL,1},{21,1}}');
SELECT pg_temp.push_docs('{{30,31},{31,32},{33,99},{34,33},{32,1}}');
BEGIN;
INSERT INTO docs (id, parent) VALUES (8, 10);
SELECT pg_temp.push_docs('{{9,1}}');
INSERT INTO docs (id) VALUES (10);
COMMIT;
SELECT array_agg(id ORDER BY id) FROM docs;

-- A swap under one constraint survives a mutation that breaks another, on a partition's too.
CREATE TABLE cards (id int PRIMARY KEY, pos int, doc int REFERENCES docs INITIALLY DEFERRED) PARTITION BY RANGE (id);
CREATE TABLE all_cards PARTITION OF cards (UNIQUE (pos) INITIALLY DEFERRED) DEFAULT;
INSERT INTO cards VALUES (1, 1), (2, 2);
SELECT sync.enable('cards');
SELECT pg_temp.outcomes(json_strip_nulls(sync.push('{cards}', $$[
    {"table": "cards", "op": "update", "item": {"id": 1, "_version": 1, "pos": 2}},
    {"table": "cards", "op": "put", "item": {"id": 3, "doc": 99}},
    {"table": "cards", "op": "update", "item": {"id": 2, "_version": 1, "pos": 1}}]$$)));
SELECT pg_temp.outcomes(json_strip_nulls(sync.push('{cards}', $$[
    {"table": "cards", "op": "put", "item": {"id": 4, "pos": 1}},
    {"table": "cards", "op": "put", "item": {"id": 5, "doc": 99}},
    {"table": "cards", "op": "put", "item": {"id": 6, "pos": 6}}]$$)));
DROP TABLE cards;

-- The caller's other deferred triggers are not fired early, with the rights of whoever pushes.
CREATE TABLE elsewhere (id int);
CREATE FUNCTION pg_temp.tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'fired'; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER tell AFTER INSERT ON elsewhere INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pg_temp.tell();
BEGIN;
INSERT INTO elsewhere VALUES (1);
SELECT pg_temp.push_docs('{{40,1},{41,99}}');
COMMIT;

-- Nor is a stranger's that has the name of one of the table's constraints.
CREATE ROLE regress_namesake;
ALTER TABLE elsewhere OWNER TO regress_namesake;
ALTER TABLE elsewhere RENAME CONSTRAINT tell TO docs_parent_fkey;
BEGIN;
INSERT INTO elsewhere VALUES (1);
ALTER FUNCTION pg_temp.push_docs SECURITY DEFINER;
SELECT pg_temp.push_docs('{{42,1}}');
COMMIT;
DROP TABLE docs, elsewhere;
DROP ROLE regress_namesake;

-- Atomic: all or nothing.
SELECT pg_temp.error(format($$SELECT sync.push('{items}', '[{"table": "items", "op": "put", "item": {"id": 3}}, %s]',
                                               'phone', atomic => true)$$, second))
FROM unnest(ARRAY['{"table": "items", "op": "delete", "item": {"id": 9, "_version": 1}}',
                  '{"table": "items", "op": "put", "item": {"id": 4, "list": 9}}',
                  '{"id": 8, "table": "items", "op": "put", "item": {"id": 4}}']) AS second;
SELECT count(*) FROM items WHERE id = 3;

-- What tells of the moment, not of the mutation, is raised.
CREATE FUNCTION trouble() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = NEW.title, MESSAGE = 'trouble';
END
$$;
CREATE TRIGGER trouble AFTER INSERT ON items FOR EACH ROW EXECUTE FUNCTION trouble();
SELECT pg_temp.error(format($$SELECT sync.push('{items}', '[{"table": "items", "op": "put", "item": {"id": 5, "title": "%s"}}]')$$, code))
FROM unnest('{40001,40P01,55P03,P0001}'::text[]) AS code;

SELECT pg_temp.error('SELECT sync.push(' || arguments || ')') FROM unnest(ARRAY[
    $$'{items}', '{}'$$, $$'{items}', NULL$$, $$NULL, '[]'$$, $$'{items}', '[]', conflict => 'mine'$$,
    $$'{items}', (SELECT jsonb_agg(g) FROM generate_series(0, 10000) AS g)$$]) AS arguments;
SELECT sync.push('{items}', '[]');
DROP TABLE items, lists, unlisted;
DROP FUNCTION trouble;

-- A write that the table refuses hands back the stored row, as far as the caller sees it.
CREATE TABLE notes (id int PRIMARY KEY, mine bool, body text CHECK (body <> ''), secret text);
INSERT INTO notes VALUES (1, true, 'mine', 'x'), (2, false, 'theirs', 'y');
SELECT sync.enable('notes');
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON notes USING (mine);
CREATE ROLE regress_pusher;
CREATE ROLE regress_stranger;
GRANT UPDATE, SELECT (id, mine, body, _version, "_lastChangedAt", _deleted, _ttl) ON notes TO regress_pusher;
SELECT $$[
    {"id": 1, "table": "notes", "op": "update", "item": {"id": 1, "_version": 1, "body": ""}},
    {"id": 2, "table": "notes", "op": "delete", "item": {"id": 1, "_version": 1}},
    {"id": 3, "table": "notes", "op": "update", "item": {"id": 2, "_version": 1, "mine": "perhaps"}},
    {"id": 4, "table": "notes", "op": "update", "item": {"id": "one", "_version": 1}}
]$$ AS refused \gset
SET ROLE regress_pusher;
SELECT pg_temp.outcomes(sync.push('{notes}', :'refused'));
SET ROLE regress_stranger;
SELECT pg_temp.outcomes(sync.push('{notes}', :'refused'));
RESET ROLE;
DROP TABLE notes;
DROP ROLE regress_pusher, regress_stranger;

-- What a client's mutations make triggers do is no conflict, and its echo does not undo it.
CREATE TABLE lists (id int PRIMARY KEY, title text, note text, n int DEFAULT 0, edits int DEFAULT 0);
CREATE TABLE members (id int PRIMARY KEY);
CREATE FUNCTION pg_temp.count_member() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN UPDATE lists SET n = n + 1; RETURN NULL; END $$;
CREATE FUNCTION pg_temp.count_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NEW.edits := OLD.edits + 1; RETURN NEW; END $$;
CREATE TRIGGER count AFTER INSERT ON members FOR EACH ROW EXECUTE FUNCTION pg_temp.count_member();
CREATE TRIGGER count BEFORE UPDATE ON lists FOR EACH ROW EXECUTE FUNCTION pg_temp.count_edit();
INSERT INTO lists VALUES (1, 'a');
SELECT sync.enable('lists'), sync.enable('members');
SELECT pg_temp.outcomes(sync.push('{lists,members}', '[
    {"table": "members", "op": "put", "item": {"id": 1}},
    {"table": "lists", "op": "put", "item": {"id": 1, "_version": 1, "title": "b", "n": 0, "edits": 0}},
    {"table": "lists", "op": "update", "item": {"id": 1, "_version": 1, "title": "a", "n": 7}}]', 'phone'));
UPDATE lists SET note = 'other';
SELECT pg_temp.outcomes(sync.push('{lists}', '[
    {"id": 1, "table": "lists", "op": "update", "item": {"id": 1, "_version": 1, "title": "c", "note": null, "edits": 0}}]',
    'phone', conflict => 'three_way'));

-- A result that is sent again lacks a column that has been excluded since.
SELECT sync.configure('lists', exclude_columns => '{note}');
SELECT pg_temp.outcomes(sync.push('{lists}', '[{"id": 1, "table": "lists"}]', 'phone'));

-- Another's row is not the client's own because it has the same key and version.
SELECT sync.configure('lists', base_ttl => '0');
SELECT sync.push('{lists}', '[{"table": "lists", "op": "put", "item": {"id": 2}}]', 'phone') #>> '{0,item,_lastChangedAt}' AS created \gset
DELETE FROM lists WHERE id = 2;
SELECT FROM pg_sleep_until(to_timestamp((:created + 2) / 1000.0));
INSERT INTO lists VALUES (2, 'another');
SELECT sync.push('{lists}', '[{"table": "lists", "op": "update", "item": {"id": 2, "title": "x"}}]', 'phone') #>> '{0,errorType}';
DROP TABLE lists, members;

-- A value that a trigger adjusts is still the client's edit, and a null that it fills is not.
CREATE TABLE tidy (id int PRIMARY KEY, title text, note text, number int, doc json, secret text);
CREATE FUNCTION pg_temp.tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.title := btrim(NEW.title);
    IF TG_OP = 'INSERT' THEN NEW.number := 42; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON tidy FOR EACH ROW EXECUTE FUNCTION pg_temp.tidy();
INSERT INTO tidy VALUES (1, 'old'), (2, 'old');
SELECT sync.enable('tidy', conflict => 'three_way', exclude_columns => '{secret}');
SELECT pg_temp.outcomes(sync.push('{tidy}', '[
    {"table": "tidy", "op": "update", "item": {"id": 1, "_version": 1, "title": "new "}},
    {"table": "tidy", "op": "update", "item": {"id": 1, "_version": 1, "title": "old"}},
    {"table": "tidy", "op": "put", "item": {"id": 3, "title": "a ", "number": null}},
    {"table": "tidy", "op": "update", "item": {"id": 3, "title": "b", "number": null}}]', 'phone'));

-- The same holds for a trigger's own mutation, and under each handler after another's edit.
CREATE TABLE votes (id int PRIMARY KEY);
CREATE FUNCTION pg_temp.vote() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sync.update('tidy', jsonb_build_object('id', id, '_version', _version, 'number', number + 1))
    FROM tidy WHERE id = 2;
    RETURN NULL;
END $$;
CREATE TRIGGER vote AFTER INSERT ON votes FOR EACH ROW EXECUTE FUNCTION pg_temp.vote();
SELECT sync.enable('votes');
SELECT pg_temp.outcomes(sync.push('{tidy,votes}', '[
    {"table": "tidy", "op": "update", "item": {"id": 2, "_version": 1, "title": "new "}},
    {"table": "votes", "op": "put", "item": {"id": 1}}]', 'phone'));
UPDATE tidy SET note = 'other' WHERE id = 2;
SELECT pg_temp.outcomes(sync.push('{tidy}', jsonb_build_array(jsonb_build_object('table', 'tidy', 'op', 'update',
    'item', jsonb_build_object('id', 2, '_version', 1, 'title', handler, 'number', 42))), 'phone', conflict => handler))
FROM unnest('{three_way,automerge,last_write_wins}'::text[]) AS handler;

-- A result that jsonb would refuse can be sent again.
UPDATE tidy SET doc = '"\u0000"' WHERE id = 1;
SELECT sync.push('{tidy}', '[{"id": "again", "table": "tidy", "op": "update",
    "item": {"id": 1, "_version": 4, "note": "n"}}]', 'phone')::text LIKE '%"applied"%' AS applied
FROM generate_series(1, 2);
DROP TABLE tidy, votes;

-- However long a chain of deferred references is, a bad mutation beside it fails alone.
CREATE TABLE chain (id int PRIMARY KEY, next int REFERENCES chain INITIALLY DEFERRED);
SELECT sync.enable('chain');
SELECT result ->> 'status', count(*)
FROM json_array_elements(sync.push('{chain}', (
    SELECT jsonb_agg(jsonb_build_object('table', 'chain', 'op', 'put', 'item',
               jsonb_build_object('id', i, 'next', CASE WHEN i = 0 THEN -1 WHEN i < 50 THEN i + 1 END)))
    FROM generate_series(0, 50) AS i))) AS result
GROUP BY 1 ORDER BY 1;
DROP TABLE chain;
