# Whatever a subscriber does to its queue, a versioned table's write neither fails
# nor waits, and the queue gets every change, once and in order, when it can.

use strict;
use warnings;

use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('backlog', conf => 'sync_ext.purge_interval = 50ms');

sql($node, <<~'SQL');
	CREATE ROLE reader;
	CREATE ROLE stranger;
	CREATE ROLE watcher IN ROLE pg_monitor;
	CREATE SCHEMA own AUTHORIZATION reader;
	GRANT EXECUTE ON FUNCTION mq.create TO reader;
	CREATE TABLE things (id int PRIMARY KEY, n int, pad text);
	INSERT INTO things SELECT id, 0 FROM generate_series(1, 8) AS id;
	SELECT mq.create_topic('t'), mq.grant_topic('t', 'reader', 'subscribe');
	SELECT sync.enable('things', topic => 't');
	SET ROLE reader;
	CREATE TABLE own.log (who name);
	CREATE FUNCTION own.refuse() RETURNS trigger LANGUAGE plpgsql AS
	    $$BEGIN RAISE 'no thanks' USING ERRCODE = TG_ARGV[0]; END$$;
	CREATE FUNCTION own.log() RETURNS trigger LANGUAGE plpgsql AS
	    $$BEGIN INSERT INTO own.log VALUES (current_user); RETURN NEW; END$$;
	SQL

my $reader = session($node);
my $writer = session($node);
$reader->query('SET ROLE reader');
$writer->query(q{SET lock_timeout = '1ms'});

my $PAD = q{(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) AS g)};

sub subscribe
{
	my ($queue, $settings) = @_;

	return $reader->query("SELECT mq.create('$queue', fifo => true $settings), mq.subscribe('t', '$queue')");
}

sub write_values
{
	my ($name, @values) = @_;

	return is($writer->error(join q{;}, map { "UPDATE things SET n = $_, pad = $PAD WHERE id = 1" } @values),
		q{}, $name);
}

sub values_in
{
	my ($queue) = @_;

	return sql($node, "SELECT string_agg(message #>> '{new,n}', ' ' ORDER BY msg_id) FROM mq.q_$queue");
}

sub wait_for_relay
{
	return wait_for($node, 'SELECT count(*) = 0 FROM sync_ext.backlog');
}

sub drop_queues
{
	return sql($node, <<~'SQL');
		SELECT mq.drop(queue_name) FROM mq.queues WHERE queue_name !~ '_dlq$';
		SELECT mq.drop(queue_name) FROM mq.queues;
		SQL
}

# Damage that lasts, and how to mend it.  Each case has a queue of its own, named for it.
my $TRIGGER = 'CREATE TRIGGER x BEFORE INSERT ON mq.q_%s FOR EACH ROW EXECUTE FUNCTION';
my %damage = (
	renamed_column =>
	  [ 'ALTER TABLE mq.q_%s RENAME headers TO h', 'ALTER TABLE mq.q_%s RENAME h TO headers' ],
	renamed_table => [ 'ALTER TABLE mq.q_%s SET SCHEMA own', 'RESET ROLE; ALTER TABLE own.q_%s SET SCHEMA mq; SET ROLE reader' ],
	no_turns => [ 'DROP TABLE mq.turns_%s', q{SELECT mq.configure('%s')} ],
	no_index => [ 'DROP INDEX mq.group_turns_%s', q{SELECT mq.configure('%s')} ],
	no_ids => [
		'ALTER TABLE mq.q_%s ALTER msg_id SET MAXVALUE 2; SELECT setval($$mq.q_%s_msg_id_seq$$, 2)',
		'ALTER TABLE mq.q_%s ALTER msg_id SET NO MAXVALUE'
	],
	false_cancel => [ "$TRIGGER own.refuse('57014')", 'DROP TRIGGER x ON mq.q_%s' ],
	both_refuse => [
		'ALTER TABLE mq.q_%s ADD CONSTRAINT x CHECK (false); ALTER TABLE mq.q_%s_dlq ADD CHECK (false)',
		'ALTER TABLE mq.q_%s DROP CONSTRAINT x'
	]);

for my $queue (sort keys %damage)
{
	subscribe($queue, q{});
	$reader->query($damage{$queue}[0] =~ s/%s/$queue/gr);
}
subscribe('sound', q{});
write_values('damaged queues fail no write', 1, 2);
is(values_in('sound'), '1 2', 'a sound queue has its changes at once');

my $STUCK = q{FROM sync_ext.health WHERE problem LIKE 'changes cannot be delivered%'};
wait_for($node, "SET ROLE reader; SELECT count(*) $STUCK", is => scalar keys %damage);
is( sql($node, "SET ROLE reader; SELECT problem $STUCK AND object = 'mq.q_false_cancel'"),
	'changes cannot be delivered to it: no thanks', 'the owner sees why');
is( sql($node, "SET ROLE watcher; SELECT DISTINCT problem $STUCK"),
	'changes cannot be delivered to it', 'a monitoring role sees only that they are stuck');
is(sql($node, 'SET ROLE stranger; SELECT * FROM sync_ext.list_backlogs()'), q{}, 'others see nothing');
like(sql_error($node, 'SET ROLE reader; TABLE sync_ext.backlog'), qr/42501/, 'the backlog is private');

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--file', $dump, '--format=custom', 'postgres' ], 'a backlog is dumped');
sql($node, 'CREATE DATABASE copy');
$node->command_ok([ 'pg_restore', '--dbname=copy', '--jobs=2', $dump ], 'and restored');
sql($node, 'DROP TRIGGER x ON mq.q_false_cancel', db => 'copy');
ok(wait_for($node, 'SELECT count(*) FROM mq.q_false_cancel', is => 2, db => 'copy'), 'and delivered there');
sql($node, 'DROP DATABASE copy');

$reader->query($damage{$_}[1] =~ s/%s/$_/gr) for keys %damage;
write_values('a write goes through while the relay catches up', 3);
wait_for_relay();
is(values_in($_), '1 2 3', "$_: nothing is lost, repeated or overtaken") for sort keys %damage;
is(sql($node, "SELECT count(*) $STUCK"), 0, 'and the health view is clear');
drop_queues();

# What a queue refuses is a dead letter.  Each refuses the second change at least.
my %refusal = (
	checked => q{ALTER TABLE mq.q_%s ADD CHECK (message #>> '{new,n}' <> '2')},
	triggered => "$TRIGGER own.refuse('P0001')",
	not_null => 'ALTER TABLE mq.q_%s ALTER error SET NOT NULL',
	plain => 'ALTER TABLE mq.q_%s ALTER message SET STORAGE PLAIN',
	unique_group => 'RESET ROLE; CREATE UNIQUE INDEX ON mq.q_%s (group_id); SET ROLE reader',
	wide_key => 'RESET ROLE; ALTER TABLE mq.q_%s DROP CONSTRAINT pk_q_%s, ADD PRIMARY KEY (msg_id) INCLUDE (message); SET ROLE reader',
	used_id => q{INSERT INTO mq.q_%s (msg_id) OVERRIDING SYSTEM VALUE VALUES (2), (3), (4)},
	policy => 'ALTER TABLE mq.q_%s ADD extra int, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');

for my $queue (sort keys %refusal)
{
	subscribe($queue, q{});
	$reader->query($refusal{$queue} =~ s/%s/$queue/gr);
}
write_values('queues that refuse a change fail no write', 1, 2);
wait_for_relay();
for my $queue (sort keys %refusal)
{
	like(join(q{ }, values_in($queue), '|', values_in("${queue}_dlq")),
		qr/\A(1 \| 2| \| 1 2)\z/, "$queue: what it refuses is a dead letter");
}
$reader->query('DROP TRIGGER x ON mq.q_triggered');
is($reader->query(q{SELECT DISTINCT headers ->> 'x-error' FROM mq.q_triggered_dlq; SELECT mq.redrive('triggered_dlq')}),
	"no thanks\n2", 'which has the reason, and can be redriven');
drop_queues();

subscribe('q', q{});
for my $hold (
	'LOCK mq.q_q',
	'LOCK mq.turns_q IN SHARE MODE',
	'ALTER TABLE mq.q_q ENABLE ROW LEVEL SECURITY',
	'REINDEX INDEX mq.pk_q_q',
	'ALTER SEQUENCE mq.q_q_msg_id_seq CACHE 1',
	q{SELECT mq.configure('q', max_receives => 3)},
	q{SELECT mq.unsubscribe('t', 'q')},
	q{SELECT mq.drop('q')})
{
	$reader->query("SELECT mq.purge('q'); BEGIN; $hold");

	# A new connection has nothing cached.
	is(sql_error($node, q{SET lock_timeout = '1ms'; UPDATE things SET n = 1 WHERE id = 1}),
		q{}, "no write waits for: $hold");
	$reader->query('ROLLBACK');
	$writer->query('UPDATE things SET n = 2 WHERE id = 1');
	wait_for_relay();
	is(values_in('q'), '1 2', 'and the changes arrive in order');
}

$reader->query("SELECT mq.purge('q'); " . sprintf "$TRIGGER own.log()", 'q');
$reader->query('BEGIN; LOCK own.log');
write_values(q{nor for a lock that a queue's trigger needs}, 1);
$reader->query('COMMIT');
wait_for_relay();
is(sql($node, 'TABLE own.log'), 'reader', q{the trigger runs as the queue's owner});
$reader->query(q{DROP TRIGGER x ON mq.q_q; SELECT mq.purge('q'); UPDATE own.log SET who = NULL});

my $IS_SECURED = q{SELECT relrowsecurity FROM pg_class WHERE oid = 'sync_ext.backlog'::regclass};
$reader->query('ALTER TABLE mq.q_q ENABLE ROW LEVEL SECURITY; SELECT pg_sleep(0.2)');
is(sql($node, $IS_SECURED), 't', 'the backlog is secured while a queue is');
$reader->query('ALTER TABLE mq.q_q DISABLE ROW LEVEL SECURITY');
ok(wait_for($node, $IS_SECURED, is => 'f'), 'and no longer, so that pg_read_all_data can dump it');

# Writers race with the relay, and with a subscriber that keeps taking its lock.
sql($node, 'UPDATE things SET n = 0, pad = NULL; SELECT mq.purge($$q$$)');
my @writers = map { session($node) } 1 .. 3;
$_->start(<<~'SQL') for @writers;
	DO $$ BEGIN FOR i IN 1..1500 LOOP
	    UPDATE things SET n = n + 1 WHERE id = i % 8 + 1;
	    COMMIT;
	END LOOP; END $$
	SQL
$reader->query('BEGIN; LOCK mq.q_q; SELECT pg_sleep(0.01); COMMIT; SELECT pg_sleep(0.05)')
  while grep { !$_->done } @writers;
$_->finish for @writers;
wait_for_relay();
is( sql($node, q{SELECT count(*), count(*) FILTER (WHERE n <> place)
		FROM (SELECT (message #> '{new,n}')::int, row_number() OVER (PARTITION BY group_id ORDER BY msg_id)
		      FROM mq.q_q) AS changes (n, place)}),
	'4500|0', q{under load, each row's changes arrive once and in order});

$reader->query('BEGIN; LOCK mq.q_q');
write_values('a change waits for a queue', 1);
$reader->query(q{SELECT mq.drop('q'); COMMIT});
ok(wait_for_relay(), 'and goes with it');

subscribe('q', q{});
$reader->query('BEGIN; LOCK mq.q_q');
write_values('a change waits through a crash', 7);
$node->stop('immediate');
$node->start;
sql($node, 'TABLE sync_ext.health');
wait_for_relay();
is(values_in('q'), 7, 'and is delivered after it');

sql($node, <<~'SQL');
	ALTER TABLE mq.q_q RENAME headers TO h;
	UPDATE things SET n = 8 WHERE id = 1;
	DROP EXTENSION sync_ext CASCADE;
	ALTER TABLE mq.q_q RENAME h TO headers;
	CREATE EXTENSION sync_ext;
	SELECT mq.create('q', fifo => true);
	SQL
wait_for_relay();
is(values_in('q'), '7 8', 'DROP EXTENSION takes no waiting change');

done_testing();
