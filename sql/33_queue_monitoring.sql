-- Monitoring queues.

CREATE TYPE mq.queue_metrics AS (
    queue_name text,
    queue_length bigint,
    ready bigint,
    delayed bigint,
    in_flight bigint,
    oldest_msg_age_sec int,
    total_messages bigint,
    dead_letters bigint);
COMMENT ON TYPE mq.queue_metrics IS 'the counts of a queue''s messages';

CREATE FUNCTION mq.metrics(queue text)
RETURNS SETOF mq.queue_metrics
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'mq_metrics';
COMMENT ON FUNCTION mq.metrics IS 'count a queue''s messages';

CREATE FUNCTION mq.metrics_all()
RETURNS SETOF mq.queue_metrics
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_metrics_all';
COMMENT ON FUNCTION mq.metrics_all IS
    'count the messages of each queue that the caller may monitor';

CREATE FUNCTION sync_ext.list_queues(
    OUT queue_name text,
    OUT queue_table regclass,
    OUT owner regrole,
    OUT fifo boolean,
    OUT strict_order boolean,
    OUT visibility_timeout interval,
    OUT default_delay interval,
    OUT max_receives int,
    OUT dead_letter_queue text,
    OUT retention interval,
    OUT max_in_flight int,
    OUT dedup_window interval,
    OUT content_dedup boolean,
    OUT keep_results interval,
    OUT max_message_bytes int,
    OUT notify boolean,
    OUT unlogged boolean)
RETURNS SETOF record
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_list_queues';
COMMENT ON FUNCTION sync_ext.list_queues IS 'internal: the rows of mq.queues';

CREATE VIEW mq.queues AS SELECT * FROM sync_ext.list_queues() ORDER BY queue_name;
COMMENT ON VIEW mq.queues IS 'the queues that the caller has access to, and their settings';
GRANT SELECT ON mq.queues TO PUBLIC;

CREATE FUNCTION sync_ext.list_dead_letters(
    OUT queue_name text, OUT dead_letter_queue text,
    OUT locked boolean, OUT reachable boolean, OUT waiting bigint, OUT damage text)
RETURNS SETOF record
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_list_dead_letters';
COMMENT ON FUNCTION sync_ext.list_dead_letters IS
    'internal: the dead letters of each queue that the caller may monitor';

CREATE VIEW sync_ext.queue_health WITH (security_barrier) AS
SELECT severity, format('queue %s', queue_name) AS object, problem, hint
FROM sync_ext.list_dead_letters(),
    LATERAL (SELECT 'warning',
                    format('dead letters waiting in %s: %s', dead_letter_queue, waiting),
                    format('Read them, mend the cause, and call mq.redrive(%L).',
                           dead_letter_queue)
             WHERE waiting > 0
             UNION ALL
             SELECT 'error',
                    format('dead-letter queue %s is missing, or is not open to the owner',
                           dead_letter_queue),
                    format('Call mq.configure(%L) to make it again, or to name another.',
                           queue_name)
             WHERE NOT reachable
             UNION ALL
             SELECT 'error', damage, 'Undo the change to the table, or drop the queue.'
             WHERE damage IS NOT NULL
             UNION ALL
             SELECT 'warning', 'another transaction has locked it, or its dead-letter queue',
                    'Find that transaction in pg_locks, and end it.'
             WHERE locked
            ) AS problems (severity, problem, hint);
COMMENT ON VIEW sync_ext.queue_health IS 'internal: the queues'' rows of sync_ext.health';
