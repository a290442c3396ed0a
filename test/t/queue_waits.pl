# Long polls, the batch window, waits for a job, notifications, and the worker's part.

use strict;
use warnings;

use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('main', conf => 'sync_ext.purge_interval = 0');
my $reader = session($node);
my $other = session($node);

# Starts the statement, sees it wait, does the deed, and returns what it then gives.
sub after
{
	my ($deed, $statement) = @_;

	$reader->start($statement);
	$reader->wait_until_blocked;
	$other->query($deed);
	return $reader->finish;
}

sub poll
{
	my ($queue, $more) = @_;

	return "SELECT message FROM mq.read('$queue', 600, wait => 50" . ($more // q{}) . ')';
}

my @creators = map { session($node) } 1 .. 8;
$_->start(q{SELECT mq.create('q')}) for @creators;
is(join(q{}, map { ($_->reply)[1] } @creators), q{}, 'eight connections create one queue at once');
@creators = ();

is(after(q{SELECT mq.send('q', '1')}, poll('q')), '1', 'a send ends a poll');
is(after(q{SELECT mq.send('q', '2', delay => 0.1)}, poll('q')), '2', 'so does a delay');
is(after(q{SELECT mq.set_vt('q', 1, 0.1)}, poll('q')), '1', 'and a visibility timeout');
is(after(q{INSERT INTO mq.q_q (message) VALUES ('3')}, poll('q')), '3', 'and plain SQL');

$other->query(q{SELECT mq.send('q', '4'); BEGIN; SELECT mq.read('q')});
is(after('ROLLBACK', poll('q')), '4', 'and the rollback of a read');
$other->query(q{BEGIN; SELECT mq.send('q', '5'); PREPARE TRANSACTION 'p'});
is(after(q{COMMIT PREPARED 'p'}, poll('q')), '5', 'and a prepared send');

is(after(q{SELECT mq.configure('q', max_in_flight => 6), mq.send('q', '6')}, poll('q')),
	'6', 'a sleeping poll does not hold up a change of settings');
$other->query(q{SELECT mq.send('q', '7')});
is(after(q{SELECT mq.delete('q', 1)}, poll('q')), '7', 'room under the cap ends a poll');
$other->query(q{SELECT mq.configure('q', max_in_flight => 0), mq.purge('q')});

$other->query(
	q{SELECT mq.create('f', fifo => true), mq.send_batch('f', '{1, 2}'); SELECT mq.read('f')});
is(after(q{SELECT mq.delete('f', 1)}, poll('f')), '2', 'a group that frees up ends a poll');
is(after(q{SELECT mq.set_vt('f', 2, 0.1)}, poll('f')), '2', 'as does its lease running out');
$other->query(q{SELECT mq.delete('f', 2)});
is(after(q{SELECT mq.configure('f'), mq.send('f', '3')}, poll('f')),
	'3', 'a poll that finds a group emptied keeps no lock while it sleeps');

for my $fifo (qw(false true))
{
	my $queue = "spent_$fifo";
	my $spent = "INSERT INTO mq.q_$queue (message, read_ct, lease) VALUES ('0', 10, 1)";

	$other->query("SELECT mq.create('$queue', fifo => $fifo, strict_order => false); $spent");
	is(after("SELECT mq.purge('$queue'), mq.configure('$queue'), mq.send('$queue', '1')", poll($queue)),
		'1', "fifo $fifo: a poll does not sleep with a dead letter half moved");

	$other->query("SELECT mq.purge('$queue'); $spent; SELECT mq.send('$queue', '2')");
	is($reader->query(poll($queue) . "; SELECT count(*) FROM mq.q_${queue}_dlq"),
		"2\n1", "fifo $fifo: it moves one that is in the way of a message");
}

$other->query(
	q{SELECT mq.create('refused', fifo => true, strict_order => false, max_receives => 1);
	  ALTER TABLE mq.q_refused_dlq ADD CONSTRAINT closed CHECK (false);
	  SELECT mq.send_batch('refused', '{1, 2}');
	  SELECT mq.read('refused', vt => 0);
	  SET client_min_messages = error; SELECT mq.read('refused'); RESET client_min_messages});
$reader->query('SET client_min_messages = error');
is(after(q{SELECT mq.send('refused', '3', group_id => 'other')}, poll('refused')),
	'3', 'a poll goes on waiting behind a dead letter that is refused');
$other->query('ALTER TABLE mq.q_refused_dlq DROP CONSTRAINT closed');

is($reader->query(q{SELECT count(*) FROM mq.read('q', wait => 0.05)}), '0', 'a poll times out');
like($reader->error("SET statement_timeout = 50; @{[ poll('q') ]}; RESET statement_timeout"),
	qr/57014/, 'a poll honours statement_timeout');

for my $queue (qw(q f))
{
	my $send = "SELECT mq.send('$queue', to_jsonb(i), group_id => 'g' || i % 2)";

	$other->query("SELECT mq.purge('$queue'); $send FROM generate_series(1, 3) AS i");
	is( $reader->query(
			"SELECT count(*), clock_timestamp() >= now() + '2 s', min(vt) >= now() + '62 s'
			 FROM mq.read('$queue', 60, 10, batch_window => 2)"),
		'3|t|t',
		"$queue: three of ten return when the window closes, and are hidden from then");

	$other->query("SELECT mq.purge('$queue'); $send FROM generate_series(1, 9) AS i");
	is( after(
			"$send FROM generate_series(10, 11) AS i",
			"SELECT count(*) FROM mq.read('$queue', 60, 10, batch_window => 300)"),
		'10',
		"$queue: ten return as soon as they are there");
	$other->query("SELECT mq.purge('$queue')");
}
is($reader->query(q{SELECT count(*) FROM mq.read('q', batch_window => 300)}),
	'0', 'the window opens only with a message');
is(after(q{SELECT mq.send('q', '8')}, poll('q', ', qty => 2, batch_window => 0.1')),
	'8', 'which a wait can bring');

$other->query(q{SELECT mq.create('narrow', max_in_flight => 2), mq.send_batch('narrow', '{1,2,3}')});
is($reader->query(q{SELECT count(*) FROM mq.read('narrow', qty => 3, batch_window => 300)}),
	'2', 'it closes when the cap is reached');

# Following a job from revision to revision.
my $id = $other->query(q{SELECT mq.send('q', '9')});
my $receipt = $other->query(q{SELECT receipt FROM mq.read('q')});
my $revision = $other->query("SELECT revision FROM mq.status('q', $id)");
for my $step (
	[ "progress('q', '$receipt', '50')", 'running|50|' ],
	[ "ack('q', '$receipt', '100')", 'done|50|100' ])
{
	my $status = after("SELECT mq.$step->[0]",
		"SELECT revision, state, progress, result FROM mq.status('q', $id, $revision, 50)");

	($revision, $status) = split /[|]/, $status, 2;
	is($status, $step->[1], 'a change to a job ends a wait for it');
}

$other->query(q{SELECT mq.create('loud', notify => true)});
$reader->query('LISTEN ' . $reader->query(q{SELECT mq.channel('loud')}));
for my $call (q{send('loud', '1')}, q{read('loud')}, q{cancel('loud', 1)})
{
	$other->query("SELECT mq.$call");
	wait_until('a notification', sub { $reader->notifications });
	pass("mq.$call signals the channel");
}

# Nobody reads these queues again.
$node->append_conf('postgresql.conf', 'sync_ext.purge_interval = 50ms');
$node->reload;
ok(wait_for($node, 'SELECT count(*) = 1 FROM mq.q_refused_dlq'), 'the worker moves one that was refused');
for my $fifo (qw(false true))
{
	$other->query(
		"SELECT mq.create('left_$fifo', fifo => $fifo, max_receives => 1, retention => '1 h',
			dedup_window => '50 ms', keep_results => '1 h');
		 SELECT mq.send('left_$fifo', '1', dedup_id => 'k'), mq.send('left_$fifo', '2');
		 SELECT mq.read('left_$fifo', vt => 0.05);
		 UPDATE mq.q_left_$fifo SET enqueued_at = now() - interval '2 h' WHERE msg_id = 2");
	wait_for($node, "SELECT count(*) = 0 FROM mq.q_left_$fifo");
	is( sql($node, "SELECT headers ->> 'x-error' FROM mq.q_left_${fifo}_dlq ORDER BY message"),
		"visibility timeout expired\nretention period expired",
		"fifo $fifo: the worker moves the dead letters");

	wait_for($node, "SELECT count(*) = 0 FROM mq.dedup_left_$fifo");
	sql($node, "SELECT mq.configure('left_$fifo', keep_results => '300 ms');
		SELECT mq.cancel('left_$fifo', mq.send('left_$fifo', '3'))");
	wait_for($node, "SELECT array_agg(msg_id ORDER BY msg_id) = '{1,2}' FROM mq.jobs_left_$fifo");
	pass("fifo $fifo: and prunes the keys and the jobs");
}

$other->query(
	q{BEGIN;
	  SELECT mq.create('twice', max_receives => 1, retention => '1 h');
	  INSERT INTO mq.q_twice (read_ct, enqueued_at) SELECT 1, '2000-01-01' FROM generate_series(1, 3);
	  CREATE INDEX ON mq.q_twice_dlq USING gin (headers);
	  COMMIT});
wait_for($node, 'SELECT count(*) = 3 FROM mq.q_twice_dlq');
pass('a message that is both spent and expired moves once');

$other->query(
	q{BEGIN;
	  SELECT mq.create('loaded', fifo => true);
	  ALTER TABLE mq.q_loaded DISABLE TRIGGER ALL;
	  INSERT INTO mq.q_loaded (message) VALUES ('1');
	  ALTER TABLE mq.q_loaded ENABLE TRIGGER ALL;
	  COMMIT});
is(sql($node, poll('loaded')), 1, 'a FIFO message loaded with the triggers off is delivered');

$reader->start(poll('q'));
$reader->wait_until_blocked;
$other->query(q{SELECT mq.drop('q')});
like(($reader->reply)[1], qr/42P01/, 'a poll of a queue that is dropped fails');

done_testing();
