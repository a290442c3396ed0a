-- What is done to a queue's table with plain SQL reaches its other tables.
\set ECHO none
\i test/include/queue.sql

CREATE ROLE regress_first;
CREATE ROLE regress_second;
CREATE ROLE regress_stranger;
CREATE ROLE regress_reader IN ROLE pg_read_all_data;
GRANT EXECUTE ON FUNCTION mq.create TO regress_first, regress_stranger;

CREATE VIEW pg_temp.tables AS
SELECT pg_get_userbyid(relowner), relrowsecurity, string_agg(relname, ' ' ORDER BY relname)
FROM pg_class WHERE relnamespace = 'mq'::regnamespace AND relkind = 'r'
GROUP BY 1, 2 ORDER BY 1, 2;

SET ROLE regress_first;
SELECT mq.create('t');
SELECT count(*) FROM mq.send_batch('t', '{1, 2, 3}', dedup_ids => '{a, b, c}',
                                   group_ids => '{x, x, x}');
SELECT mq.ack('t', receipt, '"result"', archive => true) FROM mq.read('t');
SELECT mq.fail('t', receipt, 'no') FROM mq.read('t');

-- Row-level security covers all that the queue knows, in tables made later too.
RESET ROLE;
CREATE FUNCTION pg_temp.rows_seen(role text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('role', role, true);
    RETURN concat_ws(' ', (SELECT count(*) FROM mq.q_t), (SELECT count(*) FROM mq.a_t),
                     (SELECT count(*) FROM mq.jobs_t), (SELECT count(*) FROM mq.dedup_t),
                     (SELECT count(*) FROM mq.q_t_dlq));
END $$;
SELECT pg_temp.rows_seen('regress_reader');
SET ROLE regress_first;
ALTER TABLE mq.q_t ENABLE ROW LEVEL SECURITY;
SELECT mq.configure('t', fifo => true, strict_order => false);
RESET ROLE;
TABLE pg_temp.tables;
SELECT pg_temp.rows_seen('regress_reader');
SELECT pg_temp.rows_seen('regress_first');

-- Nor do the counts tell more than the policies, except to a monitor.
CREATE POLICY own ON mq.q_t USING (group_id = current_user);
SELECT mq.grant('t', 'regress_second', 'consume');
SELECT mq.send('t', '5', group_id => 'regress_second');
SET ROLE regress_second;
SELECT queue_length, dead_letters FROM mq.metrics('t');
SELECT queue_length, dead_letters FROM mq.metrics_all();
SELECT count(*) FROM sync_ext.health WHERE object LIKE 'queue %';
RESET ROLE;
SELECT mq.grant('t', 'regress_second', 'monitor');
SET ROLE regress_second;
SELECT queue_length, dead_letters FROM mq.metrics('t');
RESET ROLE;

-- A finished job is shown by the policies of its own table.
SET ROLE regress_second;
SELECT count(*) FROM mq.status('t', 1);
RESET ROLE;
GRANT SELECT ON mq.jobs_t TO regress_second;
CREATE POLICY done ON mq.jobs_t USING (state = 'done');
SET ROLE regress_second;
SELECT msg_id, state, result FROM generate_series(1, 2) AS id, mq.status('t', id);
RESET ROLE;
DROP POLICY done ON mq.jobs_t;

-- It is lifted likewise, but for a table that has policies of its own.
CREATE POLICY own ON mq.a_t USING (group_id = current_user);
ALTER TABLE mq.q_t DISABLE ROW LEVEL SECURITY;
TABLE pg_temp.tables;
ALTER TABLE mq.a_t DISABLE ROW LEVEL SECURITY;

-- A new owner gets all of the queue, and the old one keeps nothing.
ALTER TABLE mq.q_t OWNER TO regress_second;
TABLE pg_temp.tables;
SET ROLE regress_second;
SELECT mq.fail('t', receipt, 'no') FROM mq.read('t');
SELECT mq.redrive('t_dlq');
RESET ROLE;

-- But not a stranger's queue that has the name of its dead-letter queue.
DROP TABLE mq.q_t_dlq;
SET ROLE regress_stranger;
SELECT mq.create('t_dlq', max_receives => 0);
RESET ROLE;
ALTER TABLE mq.q_t OWNER TO regress_first;
TABLE pg_temp.tables;
SELECT mq.drop('t'), mq.drop('t_dlq');

-- A TRUNCATE leaves the books, unless the ids start over.
SELECT mq.create('t', max_receives => 0, retention => '1 hour');
SELECT mq.send('t', '"old"', dedup_id => 'k');
SELECT mq.ack('t', receipt, '"result"', archive => true) FROM mq.read('t');
TRUNCATE mq.q_t;
SELECT state, mq.send('t', '"duplicate"', dedup_id => 'k') FROM mq.status('t', 1);
TRUNCATE mq.q_t RESTART IDENTITY;
SELECT count(*) FROM mq.status('t', 1);
SELECT mq.send('t', '"new"'), mq.send('t', '"no duplicate"', dedup_id => 'k');
TRUNCATE mq.q_t, mq.dedup_t RESTART IDENTITY;

-- The archive takes an id again, from a read or from a call.
SELECT mq.send('t', '"expired"'), mq.send('t', '"next"');
UPDATE mq.q_t SET enqueued_at = now() - interval '2 hours' WHERE msg_id = 1;
SELECT message FROM mq.pop('t', 10);
INSERT INTO mq.q_t (msg_id, message) OVERRIDING SYSTEM VALUE VALUES (1, '"put back"');
SELECT mq.archive('t', 1);
SELECT msg_id, message FROM mq.a_t ORDER BY archived_at;

SELECT mq.drop('t');
DROP OWNED BY regress_first, regress_stranger;
DROP ROLE regress_first, regress_second, regress_stranger, regress_reader;
