# Publishing keeps memory flat and takes no xid a message, and a filter heeds a cancel.

use strict;
use warnings;

use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('limits', conf => 'sync_ext.purge_interval = 0');
my $session = session($node);

$session->query(<<~'SQL');
	CREATE TABLE things (id int PRIMARY KEY);
	SELECT mq.create_topic('t'), sync.enable('things', topic => 't');
	SELECT mq.create(queue, fifo => queue = 'fifo', unlogged => true),
	       mq.subscribe('t', queue, '{"op": ["insert"], "table": [{"prefix": "th"}]}')
	FROM unnest('{plain,fifo,locked}'::text[]) AS queue;

	-- Leaves out the queue of row triggers, which is PostgreSQL's own.
	CREATE FUNCTION weight() RETURNS numeric LANGUAGE sql AS $$
	    SELECT sum(total_bytes) FROM pg_backend_memory_contexts WHERE name <> 'AfterTriggerEvents' $$;
	CREATE TABLE weights (n serial, bytes numeric DEFAULT weight());
	CREATE FUNCTION weigh() RETURNS trigger LANGUAGE plpgsql AS
	    'BEGIN INSERT INTO weights DEFAULT VALUES; RETURN NULL; END';
	CREATE TRIGGER weigh AFTER INSERT ON things FOR EACH ROW WHEN (NEW.id % 10000 = 0) EXECUTE FUNCTION weigh();
	SQL

sub is_flat
{
	my ($name) = @_;

	cmp_ok($session->query('SELECT max(bytes) - min(bytes) FROM weights WHERE n > 1'), '<', 100_000, $name);
	return $session->query('TRUNCATE weights RESTART IDENTITY');
}

$session->query(<<~'SQL');
	DO $$ BEGIN FOR i IN 1..50000 LOOP
	    PERFORM mq.publish('t', to_jsonb(i), '{"op": "insert", "table": "things"}');
	    IF i % 10000 = 0 THEN INSERT INTO weights DEFAULT VALUES; END IF;
	END LOOP; END $$
	SQL
is($session->query('SELECT count(*) FROM mq.q_fifo'), 50_000, 'many publishes in one transaction');
is_flat('leave memory flat');

my $holder = session($node);
$holder->query('BEGIN; LOCK mq.q_locked');
$session->query('INSERT INTO things SELECT generate_series(1, 50000)');
is_flat('and so do many changes, whether a queue takes them or not');
is($session->query(q{SELECT count(DISTINCT xmin::text) FROM mq.q_plain WHERE message ? 'key'}),
	1, 'which need no subtransaction that writes');

like($session->error(<<~'SQL'), qr/57014/, 'a filter that would take minutes is cancelled');
	SET statement_timeout = '200ms';
	SELECT mq.filter_matches(
	    (SELECT jsonb_build_object('k', jsonb_agg(jsonb_build_object('suffix', i::text))) FROM generate_series(1, 5000) AS i),
	    jsonb_build_object('k', array_fill('x'::text, '{100000}')))
	SQL

done_testing();
