# No lock on a queue, a topic or a consumer holds up the views of them all.

setup
{
    CREATE FUNCTION nothing(mq.message) RETURNS void LANGUAGE sql AS '';
    SELECT mq.create_topic('t'), mq.create('q', max_receives => 0), mq.subscribe('t', 'q');
    SELECT mq.attach('q', 'nothing');
}
teardown
{
    DROP FUNCTION nothing;
    SELECT mq.drop('q') AND mq.drop_topic('t') AS dropped;
}

session a
setup { BEGIN; }
step a_lock        { LOCK TABLE mq.q_q; }
step a_unsubscribe { SELECT mq.unsubscribe('t', 'q'); }
step a_detach      { SELECT mq.detach('q'); }
step a_drop        { SELECT mq.drop('q'); }
teardown { ROLLBACK; }

session b
step b_subscriptions { SELECT topic, queue_name, active FROM mq.subscriptions; }
step b_consumers     { SELECT queue_name, state, calls FROM mq.consumers; }
step b_health        { SELECT object, problem FROM sync_ext.health WHERE object LIKE 'queue %'; }

permutation a_lock b_subscriptions b_consumers b_health
permutation a_unsubscribe a_detach b_subscriptions b_consumers b_health
permutation a_drop b_subscriptions b_consumers b_health
