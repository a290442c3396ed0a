# Clients move freely between a primary and a hot standby, even one that lags.

use strict;
use warnings;

use SyncExt::Shop qw(:all);
use SyncExt::Test qw(:all);
use Test::More;

my $primary = start_node('primary', streaming => 1, conf => 'sync_ext.purge_interval = 0');
create_shop($primary);
my $standby = start_standby('standby', $primary);
my %session = (primary => session($primary), standby => session($standby));

sub pause_replay
{
	catch_up($standby, $primary);
	$session{standby}->query('SELECT pg_wal_replay_pause()');
	return wait_for($standby, 'SELECT pg_get_wal_replay_pause_state()', is => 'paused');
}

sub resume_replay
{
	$session{standby}->query('SELECT pg_wal_replay_resume()');
	return catch_up($standby, $primary);
}

my $clients = shop_clients($primary);
trade($primary, 2);
catch_up($standby, $primary);
is(shop_contents($standby), shop_contents($primary), 'history and jobs can be read on a standby');
is(shop_settings($standby), shop_settings($primary), 'and so can settings');
is(sql($standby, q{SELECT queue_length, in_flight FROM mq.metrics('mail')}), '3|1', 'and metrics');
clients_converge($standby, $clients, 'it serves deltas', pull => '3 changes', query => '3 changes');
clients_converge($standby, shop_clients($standby), 'and base scans', pull => '0 changes');
clients_converge($primary, $clients, 'the primary takes its cursors', pull => '0 changes');

like($session{standby}->error("SELECT $_"), qr/25006/, "it refuses $_")
  for q{mq.send('mail', '1')}, q{mq.read('mail')}, q{mq.pop('orders')}, q{mq.create('new')},
  q{mq.ack('mail', (TABLE shop.held))}, q{mq.purge('mail')}, q{sync.purge()},
  q{sync.reset('shop.items')}, q{sync.put('shop.items', '{"id": 50}')},
  q{sync.push('{shop.items}', '[{"table": "items", "op": "put", "item": {"id": 50}}]')};

# A standby's snapshot lists running transactions in its own way.
my $late = session($primary);
my @of_items = grep { $_->{table} eq 'shop.items' } @{$clients};
$late->query('BEGIN; SAVEPOINT s; UPDATE shop.items SET n = -1 WHERE id = 9; RELEASE s');
trade($primary, 3);
catch_up($standby, $primary);
clients_converge($standby, $clients, 'an open transaction delays nothing', pull => '3 changes');
$late->query('COMMIT');
catch_up($standby, $primary);
clients_converge($standby, \@of_items, 'and its late commit arrives', pull => '1 changes');

pause_replay();
trade($primary, 4);
clients_converge($primary, $clients, 'clients run ahead of the standby');
for my $client (grep { $_->{by} eq 'pull' } @{$clients})
{
	my $cursor = $client->{place};

	is($client->sync($standby), '0 changes', $client->name . ': nothing yet');
	is($client->{place}, $cursor, 'and the same cursor');
}

$session{standby}->start("SELECT sync.pull('shop.items', '$of_items[0]{place}', wait => 30) -> 'items' -> 0 -> 'n'");
$session{standby}->wait_until_blocked;
sql($primary, 'UPDATE shop.items SET n = 42 WHERE id = 9');
sql($standby, 'SELECT pg_wal_replay_resume()');
is($session{standby}->finish, 42, 'a long poll returns when replay brings a change');

# Each page goes to either server, while rows change and replay stops and starts.
my $seed = $ENV{SEED} // 1;
srand $seed;
my @roamers = map { SyncExt::Client->new(table => 'shop.items', by => $_, page => 1 + int rand 4) }
  (qw(pull query)) x 3;
my ($resets, $waits) = (0, 0);

$_->step($session{primary}) for @roamers;
for my $spell (1 .. 8)
{
	pause_replay();
	for (1 .. 80)
	{
		my $id = 1 + int rand 25;
		my $write = rand() < 0.3 ? "DELETE FROM shop.items WHERE id = $id"
		  : "INSERT INTO shop.items VALUES ($id, 0) ON CONFLICT (id) DO UPDATE SET n = items.n + 1";

		$session{primary}->query($write) if rand() < 0.25;
		my $answer = $roamers[ rand @roamers ]->step($session{ rand() < 0.5 ? 'primary' : 'standby' });
		$resets++ if $answer->{reset};
		$waits++ if !@{ $answer->{items} };
	}
	resume_replay();

	# The first sync may only finish one that began before the last write.
	my @copies = map { $_->copy } @roamers;
	$_->sync($session{standby}) for @copies;
	clients_converge($spell % 2 ? $primary : $standby, \@copies, "seed $seed, spell $spell: roamers converge");
}
is($resets, 0, 'none of them had to start over');
cmp_ok($waits, '>', 0, 'though some had to wait');

# With no feedback, replay of a vacuum must wait for the poll's snapshot.
sql($primary, 'CREATE TABLE churn AS SELECT 1 AS n');
catch_up($standby, $primary);
my $cursor = sql($standby, q{SELECT sync.pull('shop.items', max_items => 1000) ->> 'cursor'});
my $poll = session($standby);
$poll->start(qq{SELECT sync.pull('shop.items', '$cursor', wait => 60) ->> 'items'});
$poll->wait_until_blocked;
sql($primary, 'DELETE FROM churn; INSERT INTO churn VALUES (2); VACUUM churn');
catch_up($standby, $primary);
is($poll->finish, '[]', 'a long poll that holds up replay returns, and is not cancelled');

my $report = session($standby);
$report->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM churn');
sql($primary, 'DELETE FROM churn; INSERT INTO churn VALUES (3); VACUUM churn; SELECT pg_current_xact_id()');
wait_for($standby, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot'});
is( $poll->query(
		"SELECT clock_timestamp() >= now() + '400 ms' FROM sync.pull('shop.items', '$cursor', wait => 60)"),
	't',
	'but not at once if replay is waiting for someone else');
$report->query('COMMIT');

done_testing();
