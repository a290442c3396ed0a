# What a handler is called with, and what becomes of its messages.

use strict;
use warnings;

use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('main', conf => "sync_ext.purge_interval = 0\nmax_worker_processes = 30");

sql($node, <<'SQL');
CREATE TABLE done (queue text, item text, call bigint DEFAULT txid_current(), n serial);
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int REFERENCES parent INITIALLY DEFERRED);

-- The message says what to do, and the header names the queue.
CREATE FUNCTION one(m mq.message) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queue text := m.headers ->> 'queue';
BEGIN
    INSERT INTO done VALUES (queue, left(m.message #>> '{}', 10));
    CASE m.message #>> '{}'
        WHEN 'raise' THEN RAISE 'poison';
        WHEN 'once' THEN ASSERT m.read_ct > 1;
        WHEN 'deferred' THEN INSERT INTO child VALUES (1);
        WHEN 'loop' THEN LOOP END LOOP;
        WHEN 'catch' THEN
            LOOP BEGIN PERFORM pg_sleep(10); EXCEPTION WHEN query_canceled THEN END; END LOOP;
        WHEN 'swallow' THEN BEGIN PERFORM pg_sleep(10); EXCEPTION WHEN query_canceled THEN END;
        WHEN 'cursor' THEN EXECUTE 'DECLARE c CURSOR WITH HOLD FOR SELECT pg_sleep(100)';
        WHEN 'die' THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(10);
        WHEN 'ack' THEN PERFORM mq.ack(queue, m.receipt, '"result"');
        WHEN 'fail' THEN PERFORM mq.fail(queue, m.receipt, 'no good');
        WHEN 'wait' THEN PERFORM pg_advisory_xact_lock_shared(1);
        ELSE NULL;
    END CASE;
END $$;

CREATE FUNCTION many(batch mq.message[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    PERFORM one(m) FROM unnest(batch) AS m WHERE m.message <> '"report"';
    RETURN (SELECT array_agg(CASE m.message WHEN '"report"' THEN m.msg_id ELSE -1 END)
            FROM unnest(batch) AS m WHERE m.message IN ('"report"', '"stranger"'));
END $$;

CREATE FUNCTION feed(queue text, items text[], groups text[] DEFAULT NULL) RETURNS void
LANGUAGE sql AS $$
    SELECT count(*) FROM mq.send_batch(queue, ARRAY(SELECT to_jsonb(unnest(items))),
        array_fill(jsonb_build_object('queue', queue), ARRAY[cardinality(items)]), NULL, groups) $$;
SQL

# Makes a queue with a consumer, and sends it the items.
sub start
{
	my ($queue, $items, %option) = @_;
	my $create = $option{create} // q{max_receives => 2, visibility_timeout => '500 ms'};
	my $attach = $option{attach} // q{'one', timeout => '500 ms'};
	my $groups = $option{groups} ? "'{$option{groups}}'" : 'NULL';

	return sql($node, "SELECT mq.create('$queue', $create), mq.attach('$queue', $attach),
		feed('$queue', '{$items}', $groups)");
}

# Waits for the queue to empty, and describes what was done and what died.
sub outcome
{
	my ($queue, $order) = @_;

	wait_for($node, "SELECT count(*) = 0 FROM mq.q_$queue");
	return sql($node, <<~"SQL");
		SELECT (SELECT string_agg(item, ' ' ORDER BY @{[ $order // 'item' ]}) FROM done WHERE queue = '$queue'),
		       (SELECT string_agg(format('%s x%s: %s', message #>> '{}', headers -> 'x-receives',
		                                 headers ->> 'x-error'), ', ' ORDER BY message)
		        FROM mq.q_${queue}_dlq)
		SQL
}

sub call_sizes
{
	my ($queue) = @_;

	wait_for($node, "SELECT count(*) = 0 FROM mq.q_$queue");
	return sql($node, "SELECT array_agg(count ORDER BY call)
		FROM (SELECT call, count(*) FROM done WHERE queue = '$queue' GROUP BY call) AS calls");
}

sub wait_until_in_call
{
	return wait_for($node, q{SELECT count(*) = 1 FROM pg_locks
		WHERE locktype = 'advisory' AND objid = 1 AND NOT granted});
}

my %reason = (
	raise => 'poison',
	loop => 'the handler timed out',
	catch => 'the handler timed out',
	swallow => 'the handler timed out',
	cursor => 'the handler timed out',
	die => q{the handler's process was terminated},
	deferred => 'insert or update on table "child" violates foreign key constraint "child_id_fkey"');
my $batches = q{'many', timeout => '500 ms'};

start("one_$_", "a,$_,b") for sort keys %reason;
start("many_$_", "a,$_,b", attach => $batches) for qw(raise catch die stranger report);
is(outcome("one_$_"), "a b|$_ x2: $reason{$_}", "$_: it dies with its reason, and the others go on")
  for sort keys %reason;
is(outcome("many_$_"), "a b|$_ x2: $reason{$_}", "$_: so too in a batch") for qw(raise catch die);
is( outcome('many_stranger'),
	'a b|stranger x2: handler returned the id -1, which is not in its batch',
	'an id from outside fails the batch');
is( outcome('many_report'),
	'a b|report x2: the handler reported the message as failed',
	'a handler can fail part of a batch');
is(call_sizes('many_report'), '{2}', 'and the rest of it stands');
is( sql($node, q{SELECT calls, failures, last_error FROM mq.consumers WHERE queue_name = 'one_raise'}),
	'4|2|poison', 'the view counts calls and failures');

start('whole', 'a,raise', create => 'max_receives => 1', attach => $batches);
is(outcome('whole'), '|a x1: poison, raise x1: poison', 'an error is a receive for the whole batch');
start('spared', 'die,a,b', create => 'max_receives => 1');
is(outcome('spared'), "a b|die x1: $reason{die}", 'a crash costs the uncalled messages nothing');

start('own', 'ack,fail,a', attach => $batches);
is(outcome('own'), 'a ack fail|fail x1: no good', 'a handler may settle messages itself');
is(sql($node, q{SELECT result FROM mq.status('own', 1)}), '"result"', 'and leave a result');

start('ordered', 'a1,once,a3,b1', groups => 'a,a,a,b', create => 'fifo => true');
like(outcome('ordered', 'n'), qr/^(?=.*b1)(?:b1 )?a1 (?:b1 )?once a3/,
	'a FIFO group waits behind its failed message');

start('sized', join(q{,}, 1 .. 7), attach => q{'many', 3, timeout => '500 ms'});
is(call_sizes('sized'), '{3,3,1}', 'batches have at most batch_size');

start('window', 'a', attach => q{'many', 3, '5 min', timeout => '500 ms'});
wait_for($node, q{SELECT workers = 1 FROM mq.consumers WHERE queue_name = 'window'});
sql($node, q{SELECT feed('window', '{b}'); SELECT feed('window', '{c}')});
is(call_sizes('window'), '{3}', 'a window waits for a full batch');
sql($node, q{SELECT mq.attach('window', 'many', 3, '50 ms', timeout => '500 ms'), feed('window', '{d}')});
is(call_sizes('window'), '{3,1}', 'but not for ever');

start('late', 'a');
sql($node, q{SELECT mq.attach('late', 'many', timeout => '500 ms');
	SELECT mq.send('late', to_jsonb('big' || string_agg(md5(i::text), '')), '{"queue": "late"}', delay => 0.2)
	FROM generate_series(1, 10000) AS i});
is(outcome('late'), 'a bigc4ca423|', 'a delayed, toasted message arrives');

my $holder = session($node);
my %patient = (create => 'max_receives => 1', attach => q{'many', timeout => '30 s'});

$holder->query('SELECT pg_advisory_lock(1)');
start('cancelled', 'wait,a,b', %patient);
wait_until_in_call();
$holder->query(q{SELECT mq.cancel('cancelled', 2), pg_advisory_unlock(1)});
is(outcome('cancelled'), 'b wait|', 'a cancel undoes the call, and costs the others nothing');

$holder->query('SELECT pg_advisory_lock(1)');
start('detached', 'wait,a', %patient, attach => q{'one', timeout => '30 s'});
wait_until_in_call();
my $detacher = session($node);
$detacher->start(q{SELECT mq.detach('detached')});
$detacher->wait_until_blocked;
$holder->query('SELECT pg_advisory_unlock(1)');
is($detacher->finish, 't', 'detaching waits for the call in progress');
ok(wait_for($node, q{SELECT message, read_ct FROM mq.q_detached}, is => '"a"|0'),
	'and the rest of the claim goes back');

start('failing', 'raise', create => 'max_receives => 0');
ok( wait_for($node, q{SELECT problem FROM sync_ext.health WHERE object = 'queue failing'},
		is => 'its consumer is failing: poison'),
	'health lists a failing consumer');
sql($node, q{SELECT mq.purge('failing')});
is(sql($node, q{SELECT count(*) FROM sync_ext.health WHERE object = 'queue failing'}), 0,
	'until nothing waits for it');

# Each of these fails the first message once, and carries on with its group.
sql($node, 'CREATE TABLE carried (n serial, queue text, id bigint)');
for my $way ([ nacked => q{PERFORM mq.nack('nacked', m.receipt, 0)} ], [ reported => 'failed := ARRAY[1]' ])
{
	my ($queue, $failure) = @{$way};

	sql($node, <<~"SQL");
		CREATE FUNCTION carry_$queue(batch mq.message[]) RETURNS bigint[] LANGUAGE plpgsql AS \$\$
		DECLARE m mq.message; failed bigint[];
		BEGIN
		    FOREACH m IN ARRAY batch LOOP
		        IF m.msg_id = 1 AND m.read_ct = 1 THEN $failure;
		        ELSE INSERT INTO carried (queue, id) VALUES ('$queue', m.msg_id);
		        END IF;
		    END LOOP;
		    RETURN failed;
		END \$\$;
		SELECT mq.create('$queue', fifo => true);
		SELECT mq.send_batch('$queue', '{1,2,3}');
		SELECT mq.attach('$queue', 'carry_$queue');
		SQL
	wait_for($node, "SELECT NOT EXISTS (TABLE mq.q_$queue)");
	is(sql($node, "SELECT array_agg(id ORDER BY n) FROM carried WHERE queue = '$queue'"),
		'{1,2,3}', "a group whose head is $queue is done once, and in order");
	sql($node, "SELECT mq.drop('$queue')");
}

sql($node, <<'SQL');
CREATE FUNCTION wipe(mq.message) RETURNS void LANGUAGE sql AS 'TRUNCATE mq.q_wiped';
SELECT mq.create('wiped', max_receives => 1), mq.attach('wiped', 'wipe'), mq.send('wiped', '1');
SQL
ok(wait_for($node, 'SELECT EXISTS (TABLE mq.q_wiped_dlq)'), 'a handler that truncates its queue is not called for ever');

# Left to itself, the back-off would have reached two minutes by the eighth receive.
start('capped', 'raise', create => q{max_receives => 8, visibility_timeout => '100 ms'},
	attach => q{'one', timeout => '100 ms'});
ok(wait_for($node, q{SELECT headers -> 'x-receives' FROM mq.q_capped_dlq}, is => 8),
	'a back-off is no longer than the visibility timeout');

my $gate = session($node);
my $migration = session($node);
$gate->query('SELECT pg_advisory_lock(1)');
sql($node, <<'SQL');
CREATE FUNCTION gated(mq.message) RETURNS void LANGUAGE sql AS 'SELECT pg_advisory_xact_lock(1)';
SELECT mq.create('migrated', max_receives => 1), mq.attach('migrated', 'gated', timeout => '30 s');
SELECT mq.send('migrated', '1');
SQL
wait_for($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'});
$migration->start(q{SELECT mq.configure('migrated', notify => true), mq.detach('migrated')});
$migration->wait_until_blocked;
$gate->quit;
$migration->finish;
is(sql($node, 'SELECT count(*) FROM (TABLE mq.q_migrated UNION ALL TABLE mq.q_migrated_dlq) AS rest'),
	0, 'mq.configure waits for a call in progress, which is then acknowledged');

done_testing();
