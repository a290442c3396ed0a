# The dispatcher misses no consumer and no message, with no round of chores to remind it.

use strict;
use warnings;

use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('main', conf => "sync_ext.purge_interval = 0\nmax_worker_processes = 40");
my $session = session($node);

$session->query(<<~'SQL');
	CREATE FUNCTION nothing(mq.message) RETURNS void LANGUAGE sql AS '';
	CREATE FUNCTION slow(mq.message) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.5)';
	SQL

sub is_emptied
{
	my ($queue) = @_;

	return wait_until("$queue to be consumed", sub { $session->query("SELECT count(*) FROM mq.q_$queue") == 0 });
}

# A commit that has many tables to tidy away shows its rows well before its invalidations.
for my $n (1 .. 10)
{
	$session->query(<<~"SQL");
		BEGIN;
		SELECT format('CREATE VIEW v%s_$n AS SELECT', n) FROM generate_series(1, 300) AS n \\gexec
		SELECT mq.create('q$n', max_receives => 0), mq.attach('q$n', 'nothing'), mq.send('q$n', '1');
		COMMIT
		SQL
	ok(is_emptied("q$n"), "a new consumer is noticed ($n)");
}

# The first send has the dispatcher find both idle.
$session->query(<<~'SQL');
	SELECT mq.create(queue, max_receives => 0), mq.attach(queue, 'nothing')
	FROM unnest('{now,later}'::text[]) AS queue;
	SELECT mq.send('later', '1', delay => 0.7);
	SELECT pg_sleep(0.1);
	SELECT mq.send('now', '1');
	SQL
ok(is_emptied('now'),   'a queue that was idle is visited when it changes');
ok(is_emptied('later'), 'and when a delay runs out');

SKIP:
{
	skip 'transaction_timeout is new in PostgreSQL 17', 1 if sql($node, 'SHOW server_version_num') < 170_000;

	$session->query(<<~'SQL');
		ALTER DATABASE postgres SET transaction_timeout = '200ms';
		SELECT mq.create('slow'), mq.attach('slow', 'slow'), mq.send('slow', '1');
		SQL
	is_emptied('slow');
	is($session->query(q{SELECT failures FROM mq.consumers WHERE queue_name = 'slow'}),
		0, q{a handler has its own timeout, and not the database's});
}

done_testing();
