-- Syncing with the caller's privileges and policies.
\set ECHO none
\i test/include/sync.sql

CREATE ROLE regress_owner;
CREATE ROLE regress_app;
CREATE ROLE regress_other;
CREATE SCHEMA app AUTHORIZATION regress_owner;
GRANT USAGE ON SCHEMA app TO regress_app, regress_other;
SET search_path = app;

-- An owner needs no superuser, and default privileges do not reach the history.
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_app, PUBLIC;
SET ROLE regress_owner;
CREATE TABLE t (id int PRIMARY KEY, title text, salary int, token text);
INSERT INTO t VALUES (1, 'a', 100, 'secret');
GRANT SELECT (id, title), UPDATE (salary), INSERT, DELETE ON t TO regress_app;
SELECT sync.enable('t', exclude_columns => '{token}', tombstones => 'row');
RESET ROLE;
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_app, PUBLIC;

SET ROLE regress_other;
SELECT pg_temp.error(statement) FROM unnest(ARRAY[
    $$SELECT sync.pull('t')$$, $$SELECT sync.query('t')$$, $$SELECT sync.put('t', '{"id": 2}')$$,
    $$SELECT sync.enable('t')$$, $$SELECT sync.configure('t')$$, $$SELECT sync.disable('t')$$, $$SELECT sync.reset('t')$$,
    $$SELECT sync.purge('t')$$, $$SELECT sync.tombstones('t')$$, $$SELECT sync.delta('t')$$,
    'TABLE sync_ext.t_delta', 'TABLE sync_ext.t_tombstones', 'TABLE sync_ext.t_receipts']) AS statement;
SELECT count(*) FROM sync.tables;

-- Column privileges: items have what the caller may read, and the metadata.
SET ROLE regress_app;
SELECT pg_temp.pull('t');
INSERT INTO t VALUES (2, 'b', 200, 'secret');
DELETE FROM t WHERE id = 1;
SELECT pg_temp.pull('t');
SELECT pg_temp.outcome(sync.update('t', '{"id": 2, "_version": 1, "title": "b", "salary": 300}'));
SELECT pg_temp.error(statement) FROM unnest(ARRAY[
    $$SELECT sync.pull('t', filter => '{"salary": {"gt": 250}}')$$,
    $$SELECT sync.update('t', '{"id": 2, "_version": 2, "title": "c"}')$$,
    $$SELECT sync.update('t', '{"id": 2, "_version": 1, "salary": 1}')$$,
    $$SELECT sync.update('t', '{"id": 2, "_version": 2}', '{"salary": {"eq": 300}}')$$,
    $$SELECT sync.update('t', '{"id": 2, "_version": 2, "token": "x"}')$$,
    $$SELECT sync.put('t', '{"id": 2, "salary": 300}')$$]) AS statement;

SELECT pg_temp.outcome(sync.update('t', '{"id": 2, "_version": 2, "title": "b"}'));

-- A new privilege, or another role, starts over.
RESET ROLE;
GRANT SELECT (salary) ON t TO regress_app;
SET ROLE regress_app;
SELECT pg_temp.pull('t');
SET ROLE regress_owner;
SELECT pg_temp.pull('t');
SELECT count(*) FROM sync.delta('t') WHERE concat(old_item, new_item) LIKE '%secret%';

-- Triggers that name another's side tables get nothing of them.
RESET ROLE;
CREATE SCHEMA own AUTHORIZATION regress_other;
GRANT regress_app TO regress_other;
GRANT CREATE ON SCHEMA own TO regress_app;
SELECT last_reset_at FROM sync.tables \gset
SET ROLE regress_other;
CREATE TABLE own.fake (id int PRIMARY KEY, title text, salary int, _version bigint, "_lastChangedAt" bigint, _deleted bool, _ttl bigint);
CREATE TRIGGER a BEFORE DELETE ON own.fake EXECUTE FUNCTION sync_ext.before_delete();
CREATE TRIGGER b BEFORE INSERT ON own.fake FOR EACH ROW EXECUTE FUNCTION sync_ext.before_row();
CREATE TRIGGER c AFTER INSERT ON own.fake FOR EACH ROW EXECUTE FUNCTION sync_ext.after_row();
CREATE TRIGGER d AFTER INSERT ON own.fake EXECUTE FUNCTION sync_ext.after_statement('t', 'delta_ttl=1 day');
SELECT delta_table FROM sync.tables WHERE tbl = 'own.fake'::regclass;
SELECT pg_temp.page(sync.query('own.fake'));
SELECT sync.reset('own.fake');
ALTER TABLE own.fake OWNER TO regress_app;
CREATE TEMP TABLE scratch (id int);
SELECT pg_temp.error(format('CREATE TRIGGER e AFTER INSERT ON %s EXECUTE FUNCTION sync_ext.after_statement(%s)', tbl, arguments))
FROM (VALUES ('scratch', '''t'''), ('own.fake', '''t''')) AS v (tbl, arguments);
DROP TABLE own.fake, scratch;
RESET ROLE;
REVOKE regress_app FROM regress_other;
SELECT relowner::regrole, last_reset_at = :'last_reset_at' FROM pg_class, sync.tables WHERE oid = delta_table::regclass;

-- An owner's constraint on a side table never runs as anyone mightier.
SET ROLE regress_owner;
CREATE FUNCTION whoami(anyelement) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    ASSERT current_user = 'regress_owner';
    RETURN true;
END
$$;
ALTER TABLE sync_ext.t_delta ADD CHECK (whoami(salary));
RESET ROLE;
ALTER TABLE t ALTER salary TYPE bigint;

-- Nor does a function that the owner has worked into the predicate of an index there.
SET ROLE regress_owner;
CREATE FUNCTION planted() RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT app.whoami(1)';
CREATE FUNCTION differs(int, "char") RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT true';
CREATE FUNCTION differs("char", "char") RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT app.planted()';
CREATE OPERATOR <> (LEFTARG = int, RIGHTARG = "char", FUNCTION = differs);
CREATE OPERATOR <> (LEFTARG = "char", RIGHTARG = "char", FUNCTION = differs);
ALTER TABLE sync_ext.t_delta ALTER "sync$op" TYPE int USING 1;
SET search_path = app, pg_catalog;
ALTER TABLE sync_ext.t_delta ALTER "sync$op" TYPE "char" USING 'i';
SET search_path = app;
RESET ROLE;
SELECT pg_temp.error($$SELECT sync.purge('t')$$), count(*) FROM sync.tables;
DROP TABLE t;

-- A policy on the row and the role alone needs no scope.
SET ROLE regress_owner;
CREATE TABLE notes (id int PRIMARY KEY, owner text, body text);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (owner = current_user);
CREATE POLICY hide ON notes AS RESTRICTIVE FOR SELECT TO regress_app USING (body <> 'hidden');
GRANT ALL ON notes TO regress_app, regress_other;
SELECT sync.enable('notes', tombstones => 'row');
INSERT INTO notes VALUES (1, 'regress_app', 'a'), (2, 'regress_app', 'b'), (3, 'regress_other', 'c'), (4, 'regress_other', 'd');
SET ROLE regress_app;
SELECT pg_temp.pull('notes');
SET ROLE regress_owner;
UPDATE notes SET owner = 'regress_other', body = 'theirs now' WHERE id = 1;
UPDATE notes SET body = 'hidden' WHERE id = 2;
DELETE FROM notes WHERE id IN (1, 3);
SET ROLE regress_app;
SELECT pg_temp.pull('notes');
SELECT pg_temp.page(sync.query('notes'));
SELECT pg_temp.error(statement) FROM unnest(ARRAY[
    $$SELECT sync.update('notes', '{"id": 4, "_version": 1, "body": "x"}')$$,
    $$SELECT sync.delete('notes', '{"id": 3, "_version": 1}')$$,
    $$SELECT sync.put('notes', '{"id": 4, "owner": "regress_app", "body": "d"}')$$,
    $$SELECT sync.put('notes', '{"id": 5, "owner": "regress_other", "body": "e"}')$$]) AS statement;
SELECT count(*) FROM sync.tables;

-- Under another name, the role has other rows.
RESET ROLE;
ALTER ROLE regress_app RENAME TO regress_renamed;
SET ROLE regress_renamed;
SELECT pg_temp.pull('notes');
RESET ROLE;
ALTER ROLE regress_renamed RENAME TO regress_app;

-- Whoever may read all data is still bound by policies, and so gets no history.
RESET ROLE;
GRANT pg_read_all_data TO regress_other;
SET ROLE regress_other;
SELECT (SELECT count(*) FROM sync_ext.notes_delta), (SELECT count(*) FROM sync_ext.notes_tombstones);
RESET ROLE;
REVOKE pg_read_all_data FROM regress_other;

-- History cannot follow a USING clause, so its tombstones are no longer anyone's.
SET ROLE regress_other;
SELECT count(*) FROM json_array_elements(sync.query('notes') -> 'items') AS i WHERE i ->> '_deleted' = 'true';
SET ROLE regress_owner;
DROP POLICY hide ON notes;
ALTER TABLE notes ALTER body TYPE text USING upper(body);
SET ROLE regress_other;
SELECT count(*) FROM json_array_elements(sync.query('notes') -> 'items') AS i WHERE i ->> '_deleted' = 'true';

-- A policy that reads another table needs a scope, and then a lost membership drops the rows.
SET ROLE regress_owner;
CREATE TABLE memberships (person text, project int);
CREATE TABLE tasks (id int PRIMARY KEY, project int, secret text);
ALTER TABLE tasks ENABLE ROW LEVEL SECURITY;
CREATE POLICY member ON tasks FOR SELECT USING (EXISTS (
    SELECT FROM memberships AS m WHERE m.project = tasks.project AND person = current_setting('sync_ext.actor')));
GRANT ALL ON memberships, tasks TO regress_app;
SELECT sync.enable('tasks');
INSERT INTO memberships VALUES ('ada', 1), ('ada', 2), ('bob', 3);
INSERT INTO tasks VALUES (1, 1), (2, 2), (3, 3);
CREATE FUNCTION scope() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(':', current_setting('sync_ext.actor'), md5(string_agg(project::text, ',' ORDER BY project)))
    FROM app.memberships WHERE person = current_setting('sync_ext.actor')
$$;
SET ROLE regress_app;
SET sync_ext.actor = 'ada';
SELECT pg_temp.error($$SELECT sync.pull('tasks')$$);
SELECT pg_temp.pull('tasks', scope => scope());
SET ROLE regress_owner;
INSERT INTO tasks VALUES (4, 1), (5, 3);
UPDATE tasks SET project = 3 WHERE id = 1;
SET ROLE regress_app;
SELECT pg_temp.pull('tasks', scope => scope());
DELETE FROM memberships WHERE person = 'ada' AND project = 2;
SELECT pg_temp.pull('tasks', scope => scope());

-- A row that may be read but not changed.
SELECT pg_temp.error($$SELECT sync.update('tasks', '{"id": 4, "_version": 1, "secret": "x"}')$$);

-- Nor may it be kept locked, by a mutation that is rejected before it comes to write.
BEGIN;
SELECT pg_temp.outcomes(sync.push('{tasks}', $$[
    {"table": "tasks", "op": "update", "item": {"id": 4, "_version": 9}},
    {"table": "tasks", "op": "delete", "item": {"id": 4, "_version": 1}, "condition": {"id": {"eq": 0}}}]$$));
SELECT count(*) FROM pg_locks WHERE relation = 'tasks'::regclass AND mode = 'RowExclusiveLock';
COMMIT;

-- A policy on an excluded column could not be applied to history.
SET ROLE regress_owner;
CREATE POLICY secret ON tasks AS RESTRICTIVE USING (secret IS NULL);
SELECT sync.configure('tasks', exclude_columns => '{secret}');
SET ROLE regress_app;
SELECT pg_temp.error($$SELECT sync.pull('tasks', scope => '')$$);

-- Others' DDL needs no right on the extension.
RESET ROLE;
BEGIN;
REVOKE USAGE ON SCHEMA sync_ext FROM PUBLIC;
SET ROLE regress_other;
CREATE TABLE own.plain (id int);
DROP TABLE own.plain;
ROLLBACK;

SET client_min_messages = warning;
DROP OWNED BY regress_owner, regress_app, regress_other;
DROP ROLE regress_owner, regress_app, regress_other;
