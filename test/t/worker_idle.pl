# A round costs what there is to do: it passes over idle queues, misses nothing that
# falls due in one, and keeps its memory flat when it must visit them all.

use strict;
use warnings;

use SyncExt::Test   qw(:all);
use SyncExt::Worker qw(:all);
use Test::More;

my $node = start_node('idle', conf => <<~'CONF');
	sync_ext.purge_interval = 0
	log_min_messages = debug1
	autovacuum = off
	CONF
my $db = sql($node, q{SELECT oid FROM pg_database WHERE datname = 'postgres'});

# The first round meets these in order.  Two have a trigger that weighs the worker.
sql($node, <<~'SQL');
	CREATE TABLE weights (n serial, bytes bigint);
	CREATE FUNCTION weigh() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
	    INSERT INTO public.weights (bytes) SELECT sum(total_bytes) FROM pg_backend_memory_contexts;
	    RETURN OLD;
	END $$;
	SELECT format('SELECT mq.create(%L, max_receives => 0, retention => %L), mq.send(%1$L, %3$L)',
	              'q' || n, CASE WHEN n IN (190, 390) THEN '1 ms' ELSE '1 day' END, n)
	FROM generate_series(1, 390) AS n \gexec
	CREATE TRIGGER weigh BEFORE DELETE ON mq.q_q190 FOR EACH ROW EXECUTE FUNCTION weigh();
	CREATE TRIGGER weigh BEFORE DELETE ON mq.q_q390 FOR EACH ROW EXECUTE FUNCTION weigh();
	SQL
set_parameter($node, 'sync_ext.purge_interval', '20ms');
wait_for($node, 'SELECT count(*) = 2 FROM weights');
my ($early, $late) = split /\n/, sql($node, 'SELECT bytes FROM weights ORDER BY n');
cmp_ok($late, '<', 1.3 * $early, "memory does not grow with the queues ($early, $late bytes)");

sub calls_in_rounds
{
	return server_log($node) =~ /the round in database $db made (\d+) calls/g;
}

# Waits for a round, begun after this call, that visits no queue.
my $least;

sub wait_for_rest
{
	my $seen = () = calls_in_rounds();

	return wait_until('every queue to rest',
		sub { my @calls = calls_in_rounds(); @calls > $seen + 1 && $calls[-1] <= ($least // 20) });
}

wait_for_rest() for 1 .. 3;
$least = (calls_in_rounds())[-1];
pass("a round over 390 idle queues makes $least calls");

# Each case is at rest before its work falls due, or before a last step makes it so.
sub is_served
{
	my ($name, $settings, $setup, $step, $table) = @_;

	sql($node, "SELECT mq.create('q', $settings); $setup");
	wait_for_rest();
	sql($node, $step) if $step;
	ok(wait_for($node, "SELECT NOT EXISTS (TABLE mq.${table}_q)"), $name);
	return sql($node, q{SELECT mq.drop('q'); SELECT mq.drop('q_dlq')});
}

my $SEND = q{SELECT mq.send('q', '1')};

for my $fifo (qw(false true))
{
	is_served("fifo $fifo: a last lease that runs out", "fifo => $fifo, max_receives => 1",
		"$SEND; SELECT mq.read('q', 0.5)", undef, 'q');
}
is_served('a message that expires', q{retention => '0.5 s'}, $SEND, undef, 'q');
is_served('a key that expires', q{dedup_window => '0.5 s'}, q{SELECT mq.send('q', '1', dedup_id => 'k')},
	undef, 'dedup');
is_served('a job that expires', q{keep_results => '0.5 s'}, q{SELECT mq.cancel('q', mq.send('q', '1'))},
	undef, 'jobs');
is_served('a new message', q{retention => '1 ms'}, q{}, $SEND, 'q');
is_served('a change by plain SQL', q{retention => '1 h'}, $SEND,
	q{UPDATE mq.q_q SET enqueued_at = '2000-01-01'}, 'q');
is_served('a last lease that is set far into the past', 'max_receives => 1', "$SEND; SELECT mq.read('q')",
	q{UPDATE mq.q_q SET vt = now() - interval '1 min'}, 'q');
is_served('a new setting', q{retention => '1 h'}, $SEND, q{SELECT mq.configure('q', retention => '1 ms')}, 'q');
is_served('a row loaded with the triggers off', q{retention => '1 ms'}, q{},
	'BEGIN; ALTER TABLE mq.q_q DISABLE TRIGGER ALL; INSERT INTO mq.q_q DEFAULT VALUES;
	 ALTER TABLE mq.q_q ENABLE ALWAYS TRIGGER queue_changed; COMMIT', 'q');

sql($node, qq{SELECT mq.create('q', retention => '1 ms'); BEGIN; $SEND; PREPARE TRANSACTION 'p'});
wait_for_rounds($node, 12);
sql($node, q{COMMIT PREPARED 'p'});
ok(wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_q)'), 'a message that no commit announced');

# The worker reads a backlog once, but comes back for a message that it had to leave.
sql($node, <<~'SQL');
	SELECT mq.create('deep', max_receives => 2);
	INSERT INTO mq.q_deep (read_ct, vt) SELECT n % 2, now() - n * interval '1 min' FROM generate_series(1, 10) AS n;
	SQL
my $holder = session($node);
$holder->query('BEGIN; SELECT FROM mq.q_deep WHERE msg_id = 5 FOR UPDATE');
sql($node, q{SELECT mq.configure('deep', max_receives => 1)});
wait_for($node, 'SELECT count(*) = 4 FROM mq.q_deep_dlq');
wait_for_rounds($node, 6);
$holder->query('COMMIT');
ok(wait_for($node, 'SELECT count(*) = 5 FROM mq.q_deep_dlq'), 'a timed-out message that was locked');
is(sql($node, q{SELECT count(*) FROM mq.read('deep', qty => 10)}), 5, 'and readers still find the rest');

sql($node, <<~'SQL');
	SELECT mq.create('spent', fifo => true), mq.send('spent', '1');
	SELECT mq.nack('spent', receipt, 0) FROM mq.read('spent');
	SELECT mq.configure('spent', max_receives => 1);
	SQL
ok(wait_for($node, 'SELECT count(*) = 1 FROM mq.q_spent_dlq'), 'a FIFO message that a lower limit has spent');

done_testing();
