# Writers, sync clients, senders, consumers and the worker all run, while the server
# is killed at random and fails over once to a synchronous standby.  The last
# quarter runs undisturbed, to show whether disk and memory level off.
#
# SOAK_SECONDS is how long ("make soak": 600), and SEED chooses the kills.

use strict;
use warnings;

use IPC::Run                ();
use List::Util              qw(max sum);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use SyncExt::Client;
use SyncExt::Shop qw(clients_converge);
use SyncExt::Test qw(:all);
use Test::More;
use Time::HiRes qw(time);

my $SECONDS = $ENV{SOAK_SECONDS} // 6;
my $SEED = $ENV{SEED} // 1;
my $IS_LONG = $SECONDS >= 300;
my $LONGEST_SPELL = $IS_LONG ? 20 : 1;
my $RATE = 1500;
my @QUEUES = qw(plain ordered);

# A consumer commits its read, and one time in a hundred never comes back.
my @SCRIPTS = (
	[ send => 4, <<~'PGBENCH' ],
		\set n :n + 1
		SELECT count(*) FROM mq.publish('events', ':n', group_id => ':spell/:client_id');
		PGBENCH
	[ write => 8, <<~'PGBENCH' ],
		\set key random(1, 500)
		\set dice random(0, 99)
		SELECT write(:key, :dice);
		PGBENCH
	map { [ $_ => 1, <<~"PGBENCH" ] } @QUEUES);
		SELECT coalesce(array_agg(receipt), '{}') AS receipts FROM mq.read('$_', qty => 50) \\gset
		\\if random(1, 100) > 1
		SELECT finish('$_', ':receipts');
		\\endif
		PGBENCH

srand $SEED;

my $dir = PostgreSQL::Test::Utils::tempdir();
my $primary = start_node('first', streaming => 1, conf => <<~'CONF');
	sync_ext.purge_interval = 1s
	max_worker_processes = 16
	autovacuum_naptime = 2s
	hot_standby_feedback = on
	wal_receiver_status_interval = 1s
	wal_keep_size = 512MB
	wal_retrieve_retry_interval = 50ms
	log_checkpoints = off
	CONF

sql($primary, slurp_file('test/include/soak.sql'));
append_to_file("$dir/$_->[0]", $_->[2]) for @SCRIPTS;

my @clients = map {
	(
		SyncExt::Client->new(table => $_, by => 'pull', page => 50),
		SyncExt::Client->new(table => $_, by => 'query', page => 50))
} qw(todos notes);
my (%count, @samples, @relations, @nodes, $standby);

sub add_standby
{
	my ($name) = @_;

	$standby = start_standby($name, $primary);
	push @nodes, $standby;
	return set_parameter($primary, 'synchronous_standby_names', q{*});
}

sub start_load
{
	my ($spell) = @_;

	return IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=4', "--rate=$RATE", "--time=@{[ 10 * $SECONDS ]}",
			'--define=n=0', "--define=spell=$spell", '--log', "--log-prefix=$dir/log",
			(map { "--file=$dir/$_->[0]\@$_->[1]" } @SCRIPTS), $primary->connstr('postgres')
		],
		'>&', "$dir/output");
}

# pgbench logs a transaction once it is told of the commit.
sub book_load
{
	my ($spell) = @_;
	my @told = (0) x 4;

	for my $log (glob "$dir/log.*")
	{
		for my $line (split /\n/, slurp_file($log))
		{
			my ($client, undef, undef, $script) = split q{ }, $line;

			$count{ $SCRIPTS[$script][0] }++;
			$told[$client]++ if $script == 0;
		}
		unlink $log;
	}
	return sql($primary, join q{}, map { <<~"SQL" } 0 .. $#told);
		INSERT INTO accounts SELECT queue_name, '$spell/$_', $told[$_] FROM mq.subscriptions;
		SQL
}

sub private_kb
{
	my ($pid) = @_;
	my $status = eval { slurp_file("/proc/$pid/status") } // q{};

	return $status =~ /^RssAnon:\s*(\d+)/m ? $1 : 0;
}

sub take_sample
{
	my ($session) = @_;
	my %size = split /[|\n]/, $session->query(<<~'SQL');
		SELECT relname, pg_table_size(oid) / 1024 FROM pg_class
		WHERE relkind IN ('r', 'i') AND relnamespace::regnamespace::text IN ('public', 'mq', 'sync_ext')
		SQL
	my @pids = split /\n/, $session->query(<<~'SQL');
		SELECT pid FROM pg_stat_activity
		WHERE application_name = 'pgbench' OR backend_type ~ '^sync_ext' OR pid = pg_backend_pid()
		SQL

	@relations = sort keys %size;
	return push @samples,
	  {
		%size,
		at => time,
		disk => sum(map { $size{$_} } grep { !/^(?:done|accounts)/ } @relations),
		memory => max(map { private_kb($_) } @pids)
	  };
}

# Each page goes to either server.
sub serve_clients
{
	my ($seconds) = @_;
	my @sessions = map { session($_) } $primary, $standby;
	my $end = time + $seconds;

	while (time < $end)
	{
		my $client = $clients[ rand @clients ];
		my $answer = $client->step($sessions[ rand 2 ]);

		$count{pages}++;
		$count{"$client->{by} resets"}++ if $answer->{reset};
		take_sample($sessions[0]) if !@samples || time - $samples[-1]{at} > 1;
	}
	return;
}

# Any process's death makes the postmaster kill the rest, and exit.
sub kill_primary
{
	my @pids = split /\n/, sql($primary, <<~'SQL');
		SELECT pid FROM pg_stat_activity
		WHERE application_name = 'pgbench'
		   OR backend_type IN ('walwriter', 'checkpointer', 'sync_ext launcher', 'sync_ext consumer') ORDER BY 1
		SQL

	kill 'KILL', $pids[ rand @pids ] or kill 'KILL', $pids[0];
	wait_until('the server to die', sub { !-e $primary->data_dir . '/postmaster.pid' });
	$count{kills}++;
	return $primary->stop('immediate', fail_ok => 1);
}

sub fail_over
{
	$primary = $standby;
	$primary->promote;
	return add_standby('third');
}

sub run_spell
{
	my ($seconds, $recover) = @_;
	my $spell = ++$count{spells};
	my $load = start_load($spell);

	serve_clients($seconds);
	kill_primary();
	$load->finish;
	$recover->();
	book_load($spell);

	is(sql($primary, 'SELECT audit()'), q{}, "spell $spell: no message is lost, repeated or out of order");

	# Copies, so that the clients themselves go on from the middle of a sync.
	my @copies = map { $_->copy } @clients;
	$_->sync($primary) for @copies;
	return clients_converge($primary, \@copies, "spell $spell: no client has diverged");
}

sub restart
{
	return $primary->start;
}

push @nodes, $primary;
add_standby('second');

my $began = time;
run_spell(0.3 + rand $LONGEST_SPELL, \&restart) while time - $began < $SECONDS * 0.4;
run_spell(0.3 + rand $LONGEST_SPELL, \&fail_over);
run_spell(0.3 + rand $LONGEST_SPELL, \&restart) while time - $began < $SECONDS * 0.75;

my $calm = @samples;
run_spell($SECONDS / 4, \&restart);

my $drain = join q{}, map { "SELECT finish('$_', array_agg(receipt)) FROM mq.read('$_', qty => 10000) HAVING count(*) > 0;" } @QUEUES;
wait_until('the queues to drain', sub { sql($primary, "$drain SELECT count(*) FROM waiting") =~ /^0$/m });
is(sql($primary, 'SELECT audit()'), q{}, 'in the end, every message was handled once');
cmp_ok($count{send} // 0, '>', 0, 'and there were some');
is(sql($primary, 'TABLE sync_ext.health'), q{}, 'all is well');
is(join("\n", map { server_log($_) =~ /^.*\b(?:ERROR|PANIC):.*$/mg } @nodes), q{}, 'no call failed');

# The highest value in each of so many equal parts of the samples.
sub peaks
{
	my ($what, $parts, @series) = @_;
	my @peaks;

	for my $i (0 .. $#series)
	{
		my $part = int($i * $parts / @series);

		$peaks[$part] = max($peaks[$part] // 0, $series[$i]{$what});
	}
	return @peaks;
}

# A burst of load, or a late vacuum, raises a size once or twice.  A leak does so all the time.
sub keeps_growing
{
	my ($relation) = @_;
	my @peaks = peaks($relation, 8, @samples[ $calm .. $#samples ]);

	return !grep { $peaks[$_] <= $peaks[ $_ - 1 ] } 1 .. $#peaks;
}

if ($IS_LONG)
{
	my @disk = peaks('disk', 10, @samples);
	my @calm_disk = peaks('disk', 5, @samples[ $calm .. $#samples ]);
	my @memory = peaks('memory', 5, @samples[ $calm .. $#samples ]);

	diag sprintf 'seed %d, %d s: %s', $SEED, time - $began, join ', ', map { "$count{$_} $_" } sort keys %count;
	diag "tables and indexes, kB, in each tenth of the run: @disk";
	diag "and in each fifth of the last spell: @calm_disk";
	diag "largest private memory of a process, kB, in each fifth of the last spell: @memory";

	# A crash makes each B-tree forget its free pages, and so grow until it is next vacuumed.
	# Vacuum's timing moves the total too, which the margin allows for.
	cmp_ok($calm_disk[-1], '<=', 1.25 * max(@calm_disk[ 0, 1 ]), 'disk use levels off');
	is(join(q{ }, grep { keeps_growing($_) } @relations), 'done', q{nothing keeps growing but the application's own log});
	cmp_ok($memory[-1], '<=', 1.1 * $memory[1], 'memory levels off');
}

done_testing();
