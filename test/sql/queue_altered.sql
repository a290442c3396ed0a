-- A queue's tables are the owner's to alter: each change works, or is refused.
\set ECHO none
\i test/include/queue.sql

SET client_min_messages = warning;
SELECT mq.create('t', fifo => true, max_in_flight => 5);

-- Make a change, take a message through its whole life, and undo both.
CREATE FUNCTION pg_temp.after(change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    body jsonb;
BEGIN
    EXECUTE change;
    PERFORM mq.send_batch('t', '{1, 2}', dedup_ids => '{a, b}');
    PERFORM mq.fail('t', receipt, 'no') FROM mq.read('t');
    PERFORM mq.redrive('t_dlq');
    PERFORM mq.ack('t', receipt, '1', archive => true) FROM mq.read('t');
    SELECT message INTO STRICT body FROM mq.pop('t', 10);
    RAISE EXCEPTION 'works: %', body;
EXCEPTION WHEN OTHERS THEN
    RETURN CASE SQLSTATE WHEN 'P0001' THEN SQLERRM WHEN '23502' THEN SQLSTATE
                         ELSE SQLSTATE || ' ' || SQLERRM END;
END $$;

SELECT pg_temp.after('SELECT');
SELECT pg_temp.after('ALTER TABLE mq.q_t ADD tenant int NOT NULL DEFAULT 7');
SELECT pg_temp.after('ALTER TABLE mq.q_t ADD x text; ALTER TABLE mq.q_t DROP x');
SELECT pg_temp.after('ALTER TABLE mq.q_t ADD x int GENERATED ALWAYS AS (read_ct + 1) STORED');
SELECT pg_temp.after('ALTER TABLE mq.turns_t ADD x int; ALTER TABLE mq.dedup_t ADD x int');
SELECT pg_temp.after('ALTER TABLE mq.q_t ALTER headers SET NOT NULL');
SELECT pg_temp.after('ALTER TABLE mq.q_t ADD CONSTRAINT small CHECK (message < ''2'')');
SELECT pg_temp.after('CREATE INDEX ON mq.q_t USING gin (message)');
SELECT pg_temp.after('CREATE INDEX ON mq.q_t ((message #>> ''{}'')) WHERE read_ct > 0');
SELECT pg_temp.after('CREATE INDEX ON mq.q_t (vt DESC) INCLUDE (message)');
SELECT pg_temp.after('CREATE UNIQUE INDEX one_at_a_time ON mq.q_t (read_ct)');
SELECT pg_temp.after('CREATE TABLE child () INHERITS (mq.q_t)');
SELECT pg_temp.after('ALTER TABLE mq.q_t SET (fillfactor = 10); CLUSTER mq.q_t USING pk_q_t');
SELECT pg_temp.after('ALTER TABLE mq.q_t DISABLE TRIGGER ALL; ALTER TABLE mq.turns_t DISABLE TRIGGER ALL');
SELECT pg_temp.after('CREATE RULE lose AS ON INSERT TO mq.a_t DO INSTEAD NOTHING');
SELECT pg_temp.after('ALTER TABLE mq.q_t ALTER message TYPE text');
SELECT pg_temp.after('ALTER TABLE mq.q_t DROP headers');
SELECT pg_temp.after('ALTER TABLE mq.q_t DROP source_id');
SELECT pg_temp.after('ALTER TABLE mq.q_t RENAME vt TO visible');
SELECT pg_temp.after('ALTER TABLE mq.q_t ALTER msg_id DROP IDENTITY');
SELECT pg_temp.after('ALTER TABLE mq.jobs_t ALTER state TYPE int USING 0');
SELECT pg_temp.after('ALTER TABLE mq.q_t SET SCHEMA public; INSERT INTO public.q_t DEFAULT VALUES');
SELECT pg_temp.after('DROP TABLE mq.a_t; CREATE VIEW mq.a_t AS SELECT 1');
SELECT pg_temp.after('DROP INDEX mq.group_q_t');
SELECT pg_temp.after('DROP TABLE mq.turns_t');
SELECT pg_temp.after($$ DROP INDEX mq.group_q_t; DROP TABLE mq.turns_t, mq.jobs_t;
                        ALTER TABLE mq.q_t DROP CONSTRAINT pk_q_t; SELECT mq.configure('t') $$);

-- A superuser can put the triggers anywhere, and give them any arguments.
SELECT pg_temp.after($$ CREATE TRIGGER odd AFTER INSERT ON mq.q_t
                        FOR EACH ROW EXECUTE FUNCTION sync_ext.queue_turns_changed() $$);
SELECT pg_temp.after($$ CREATE TRIGGER odd BEFORE INSERT ON mq.q_t
                        EXECUTE FUNCTION sync_ext.queue_changed() $$);
SELECT pg_temp.after($$ CREATE OR REPLACE TRIGGER queue_changed AFTER INSERT ON mq.q_t FOR EACH ROW
                        EXECUTE FUNCTION sync_ext.queue_changed('retention=NaN') $$);

-- A renamed trigger is still the queue's, and turns that are truncated come back.
BEGIN;
ALTER TRIGGER queue_changed ON mq.q_t RENAME TO "Audit";
SELECT mq.configure('t', max_in_flight => 7);
SELECT max_in_flight FROM mq.queues WHERE queue_name = 't';
SELECT mq.send('t', '1') > 0;
TRUNCATE mq.turns_t;
SELECT message FROM mq.pop('t');
ROLLBACK;
SELECT pg_temp.try($$ mq.create('t_msg_id_seq') $$);

-- A dead letter that its queue refuses stays, and keeps no other message back.
CREATE FUNCTION pg_temp.refusing(change text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mq.create('picky');
    EXECUTE change;
    INSERT INTO mq.q_picky (message, read_ct, group_id)
    VALUES ('2', 10, 'g'), ('2', 10, NULL), ('3', 0, NULL);
    PERFORM mq.read('picky', qty => 10);
    RAISE EXCEPTION '% %', (SELECT array_agg((message, read_ct) ORDER BY msg_id) FROM mq.q_picky),
                           (SELECT count(*) FROM mq.q_picky_dlq);
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
SELECT pg_temp.refusing('ALTER TABLE mq.q_picky_dlq ADD CONSTRAINT first CHECK (source_id = 1)');
SELECT pg_temp.refusing('ALTER TABLE mq.q_picky_dlq ALTER group_id SET NOT NULL');
SELECT pg_temp.refusing('CREATE UNIQUE INDEX once ON mq.q_picky_dlq (message)');

-- Nulls and infinities where none are expected.
SELECT mq.configure('t', fifo => false, retention => '1 day');
ALTER TABLE mq.q_t ALTER vt DROP NOT NULL, ALTER enqueued_at DROP NOT NULL;
INSERT INTO mq.q_t (message, enqueued_at, vt, read_ct) VALUES
    ('1', NULL, NULL, 0), ('2', '-infinity', '-infinity', 0), ('3', 'infinity', 'infinity', 0),
    (NULL, now(), '-infinity', -5);
SELECT message, read_ct, mq.nack('t', receipt) FROM mq.read('t', qty => 10);
SELECT queue_length, dead_letters FROM mq.metrics('t');

-- The plans for such tables do not outlive them for long.
SELECT count(*) AS plans FROM pg_backend_memory_contexts WHERE name = 'CachedPlanSource' \gset
DO $$
BEGIN
    FOR i IN 1..100 LOOP
        PERFORM mq.create('brief', max_receives => 0);
        ALTER TABLE mq.q_brief ADD CHECK (message > '0');
        PERFORM mq.send('brief', '1'), mq.drop('brief');
    END LOOP;
END
$$;
SELECT count(*) - :plans < 50 FROM pg_backend_memory_contexts WHERE name = 'CachedPlanSource';

-- A table that has lost its trigger, as to DROP EXTENSION, is taken up again with its messages.
DROP TRIGGER queue_changed ON mq.q_t_dlq;
SELECT count(*) FROM mq.pop('t_dlq');
SELECT mq.create('t_dlq', max_receives => 0);
SELECT message FROM mq.pop('t_dlq');

-- DROP TABLE leaves the archive, which is not thrown away.
SELECT mq.archive('t', mq.send('t', '1'));
DROP TABLE mq.q_t;
SELECT mq.create('t');
TRUNCATE mq.a_t;
SELECT mq.create('t');
ALTER TABLE mq.q_t DROP message;

-- A queue that has stopped takes no other's monitoring with it.
SELECT queue_name FROM mq.metrics_all();
SELECT severity, problem FROM sync_ext.queue_health;
SELECT mq.drop('t');
SELECT count(*) FROM mq.queues;
