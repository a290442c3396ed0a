# Channels are signalled after commit, by the notifier, and no last signal is lost.

use strict;
use warnings;

use SyncExt::Test   qw(:all);
use SyncExt::Worker qw(:all);
use Test::More;

my $node = start_node('notify');
my $listener = session($node);
my $writer = session($node);
my %queue_of;

for my $queue (qw(jobs marker))
{
	sql($node, "SELECT mq.create('$queue', notify => true)");
	my $channel = sql($node, "SELECT mq.channel('$queue')");
	$listener->query(qq{LISTEN "$channel"});
	$queue_of{$channel} = $queue;
}

# Counts the signals for "jobs", up to and with the first for that queue.
sub signals_until
{
	my ($queue) = @_;
	my %count = (jobs => 0, marker => 0);

	wait_until(
		"a signal for $queue",
		sub {
			$count{ $queue_of{$_} }++ for $listener->notifications;
			return $count{$queue};
		});
	return $count{jobs};
}

# Whatever was due has been sent by the time that a later signal is.
sub signals_so_far
{
	sql($node, "SELECT mq.send('marker', '1')");
	return signals_until('marker');
}

my $send = "SELECT mq.send('jobs', '1')";

$writer->query("BEGIN; $send");
is(signals_so_far(), 0, 'nothing is signalled before commit');
$writer->query("$send; $send; COMMIT");
is(signals_so_far(), 1, 'a transaction signals once');

$writer->query("BEGIN; $send; ROLLBACK");
is(signals_so_far(), 0, 'a rollback signals nothing');
$writer->query("BEGIN; SAVEPOINT s; $send; ROLLBACK TO s; COMMIT");
is(signals_so_far(), 0, 'nor does a rolled-back savepoint');
$writer->query("BEGIN; $send; SAVEPOINT s; $send; ROLLBACK TO s; COMMIT");
is(signals_so_far(), 1, 'which leaves an earlier signal standing');

$writer->query("BEGIN; $send; PREPARE TRANSACTION '$_'") for qw(first second third);
is(signals_so_far(), 0, 'PREPARE signals nothing');
sql($node, "ROLLBACK PREPARED 'second'");
is(signals_so_far(), 0, 'nor does ROLLBACK PREPARED');
for my $gid (qw(third first))
{
	sql($node, "COMMIT PREPARED '$gid'");
	is(signals_until('jobs'), 1, "COMMIT PREPARED signals ($gid)");
}

$writer->query("DO \$\$ BEGIN FOR i IN 1..2000 LOOP PERFORM mq.send('jobs', '1'); COMMIT; END LOOP; END \$\$");
my $count = signals_so_far();
ok($count >= 1 && $count < 2000, "a burst is coalesced (into $count)");

my $notifier = wait_for_worker($node, 'notifier');
wait_for($node, "SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = $notifier");
kill 'STOP', $notifier;
is($writer->error($send), q{}, 'a writer does not wait for a stuck notifier');
kill 'TERM', $notifier;
kill 'CONT', $notifier;
is(signals_until('jobs'), 1, 'whose successor sends the signal');

# The channel's row is all that is left of a transaction's wish to signal.
sql($node, "BEGIN; $send; PREPARE TRANSACTION '$_'") for qw(kept dropped);
$node->stop('immediate');
$node->start;
$listener = session($node);
$listener->query(qq{LISTEN "$_"}) for keys %queue_of;
sql($node, "ROLLBACK PREPARED 'dropped'");
is(signals_so_far(), 0, 'after a crash, a prepared transaction signals nothing');
sql($node, "COMMIT PREPARED 'kept'");
is(signals_until('jobs'), 1, 'until it commits');
ok(wait_for($node, 'SELECT count(*) = 0 FROM sync_ext.prepared_signals'), 'and leaves nothing behind');

done_testing();
