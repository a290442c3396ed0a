# When the worker starts, with and without preloading, and when it must not.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(system_or_bail);
use SyncExt::Test           qw(:all);
use SyncExt::Worker         qw(:all);
use Test::More;

my $FAST = "sync_ext.purge_interval = 50ms\n";

# Leaves litter behind, and restarts the server with rounds turned on.
sub restart_with_litter
{
	my ($node, $queue) = @_;

	set_parameter($node, 'sync_ext.purge_interval', '0');
	wait_until('the last round', sub { !worker_pids($node, 'chores') });
	my $litter = make_litter($node, queue => $queue);
	$node->append_conf('postgresql.conf', $FAST);
	$node->restart;
	return $litter;
}

{
	my $node = start_node('plain', preload => 0);

	ok(wait_for_worker($node, 'launcher'), 'CREATE EXTENSION starts the launcher');
	is(sql($node, "LOAD 'sync_ext'; SHOW sync_ext.purge_interval"), '10s', 'the default interval');

	my $litter = make_litter($node);
	set_parameter($node, 'sync_ext.purge_interval', '50ms');
	ok(wait_for_sweep($node, $litter), 'it sweeps with no restart');

	$litter = restart_with_litter($node, 'second');
	is(worker_pids($node), q{}, 'nothing runs after a restart');
	is(litter_left($node, $litter), 10, 'and nothing is swept');
	sql($node, "SELECT mq.send('items', '1')");
	ok(wait_for_sweep($node, $litter), 'until the first use');

	my $first = wait_for_worker($node, 'launcher');
	sql($node, "SELECT pg_terminate_backend($first, 60000)");
	isnt(wait_for_worker($node, 'launcher'), $first, 'a terminated launcher is replaced');
	ok(wait_for_sweep($node, make_litter($node, queue => 'third')), 'and works');

	# So long an ACL is stored out of line, where pg_database has a place for that.
	sql($node, <<~'SQL');
		SELECT format('CREATE ROLE r%s; GRANT CONNECT ON DATABASE postgres TO r%1$s', n)
		FROM generate_series(1, 700) AS n \gexec
		SQL
	ok(wait_for_sweep($node, make_litter($node, queue => 'granted')), 'whatever the grants on a database');

	# The postmaster remembers the launcher, but shared memory does not.
	$node->append_conf('postgresql.conf', 'restart_after_crash = on');
	$node->reload;
	kill 'KILL', wait_for_worker($node, 'launcher');
	wait_until('recovery', sub { server_log($node) =~ /reinitializing.*ready to accept/s });
	ok(wait_for_sweep($node, make_litter($node, queue => 'fourth')), 'it works after a crash');
	ok(wait_until('one launcher', sub { worker_pids($node, 'launcher') =~ /^\d+$/ }),
		'with a single launcher');
	$node->stop;
}

{
	my $node = start_node('preloaded', preload => 1);
	my $litter = restart_with_litter($node, 'items');

	ok(wait_for_sweep($node, $litter), 'preloaded, it starts at boot');
	is(sql($node, 'TABLE sync_ext.health'), q{}, 'and all is well');
	$node->stop;

	$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
	$node->start;
	ok(wait_for($node, 'SELECT problem FROM sync_ext.health', is => 'the background worker is not running'),
		'with no room for it at boot, the health view says so');
	$node->stop;
	$node->append_conf('postgresql.conf', 'max_worker_processes = 8');

	# This is how pg_upgrade runs a server.
	my @pg_ctl = ('pg_ctl', '--pgdata', $node->data_dir, '--log', $node->logfile);
	$node->append_conf('postgresql.conf', 'log_min_messages = debug1');
	truncate $node->logfile, 0;
	system_or_bail(@pg_ctl, '--options=-b', 'start');
	sql($node, 'TABLE sync_ext.health');
	system_or_bail(@pg_ctl, 'stop');
	is(log_count($node, qr/background worker.*"sync_ext/), 0, 'nothing starts in an upgrade');
}

done_testing();
