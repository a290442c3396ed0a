# Two workers that set a queue up at once do not deadlock.

setup { SELECT mq.create('shared', max_receives => 0); }
teardown { SELECT mq.drop('shared'); }

session a
step a_grant { BEGIN; SELECT FROM mq.grant('shared', 'public', 'send'); }
step a_configure { SELECT FROM mq.configure('shared', notify => true); }
step a_repeat { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step a_configure_new { SELECT FROM mq.configure('new', notify => true); }
step a_read { BEGIN; SELECT msg_id FROM mq.read('new_dlq'); }
step a_delete { SELECT mq.delete('new_dlq', 1); }
step a_look { BEGIN; SELECT count(*) FROM mq.q_shared; }
step a_send { SELECT mq.send('shared', '1'); }
step a_lock { BEGIN; LOCK mq.q_shared; }
step a_send_new { BEGIN; SELECT mq.send('new', '2'); }
step a_redrive { SELECT mq.redrive('new_dlq'); }
step a_drop_shared { BEGIN; SELECT mq.drop('shared'); }
step a_commit { COMMIT; }

session b
step b_grant { SELECT FROM mq.grant('shared', 'public', 'consume'); }
step b_create { SELECT FROM mq.create('new'); }
step b_fail { SELECT FROM mq.send('new', '1'); SELECT FROM mq.read('new'), mq.fail('new', receipt, 'no'); }
step b_fifo { SELECT FROM mq.configure('shared', fifo => true); }
step b_again { SELECT FROM mq.create('shared', max_receives => 0); }
step b_name_shared { SELECT FROM mq.create('new', dead_letter_queue => 'shared'); }
step b_drop { SELECT mq.drop('new'); }

permutation a_grant b_grant a_configure a_commit

# A queue that is newer than the snapshot is a reason to try again.
permutation a_repeat b_create a_configure_new a_commit a_configure_new b_drop

# Dropping a queue does not deadlock with the reader of its dead letter.
permutation b_create b_fail a_read b_drop a_delete a_commit

# Nor with a sender who goes on to redrive.
permutation b_create b_fail a_send_new b_drop a_redrive a_commit

# A dead-letter queue that is being dropped is made again.
permutation a_drop_shared b_name_shared a_commit b_drop

# A change that drops an index waits for a transaction that has only looked so far.
permutation a_look b_fifo a_send a_commit

# Creating a queue that exists waits for nothing.
permutation a_lock b_again a_commit
