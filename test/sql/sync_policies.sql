-- Deleted rows, under policies whose answer depends on more than the row.
\set ECHO none
\i test/include/sync.sql

CREATE ROLE regress_reader;
CREATE TABLE folders (id int PRIMARY KEY, owner name);
CREATE TABLE docs (id int PRIMARY KEY, folder int REFERENCES folders ON DELETE CASCADE, body text);
GRANT SELECT ON folders, docs TO regress_reader;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
SELECT sync.enable('docs', tombstones => 'row');
INSERT INTO folders VALUES (1, 'regress_reader');
INSERT INTO docs VALUES (1, 1, 'gone'), (2, 1, '2');
DELETE FROM docs WHERE id = 1;

CREATE FUNCTION tenant() RETURNS int LANGUAGE sql STABLE RETURN current_setting('regress.tenant')::int;
CREATE FUNCTION owns(int) RETURNS boolean LANGUAGE sql STABLE
    RETURN EXISTS (SELECT FROM folders WHERE id = $1 AND owner = current_user);
SET regress.tenant = 1;

-- The last values go only where the policy must have answered the same while the row lived.
CREATE POLICY p ON docs USING (true);
SELECT format('ALTER POLICY p ON docs USING (%s)', policy), 'SET ROLE regress_reader',
       $$SELECT pg_temp.brief(sync.query('docs') #> '{items,0}')$$, 'RESET ROLE'
FROM unnest(ARRAY['folder = 1', 'folder = tenant()', 'folder IN (SELECT id FROM folders)',
                  'owns(folder)', 'folder < extract(year FROM now())']) AS policy \gexec

-- A policy that fails on a deleted row says so.
ALTER POLICY p ON docs USING (body::int > 0);
SET ROLE regress_reader;
SELECT id FROM docs;
DO $$
DECLARE
    context text;
BEGIN
    PERFORM sync.query('docs');
EXCEPTION WHEN invalid_text_representation THEN
    GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
    RAISE NOTICE '%', split_part(context, E'\n', 1);
END
$$;
RESET ROLE;

-- A scope that covers the parents takes their children from the client.
ALTER POLICY p ON docs USING (owns(folder));
CREATE FUNCTION my_scope() RETURNS text LANGUAGE sql
    RETURN (SELECT concat(':', string_agg(id::text, ',' ORDER BY id)) FROM folders WHERE owner = current_user);
SET ROLE regress_reader;
SELECT pg_temp.pull('docs', scope => my_scope());
RESET ROLE;
DELETE FROM folders;
SET ROLE regress_reader;
SELECT pg_temp.pull('docs', scope => my_scope());
RESET ROLE;

DROP TABLE docs;
DROP FUNCTION tenant, owns, my_scope;
DROP TABLE folders;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;
