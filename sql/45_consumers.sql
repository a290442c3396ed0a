-- Consumers: handlers that background workers run over a queue's messages.

-- Whoever could name this in CREATE TRIGGER could have another role run any function.
CREATE FUNCTION sync_ext.queue_consumer()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_marker_trigger';
COMMENT ON FUNCTION sync_ext.queue_consumer IS
    'internal: makes a table a queue''s consumer; its arguments are the settings';
REVOKE EXECUTE ON FUNCTION sync_ext.queue_consumer FROM PUBLIC;

CREATE FUNCTION sync_ext.notice_consumer()
RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_notice_consumer';
COMMENT ON FUNCTION sync_ext.notice_consumer IS
    'internal: pauses a restored consumer until the restore is over';

CREATE EVENT TRIGGER sync_ext_consumer ON ddl_command_end
    WHEN TAG IN ('CREATE TRIGGER', 'ALTER TABLE')
    EXECUTE FUNCTION sync_ext.notice_consumer();
ALTER EVENT TRIGGER sync_ext_consumer ENABLE ALWAYS;

CREATE FUNCTION mq.attach(
    queue text,
    handler text,
    batch_size int DEFAULT 10,
    batch_window interval DEFAULT '0',
    max_concurrency int DEFAULT 1,
    timeout interval DEFAULT '5 seconds')
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_attach';
COMMENT ON FUNCTION mq.attach IS
    'have background workers run a function, as the caller, over a queue''s messages';

CREATE FUNCTION mq.detach(queue text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_detach';
COMMENT ON FUNCTION mq.detach IS 'undo mq.attach, once the calls in progress have ended';

CREATE FUNCTION sync_ext.list_consumers(
    OUT queue_name text,
    OUT handler text,
    OUT role regrole,
    OUT batch_size int,
    OUT batch_window interval,
    OUT max_concurrency int,
    OUT timeout interval,
    OUT state text,
    OUT workers int,
    OUT calls bigint,
    OUT failures bigint,
    OUT last_error text,
    OUT last_error_at timestamptz)
RETURNS SETOF record
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_list_consumers';
COMMENT ON FUNCTION sync_ext.list_consumers IS 'internal: the rows of mq.consumers';

CREATE VIEW mq.consumers AS SELECT * FROM sync_ext.list_consumers() ORDER BY queue_name;
COMMENT ON VIEW mq.consumers IS
    'the caller''s consumers, and those of the queues that it may monitor';
GRANT SELECT ON mq.consumers TO PUBLIC;

CREATE VIEW sync_ext.consumer_health WITH (security_barrier) AS
SELECT CASE state WHEN 'paused' THEN 'error' ELSE 'warning' END AS severity,
       format('queue %s', queue_name) AS object,
       concat_ws(': ', format('its consumer is %s', state), last_error) AS problem,
       CASE state
           WHEN 'paused' THEN 'Correct that, or call mq.attach() again. The messages wait.'
           ELSE 'Mend the handler, before the messages run out of receives.'
       END AS hint
FROM sync_ext.list_consumers()
WHERE state IN ('paused', 'failing');
COMMENT ON VIEW sync_ext.consumer_health IS
    'internal: the consumers'' rows of sync_ext.health';
