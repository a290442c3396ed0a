# The dispatcher misses no consumer and no message, with no round of chores to remind it.

use strict;
use warnings;

use SyncExt::Test   qw(:all);
use SyncExt::Worker qw(:all);
use Test::More;

my $node = start_node('main', conf => "sync_ext.purge_interval = 0");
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

# A commit shows its rows a moment before it sends its invalidations.  A dispatcher that
# is woken in between finds no new consumer, and sleeps for good.
$session->query(q{SELECT mq.create('q', max_receives => 0)});
for (1 .. 40)
{
	$session->query(q{SELECT pg_sleep(0.03); SELECT mq.attach('q', 'nothing'), mq.send('q', '1')});
	is_emptied('q');

	# A runner that stayed would take the next message, and its exit wakes the dispatcher.
	$session->query(q{SELECT mq.detach('q'), mq.delete('q', mq.send('q', '1'))});
	wait_until('the runner to leave', sub { !worker_pids($node, 'consumer') });
}
pass('each new consumer is noticed');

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
