# The server's clock steps back and forth, and nothing is missed or stranded.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(append_to_file);
use SyncExt::Shop           qw(:all);
use SyncExt::Test           qw(:all);
use SyncExt::Worker         qw(:all);
use Test::More;

my ($library) = glob '/usr/lib/*/faketime/libfaketime.so.1';
plan skip_all => 'libfaketime is not installed' if !$library;

my $node = start_node('main', conf => 'sync_ext.purge_interval = 0');
my $file = $node->basedir . '/clock';

sub set_clock
{
	my ($seconds) = @_;

	append_to_file("$file.new", sprintf "%+d\n", $seconds);
	return rename "$file.new", $file;
}

sub restart
{
	local @ENV{qw(LD_PRELOAD FAKETIME_TIMESTAMP_FILE FAKETIME_NO_CACHE DONT_FAKE_MONOTONIC)} =
	  ($library, $file, 1, 1);

	$node->stop;
	return $node->start;
}

set_clock(600);
restart();
plan skip_all => 'libfaketime has no effect on this server'
  if sql($node, 'SELECT extract(epoch FROM now())::bigint') < time + 300;

set_clock(0);
create_shop($node);
sql($node, q{SELECT mq.create('plain'), mq.create('ordered', fifo => true)});

my $clients = shop_clients($node);
my $sleepers = shop_clients($node);
my $round = 2;

for my $seconds (-600, 600, -5, -900, 0)
{
	my $last_sync = $clients->[-1]{last_sync};

	set_clock($seconds);
	restart() if $seconds == -900;
	trade($node, $round++);
	clients_converge($node, $clients, "at $seconds s, clients get their deltas",
		pull => '3 changes', query => '3 changes');
	cmp_ok($clients->[-1]{last_sync}, '>', $last_sync, 'startedAt rises');
	is( sql($node, <<~"SQL"), "1\n$seconds\n$seconds", 'a new message is delivered');
		SELECT count(*) FROM mq.send('plain', '$seconds') AS a, mq.send('ordered', '$seconds') AS b;
		SELECT message FROM mq.pop('plain') UNION ALL SELECT message FROM mq.pop('ordered');
		SQL
}

clients_converge($node, $sleepers, 'clients that slept through it all get one delta',
	pull => '11 changes', query => '11 changes');
is(sql($node, q{SELECT string_agg(version::text, ' ') FROM sync.delta('shop.items', for_key => '{"id": 10}')}),
	'2 3 4 5 6 7', 'history is in version order');

sql($node, q{SELECT mq.send('ordered', '1')});
set_clock(-600);
sql($node, q{SELECT mq.send('ordered', '2')});
my $early = sql($node, q{SELECT string_agg(message::text, ' ') FROM mq.pop('ordered', 2)});
set_clock(0);
my $late = sql($node, q{SELECT string_agg(message::text, ' ') FROM mq.pop('ordered', 2)});
is(join(q{ }, grep { length } $early, $late), '1 2', 'a group keeps its order across a step back');

sub problems
{
	return sql($node, q{SELECT object, problem FROM sync_ext.health WHERE object NOT LIKE 'queue %'});
}

sql($node, <<~'SQL');
	CREATE TABLE brief (id int PRIMARY KEY);
	SELECT sync.enable('brief', delta_ttl => '1 s');
	INSERT INTO brief VALUES (1);
	CREATE FUNCTION nothing(mq.message) RETURNS void LANGUAGE sql AS '';
	SELECT mq.create('attached'), mq.attach('attached', 'nothing');
	SQL
is(problems(), q{}, 'all is well');
set_clock(600);
is(problems(), 'brief|purging is behind', 'ten minutes with no purge show in the health view');

# Older postmasters start workers from a signal handler, where libfaketime tells the true time.
if (sql($node, 'SHOW server_version_num') < 160_000)
{
	done_testing();
	exit;
}

set_parameter($node, 'sync_ext.purge_interval', '50ms');
wait_until('a purge', sub { problems() eq q{} });

sql($node, q{SELECT mq.send('attached', '1')});
wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_attached)');
sql($node, q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'sync_ext consumer'});
set_clock(0);
ok(wait_for_sweep($node, make_litter($node)), 'a step back does not put off the rounds');
sql($node, q{SELECT mq.send('attached', '2')});
ok(wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_attached)'), 'nor a consumer');

my $launcher = wait_for_worker($node, 'launcher');
wait_for($node, "SELECT wait_event = 'Extension' FROM pg_stat_activity WHERE pid = $launcher");
kill 'STOP', $launcher;
wait_until('the last round', sub { !worker_pids($node, 'chores') });
set_clock(600);
is(problems(), 'worker|the background worker is overdue in this database', 'a stuck launcher shows');
kill 'CONT', $launcher;

done_testing();
