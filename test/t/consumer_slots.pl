# Workers come and go with the work, and share what few slots there are.

use strict;
use warnings;

use SyncExt::Test   qw(:all);
use SyncExt::Worker qw(:all);
use Test::More;

# One for the launcher, one for the dispatcher, and one for everything else.
my $node = start_node('main', conf => <<~'CONF');
	max_logical_replication_workers = 0
	max_worker_processes = 3
	sync_ext.purge_interval = 200ms
	CONF

sql($node, <<'SQL');
CREATE FUNCTION nothing(mq.message) RETURNS void LANGUAGE sql AS '';
CREATE FUNCTION again(mq.message) RETURNS void LANGUAGE sql AS $$ SELECT mq.send('busy', '1'), pg_sleep(0.01) $$;
SELECT mq.create('busy'), mq.attach('busy', 'again', max_concurrency => 10), mq.send('busy', '1');
SELECT mq.create('quiet'), mq.attach('quiet', 'nothing');
SQL
wait_for($node, q{SELECT calls > 0 FROM mq.consumers WHERE queue_name = 'busy'});

sql($node, q{SELECT mq.send('quiet', '1')});
ok(wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_quiet)'), 'an endless backlog starves no other queue');
ok(wait_for_sweep($node, make_litter($node)), 'nor the chores');

sql($node, q{SELECT mq.drop('busy')});
ok(wait_until('the workers to leave', sub { !worker_pids($node, 'consumer') }), 'idle workers leave');

sql($node, q{BEGIN; SELECT mq.send('quiet', '1'); PREPARE TRANSACTION 'p'});
$node->restart;
sql($node, q{SELECT FROM mq.consumers; COMMIT PREPARED 'p'});
ok(wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_quiet)'),
	'a message that no commit announced is handled, after a restart too');

# The dispatchers of these alone could fill the slots.
my @databases = map {"db$_"} 1 .. 4;

sql($node, <<'SQL');
SELECT mq.configure('quiet', default_delay => '1 h'), mq.send('quiet', '1');
SQL
sql($node, "CREATE DATABASE $_ TEMPLATE postgres", db => 'template1') for @databases;
my @senders = map { session($node, db => $_) } @databases;
$_->query(q{BEGIN; SELECT mq.set_vt('quiet', msg_id, 0) FROM mq.q_quiet}) for @senders;
$_->query('COMMIT') for @senders;
ok(wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_quiet)', db => $_), "$_ gets its turn") for @databases;
$_->quit for @senders;

# A command that needs the database to itself costs a running handler's message nothing.
sql($node, <<'SQL');
CREATE FUNCTION slow_at_first(mq.message) RETURNS void LANGUAGE sql AS
    $$ SELECT pg_sleep(600) WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'copy') $$;
SELECT mq.create('slow', max_receives => 1, visibility_timeout => '1 h'), mq.send('slow', '1');
SELECT mq.attach('slow', 'slow_at_first', timeout => '10 min');
SQL
wait_for($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
sql($node, 'CREATE DATABASE copy TEMPLATE postgres', db => 'template1');
wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_slow)');
is(sql($node, 'SELECT count(*) FROM mq.q_slow_dlq'), 0, 'an evicted call is made again');

done_testing();
