-- FIFO queues, and strict order across dead letters.
\set VERBOSITY terse
SELECT mq.create('steps', fifo => true, max_receives => 2);
CREATE FUNCTION pg_temp.send(queue text, VARIADIC names text[]) RETURNS bigint LANGUAGE sql AS
$$ SELECT count(*) FROM mq.send_batch(queue, (SELECT array_agg(to_jsonb(n)) FROM unnest(names) n),
       group_ids => (SELECT array_agg(nullif(left(n, 1), '-')) FROM unnest(names) n)) $$;
CREATE TEMP TABLE held (LIKE mq.message);
CREATE FUNCTION pg_temp.read(qty int, queue text DEFAULT 'steps') RETURNS text LANGUAGE sql AS
$$ WITH got AS (INSERT INTO held SELECT * FROM mq.read(queue, qty => qty) RETURNING *)
   SELECT string_agg(format('%s/%s', message #>> '{}', read_ct), ' ') FROM got $$;
CREATE FUNCTION pg_temp.receipt(name text) RETURNS text LANGUAGE sql AS
$$ SELECT receipt FROM held WHERE message = to_jsonb(name) ORDER BY ctid DESC LIMIT 1 $$;

-- A group yields nothing while any of it is held.  No group is a group too.
SELECT pg_temp.send('steps', 'a1', 'b1', 'a2', '-1', 'a3', 'b2', '-2');
SELECT pg_temp.read(2);
SELECT pg_temp.read(1);
SELECT pg_temp.read(1);
SELECT pg_temp.read(10);

-- 1 expires while 2 is held.
SELECT mq.extend('steps', pg_temp.receipt('a1'), 0);
SELECT pg_temp.read(10);

-- Both expire: whoever takes 1 ends the old hold on 2 as well.
SELECT mq.extend('steps', pg_temp.receipt('a2'), 0);
SELECT pg_temp.read(1);
SELECT mq.ack('steps', pg_temp.receipt('a2'));
SELECT mq.ack('steps', pg_temp.receipt('a1'));
SELECT mq.purge('steps');

-- A nack returns the later messages of its read for nothing, and blocks while it backs off.
SELECT pg_temp.send('steps', 'c1', 'c2', 'c3');
SELECT pg_temp.read(10);
SELECT mq.nack('steps', pg_temp.receipt('c2'), delay => 3600);
SELECT mq.ack('steps', pg_temp.receipt('c3'));
SELECT mq.nack('steps', pg_temp.receipt('c1'), counts => false);
SELECT pg_temp.read(10);
UPDATE mq.q_steps SET vt = clock_timestamp();
SELECT pg_temp.read(10);

-- A dead letter holds its group back until it is redriven, and only its group.
SELECT mq.ack('steps', pg_temp.receipt('c1'));
SELECT mq.nack('steps', pg_temp.receipt('c2'), error => 'declined');
SELECT pg_temp.send('steps', 'd1');
SELECT pg_temp.read(10);
SELECT mq.redrive('steps_dlq');
SELECT pg_temp.read(10);

-- Or until it is removed, in any way.
SELECT mq.fail('steps', pg_temp.receipt('c2'), 'declined');
SELECT pg_temp.read(10);
SELECT message FROM mq.pop('steps_dlq');
SELECT pg_temp.read(10);
SELECT pg_temp.send('steps', 'c4', 'c5');
SELECT mq.fail('steps', pg_temp.receipt('c3'), 'declined');
SELECT pg_temp.read(10);
DELETE FROM mq.q_steps_dlq;
SELECT pg_temp.read(1);

-- Without strict order the group moves on.
SELECT mq.fail('steps', pg_temp.receipt('c4'), 'declined');
SELECT pg_temp.read(10);
SELECT mq.configure('steps', strict_order => false);
SELECT pg_temp.read(10);

-- A batch window looks past a message that has used up its receives.
SELECT pg_temp.send('steps', 'g1', 'g2');
UPDATE mq.q_steps SET read_ct = 2 WHERE message = '"g1"';
SELECT message FROM mq.read('steps', batch_window => 1);

-- A window that never opens still buries such a message.
SELECT pg_temp.send('steps', 'h1');
UPDATE mq.q_steps SET read_ct = 2 WHERE message = '"h1"';
SELECT count(*) FROM mq.read('steps', batch_window => 300);
SELECT count(*) FROM mq.q_steps_dlq WHERE message = '"h1"';

-- Two queues that use one group name do not affect each other.
SELECT mq.create('other', fifo => true);
SELECT pg_temp.send('other', 'c6', 'c7');
SELECT pg_temp.read(1, 'other');

-- A queue can change its kind with messages in it.
SELECT mq.configure('other', fifo => false);
SELECT pg_temp.read(10, 'other');
SELECT pg_temp.send('other', 'c8', 'e1', 'e2');
SELECT mq.configure('other', fifo => true);
SELECT message FROM mq.pop('other', 10);

-- Only the whole queue can be delayed.
SELECT mq.send('other', '1', delay => 5);
SELECT mq.configure('other', default_delay => '50 ms');
SELECT pg_temp.send('other', 'f1');
SELECT vt - enqueued_at = '50 ms' AS delayed FROM mq.q_other WHERE group_id = 'f';
SELECT message FROM mq.read('other', wait => 30);

-- However deep a group is, it has one turn.
SELECT count(mq.send('steps', '0', group_id => 'c')) FROM generate_series(1, 1000);
SELECT pg_temp.read(10);
SELECT count(*) FROM mq.turns_steps WHERE group_id = 'c';

SELECT mq.purge('steps_dlq');
SELECT mq.drop('steps'), mq.drop('other');
SELECT queue_name FROM mq.queues;

-- A change of settings does not let a group past its dead letter, unless it says so.
SELECT mq.create('moved', fifo => true);
SELECT count(*) FROM mq.send_batch('moved', '{1, 2}');
SELECT mq.fail('moved', receipt, 'no') FROM mq.read('moved');
SELECT mq.configure('moved', dead_letter_queue => 'elsewhere');
SELECT mq.configure('moved', max_receives => 0);
SELECT mq.configure('moved', max_receives => 3);
SELECT count(*) FROM mq.read('moved');
SELECT mq.configure('moved', max_receives => 0, strict_order => false);
SELECT message FROM mq.read('moved');
SELECT mq.drop('moved'), mq.drop('moved_dlq');
