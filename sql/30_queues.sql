-- Queues.  Each function checks the caller's rights on the queue itself.

CREATE FUNCTION sync_ext.queue_changed()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_changed';
COMMENT ON FUNCTION sync_ext.queue_changed IS
    'internal: makes a table a queue; its arguments are the settings';
REVOKE EXECUTE ON FUNCTION sync_ext.queue_changed FROM PUBLIC;

CREATE FUNCTION sync_ext.queue_turns_changed()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_turns_changed';
COMMENT ON FUNCTION sync_ext.queue_turns_changed IS
    'internal: watches the schedule of a FIFO queue''s groups';
REVOKE EXECUTE ON FUNCTION sync_ext.queue_turns_changed FROM PUBLIC;

CREATE FUNCTION sync_ext.queue_truncated()
RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'queue_truncated';
COMMENT ON FUNCTION sync_ext.queue_truncated IS
    'internal: mends a queue''s books after a TRUNCATE';
REVOKE EXECUTE ON FUNCTION sync_ext.queue_truncated FROM PUBLIC;

CREATE FUNCTION mq.create(
    queue text,
    fifo boolean DEFAULT false,
    strict_order boolean DEFAULT true,
    visibility_timeout interval DEFAULT '30 seconds',
    default_delay interval DEFAULT '0',
    max_receives int DEFAULT 10,
    dead_letter_queue text DEFAULT NULL,
    retention interval DEFAULT '0',
    max_in_flight int DEFAULT 0,
    dedup_window interval DEFAULT '5 minutes',
    content_dedup boolean DEFAULT false,
    keep_results interval DEFAULT '1 day',
    max_message_bytes int DEFAULT 1048576,
    notify boolean DEFAULT false,
    unlogged boolean DEFAULT false)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_create';
COMMENT ON FUNCTION mq.create IS 'create a queue, unless it exists with these settings';
REVOKE EXECUTE ON FUNCTION mq.create FROM PUBLIC;

CREATE FUNCTION mq.configure(
    queue text,
    fifo boolean DEFAULT NULL,
    strict_order boolean DEFAULT NULL,
    visibility_timeout interval DEFAULT NULL,
    default_delay interval DEFAULT NULL,
    max_receives int DEFAULT NULL,
    dead_letter_queue text DEFAULT NULL,
    retention interval DEFAULT NULL,
    max_in_flight int DEFAULT NULL,
    dedup_window interval DEFAULT NULL,
    content_dedup boolean DEFAULT NULL,
    keep_results interval DEFAULT NULL,
    max_message_bytes int DEFAULT NULL,
    notify boolean DEFAULT NULL,
    unlogged boolean DEFAULT NULL)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_configure';
COMMENT ON FUNCTION mq.configure IS 'change the settings that are given';

CREATE FUNCTION mq.drop(queue text)
RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_drop';
COMMENT ON FUNCTION mq.drop IS
    'drop a queue, its archive, and its automatic dead-letter queue if empty';

CREATE FUNCTION mq.purge(queue text)
RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_purge';
COMMENT ON FUNCTION mq.purge IS 'remove every message, and count them';

CREATE FUNCTION sync_ext.forget_queue_hints(queue text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_forget_hints';
COMMENT ON FUNCTION sync_ext.forget_queue_hints IS
    'internal: clear what shared memory knows of a queue, as a restart would';

CREATE FUNCTION mq.grant(queue text, role name, access text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_grant';
COMMENT ON FUNCTION mq.grant IS 'let a role send, consume or monitor';

CREATE FUNCTION mq.revoke(queue text, role name, access text)
RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mq_revoke';
COMMENT ON FUNCTION mq.revoke IS 'undo mq.grant';

CREATE FUNCTION sync_ext.fold_case(queue text)
RETURNS text
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'sync_ext_fold_case';
COMMENT ON FUNCTION sync_ext.fold_case IS 'internal: a queue''s name as it is stored';
