# Through PgBouncer in transaction mode, each call meets another backend.

use strict;
use warnings;

use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file);
use SyncExt::Shop           qw(:all);
use SyncExt::Test           qw(:all);
use Test::More;

my ($program) = grep { -x } map { "$_/pgbouncer" } split(/:/, $ENV{PATH}), '/usr/sbin';
plan skip_all => 'PgBouncer is not installed' if !$program;

my $node = start_node('main');
create_shop($node);

# This node is never started: it is the pool's address.
my $pool = PostgreSQL::Test::Cluster->new('pool');
my ($dir, $host, $user) = ($pool->basedir, $node->host, sql($node, 'SELECT current_user'));

append_to_file("$dir/users", qq{"$user" ""\n});
append_to_file("$dir/pgbouncer.ini", <<~"INI");
	[databases]
	postgres = host=$host port=@{[ $node->port ]}
	[pgbouncer]
	unix_socket_dir = $host
	listen_port = @{[ $pool->port ]}
	auth_type = trust
	auth_file = $dir/users
	pool_mode = transaction
	default_pool_size = 3
	server_round_robin = 1
	INI

my $pgbouncer = IPC::Run::start([ $program, '--quiet', "$dir/pgbouncer.ini" ]);

END
{
	local $? = 0;
	$pgbouncer->kill_kill if $pgbouncer;
}

# Input for a psql that cannot connect yet would meet a broken pipe.
wait_until('PgBouncer', sub { $pool->psql('postgres', q{}, extra_params => ['--command=SELECT']) == 0 });

# Three transactions at once fill the pool.
my ($one, $two, $three) = map { session($pool) } 1 .. 3;
$_->query('BEGIN') for $one, $two, $three;
$_->query('COMMIT') for $one, $two, $three;
isnt($one->query('SELECT pg_backend_pid()'), $one->query('SELECT pg_backend_pid()'), 'backends take turns');

my $clients = shop_clients($pool);
trade($pool, 2);
clients_converge($pool, $clients, 'clients page through the pool', pull => '3 changes', query => '3 changes');

$one->query(q{BEGIN; SET LOCAL sync_ext.actor = 'ada'; UPDATE shop.items SET n = 1 WHERE id = 9; COMMIT});
$two->query('UPDATE shop.items SET n = 2 WHERE id = 9') for 1 .. 3;
is($two->query(q{SELECT count(actor), count(*) FROM sync.delta('shop.items', for_key => '{"id": 9}')}),
	'1|4', "an actor does not pass to the backend's next client");

my $receipt = $one->query(q{SELECT receipt FROM mq.read('mail')});
is($two->error("SELECT mq.extend('mail', '$receipt', 60); SELECT mq.ack('mail', '$receipt')"),
	q{}, 'a receipt is good on any backend');

$one->start(q{SELECT message FROM mq.read('mail', wait => 30)});
wait_for($node, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event_type = 'Extension' AND query ~ 'wait => 30'});
$two->query(q{SELECT mq.send('mail', '"wake"')});
is($one->finish, '"wake"', 'a long poll is woken');

is(sql($node, <<~'SQL'), 0, 'no lock stays with a pooled backend');
	SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE state = 'idle';
	SQL

done_testing();
