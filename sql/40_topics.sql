-- Topics.  Each function checks the caller's rights on the topic itself.

-- Whoever could name these in CREATE TRIGGER could link a topic to any table.
CREATE FUNCTION sync_ext.topic_subscription()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_marker_trigger';
COMMENT ON FUNCTION sync_ext.topic_subscription IS
    'internal: links a topic to a queue; its arguments are the filter';
REVOKE EXECUTE ON FUNCTION sync_ext.topic_subscription FROM PUBLIC;

CREATE FUNCTION sync_ext.topic_source()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_marker_trigger';
COMMENT ON FUNCTION sync_ext.topic_source IS
    'internal: links a topic to a table that publishes its changes';
REVOKE EXECUTE ON FUNCTION sync_ext.topic_source FROM PUBLIC;

CREATE FUNCTION mq.create_topic(topic text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_create_topic';
COMMENT ON FUNCTION mq.create_topic IS 'create a topic, unless it exists';
REVOKE EXECUTE ON FUNCTION mq.create_topic FROM PUBLIC;

CREATE FUNCTION mq.drop_topic(topic text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_drop_topic';
COMMENT ON FUNCTION mq.drop_topic IS 'drop a topic and its subscriptions; the queues stay';

CREATE FUNCTION mq.grant_topic(topic text, role name, access text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_grant_topic';
COMMENT ON FUNCTION mq.grant_topic IS 'let a role publish or subscribe';

CREATE FUNCTION mq.revoke_topic(topic text, role name, access text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_revoke_topic';
COMMENT ON FUNCTION mq.revoke_topic IS 'undo mq.grant_topic';

CREATE FUNCTION mq.subscribe(
    topic text, queue text, filter jsonb DEFAULT NULL, scope text DEFAULT 'headers')
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_subscribe';
COMMENT ON FUNCTION mq.subscribe IS
    'send a queue those of a topic''s messages that match a filter policy';

CREATE FUNCTION mq.unsubscribe(topic text, queue text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_unsubscribe';
COMMENT ON FUNCTION mq.unsubscribe IS 'undo mq.subscribe';

CREATE FUNCTION mq.publish(
    topic text, message jsonb, headers jsonb DEFAULT NULL,
    group_id text DEFAULT NULL, dedup_id text DEFAULT NULL)
RETURNS TABLE (queue text, msg_id bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_publish';
COMMENT ON FUNCTION mq.publish IS 'send a copy of a message to each queue that wants it';

CREATE FUNCTION mq.publish_batch(
    topic text, messages jsonb[], headers jsonb[] DEFAULT NULL,
    group_ids text[] DEFAULT NULL, dedup_ids text[] DEFAULT NULL)
RETURNS TABLE (queue text, msg_id bigint)
LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'mq_publish_batch';
COMMENT ON FUNCTION mq.publish_batch IS 'publish messages, in order';

CREATE FUNCTION mq.filter_matches(filter jsonb, document jsonb)
RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'mq_filter_matches';
COMMENT ON FUNCTION mq.filter_matches IS 'try a filter policy on headers or a body';

CREATE FUNCTION sync_ext.list_subscriptions(
    OUT topic text, OUT queue_name text, OUT filter jsonb, OUT scope text,
    OUT active boolean)
RETURNS SETOF record
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'mq_list_subscriptions';
COMMENT ON FUNCTION sync_ext.list_subscriptions IS 'internal: the rows of mq.subscriptions';

CREATE VIEW mq.subscriptions AS
SELECT * FROM sync_ext.list_subscriptions() ORDER BY topic, queue_name;
COMMENT ON VIEW mq.subscriptions IS
    'the subscriptions of the caller''s topics, and of the queues that it may monitor';
GRANT SELECT ON mq.subscriptions TO PUBLIC;

CREATE VIEW mq.topics AS
SELECT substr(relname, length('topic_') + 1) AS topic,
       oid::regclass AS topic_table,
       relowner::regrole AS owner
FROM pg_class
WHERE relnamespace = to_regnamespace('mq') AND relkind = 'r'
  AND starts_with(relname, 'topic_')
  AND (has_table_privilege(oid, 'INSERT, REFERENCES') OR pg_has_role('pg_monitor', 'USAGE'))
ORDER BY 1;
COMMENT ON VIEW mq.topics IS 'the topics that the caller has access to';
GRANT SELECT ON mq.topics TO PUBLIC;

CREATE FUNCTION sync_ext.list_backlogs(
    OUT queue_table regclass, OUT since timestamptz, OUT failed boolean, OUT error text)
RETURNS SETOF record
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'mq_list_backlogs';
COMMENT ON FUNCTION sync_ext.list_backlogs IS
    'internal: the queues that changes of versioned tables have yet to reach';

CREATE VIEW sync_ext.topic_health WITH (security_barrier) AS
SELECT 'warning' AS severity,
       format('queue %s', queue_name) AS object,
       format('it gets nothing from topic %s, as a right to subscribe or send is gone',
              topic) AS problem,
       format('Grant it again, or call mq.unsubscribe(%L, %L).', topic, queue_name) AS hint
FROM sync_ext.list_subscriptions()
WHERE NOT active
UNION ALL
SELECT 'error', queue_table::text,
       concat_ws(': ', 'changes cannot be delivered to it', error),
       'Mend the queue, or end the transaction that locks it. The changes wait.'
FROM sync_ext.list_backlogs()
WHERE failed OR since < statement_timestamp() - interval '1 minute';
COMMENT ON VIEW sync_ext.topic_health IS 'internal: the topics'' rows of sync_ext.health';
