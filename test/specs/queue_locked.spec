# A lock on one queue holds up no look at them all.

setup { SELECT mq.create('busy'), mq.create('free', max_receives => 0); }
teardown { SELECT mq.drop('busy') AND mq.drop('free') AS dropped; }

session a
setup { BEGIN; }
step a_lock      { LOCK TABLE mq.q_busy; }
step a_lock_dlq  { LOCK TABLE mq.q_busy_dlq; }
step a_reindex   { REINDEX INDEX mq.pk_q_busy; }
step a_restart   { ALTER SEQUENCE mq.q_busy_msg_id_seq RESTART; }
teardown { ROLLBACK; }

session b
step b_queues  { SELECT queue_name, max_receives FROM mq.queues; }
step b_metrics { SELECT queue_name FROM mq.metrics_all(); }
step b_health  { SELECT object, problem FROM sync_ext.health WHERE object LIKE 'queue %'; }

permutation a_lock b_queues b_metrics b_health
permutation a_lock_dlq b_queues b_metrics b_health
permutation a_reindex a_restart b_queues b_metrics b_health
