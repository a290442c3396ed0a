# FIFO groups under concurrency.  Group x has messages 1 and 2, and y has 3.

setup
{
    SELECT mq.create('q', fifo => true);
    SELECT count(*) FROM mq.send_batch('q', ARRAY['1', '2', '3']::jsonb[],
                                       group_ids => ARRAY['x', 'x', 'y']);
    CREATE TABLE held (LIKE mq.message);
}
teardown { DROP TABLE held; SELECT mq.purge('q_dlq') >= 0 AND mq.drop('q') AS dropped; }

session a
step a_begin    { BEGIN; }
step a_repeat   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM mq.q_q; }
step a_send     { SELECT mq.send('q', '4', group_id => 'x'); }
step a_read     { INSERT INTO held SELECT * FROM mq.read('q') RETURNING msg_id; }
step a_pop      { SELECT msg_id FROM mq.pop('q', 10); }
step a_ack      { SELECT mq.ack('q', receipt) FROM held; }
step a_fail     { SELECT mq.fail('q', receipt, 'no') FROM held; }
step a_redrive  { SELECT mq.redrive('q_dlq'); }
step a_commit   { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin    { BEGIN; }
step b_send     { SELECT mq.send('q', '5', group_id => 'x'); }
step b_read     { SELECT msg_id FROM mq.read('q', qty => 10); }
step b_pop      { SELECT msg_id FROM mq.pop('q', 10); }
step b_commit   { COMMIT; }

# A reader keeps its transaction open on one group: another gets the next at once.
permutation a_begin a_read b_read a_rollback b_read

# An ack frees the group only once it commits.
permutation a_read a_begin a_ack b_read a_commit b_read

# A late commit has a lower id than the held message, and must wait all the same.
permutation b_pop a_begin a_send b_send b_read a_commit b_read
permutation b_pop a_begin a_send b_send b_begin b_read a_commit a_read b_commit

# A reader empties the group while a send to it is open, or before it opens.
permutation a_begin a_send b_pop b_pop a_commit b_pop
permutation b_begin b_pop b_pop a_send b_commit b_pop

# A dead letter holds the group back at every stage of its way out and in.
permutation a_read a_begin a_fail b_pop a_commit b_pop a_begin a_redrive b_pop a_commit b_pop

# An old snapshot does not let a reader past a message that has since been taken.
permutation a_repeat b_read a_read a_commit

# An old snapshot shows a transaction's own send, but not the earlier one that it must follow.
permutation b_pop a_repeat b_send a_send a_pop a_commit a_pop
permutation a_repeat a_send a_pop a_commit
