# The pgmq bindings across sessions: notifications, long polls, dump and restore.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(append_to_file command_fails_like command_ok slurp_file);
use SyncExt::Test           qw(:all);
use Test::More;

my $node = start_node('main', bare => 1);
my $SEND = q{SELECT pgmq.send('jobs', '1');};

sql($node, <<~'SQL');
	CREATE EXTENSION pgmq CASCADE;
	SELECT pgmq.create('Jobs'), pgmq.create_fifo_index('jobs'), pgmq.bind_topic('a.*', 'jobs');
	SQL

# A session hears of its own commits before its next statement.
sub heard_after
{
	my ($session, $script) = @_;

	$session->query($script);
	return scalar grep { $_ eq 'pgmq.q_jobs.INSERT' } $session->notifications;
}

sub listening_session
{
	my (%option) = @_;
	my $session = session($node, %option);

	$session->query('LISTEN "pgmq.q_jobs.INSERT"');
	return $session;
}

my $sender = listening_session();
is(heard_after($sender, $SEND), 0, 'a queue is silent at first');

sql($node, q{SELECT pgmq.enable_notify_insert('jobs', 0)});
is(heard_after($sender, $SEND x 3), 3, 'with no throttle, each transaction notifies');
is(heard_after($sender, q{INSERT INTO pgmq.q_jobs (vt) VALUES (now())}), 1, 'plain SQL too');
is(heard_after($sender, q{SELECT pgmq.pop('jobs', 100)}), 0, 'a read does not');
is(heard_after($sender, "BEGIN; SAVEPOINT s; $SEND ROLLBACK TO s; COMMIT"),
	0, 'nor does a send that was undone');

sql($node, q{SELECT pgmq.update_notify_insert('jobs', 3600000)});
is(heard_after($sender, "BEGIN; $SEND ROLLBACK;" . $SEND x 3),
	1, 'a throttle lets the first send that commits through');
is(sql($node, q{SELECT last_notified_at > now() - interval '1 hour' FROM pgmq.notify_insert_throttle}),
	't', 'and records when');

sql($node, "BEGIN; $SEND PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
ok(wait_until('the notification', sub { heard_after($sender, 'SELECT') }), 'a prepared send notifies');

sql($node, q{SELECT pgmq.disable_notify_insert('jobs'), pgmq.purge_queue('jobs')});
is(heard_after($sender, $SEND), 0, 'notifications can be disabled');

# A trigger on the one row that matches, the last, sees what the read has kept.
sql($node, <<~'SQL');
	SELECT pgmq.create('deep');
	INSERT INTO pgmq.q_deep (vt, message)
	SELECT now() - interval '1 hour', jsonb_build_object('n', n, 'pad', repeat('x', 1500))
	FROM generate_series(1, 10000) AS n;
	CREATE FUNCTION weigh() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
	    PERFORM set_config('test.bytes', max(total_bytes)::text, false) FROM pg_backend_memory_contexts;
	    RETURN NEW;
	END $$;
	CREATE TRIGGER weigh BEFORE UPDATE ON pgmq.q_deep FOR EACH ROW EXECUTE FUNCTION weigh();
	SQL
is(sql($node, <<~'SQL'), "10000\nt", 'a conditional read keeps none of the due messages that it passes');
	SELECT msg_id FROM pgmq.read('deep', 1, 1, '{"n": 10000}');
	SELECT current_setting('test.bytes')::bigint < 5e6;
	SQL
sql($node, q{SELECT pgmq.drop_queue('deep')});

# A reader that slept for its poll_interval_ms would not be back for an hour.
my $head = sql($node, q{SELECT msg_id FROM pgmq.read_grouped('jobs', 3600, 1)});
my $next = sql($node, $SEND);
my $reader = session($node);
$reader->start(q{SELECT msg_id FROM pgmq.read_grouped_with_poll('jobs', 3600, 1, 3600, 3600000)});
$reader->wait_until_blocked;
sql($node, "SELECT pgmq.delete('jobs', $head)");
is($reader->finish, $next, 'a long poll returns when a group is freed');

sql($node, <<~'SQL');
	CREATE ROLE regress_sender;
	SELECT mq.grant('jobs', 'regress_sender', 'send'), pgmq.enable_notify_insert('jobs', 0);
	SELECT pgmq.archive('jobs', pgmq.send('jobs', '"archived"'));
	SELECT pgmq.send('jobs', '"waiting"', '{"x-pgmq-group": "g"}'::jsonb);
	SQL

my $STATE = <<~'SQL';
	TABLE pgmq.meta; TABLE pgmq.topic_bindings; TABLE pgmq.a_jobs;
	SELECT * FROM pgmq.q_jobs ORDER BY msg_id;
	SELECT queue_name, throttle_interval_ms FROM pgmq.list_notify_insert_throttles();
	SELECT indexdef FROM pg_indexes WHERE schemaname = 'pgmq' ORDER BY 1;
	SQL
my $dump = $node->basedir . '/dump';

command_ok([ 'pg_dump', '--format=custom', "--file=$dump", $node->connstr('postgres') ], 'dump');
sql($node, 'CREATE DATABASE copy');
for my $options (['--jobs=2'], [ '--clean', '--single-transaction' ])
{
	command_ok([ 'pg_restore', @{$options}, '--dbname=' . $node->connstr('copy'), $dump ],
		"restore with @{$options}");
	is(sql($node, $STATE, db => 'copy'), sql($node, $STATE), 'everything is back');
}

my $restored = listening_session(db => 'copy');
is(heard_after($restored, q{SET ROLE regress_sender; SELECT pgmq.send_topic('a.b', '"new"')}),
	1, 'grants, bindings and notifications work in the copy');
is( sql($node, q{SELECT msg_id, message FROM pgmq.read_grouped('jobs', 60, 10)}, db => 'copy'),
	($next + 2) . '|"waiting"',
	'so do groups, and a held message still holds its own');

# Readers of all three kinds at once.  Each logs its messages before it frees their groups.
sql($node, <<~'SQL');
	SELECT pgmq.create('busy'), pgmq.create_fifo_index('busy');
	SELECT count(*) FROM generate_series(0, 1199) AS i,
	    pgmq.send('busy', '0', jsonb_build_object('x-pgmq-group', i / 60));
	CREATE TABLE log (turn serial, msg_id bigint UNIQUE, name text);
	CREATE PROCEDURE work(way text) LANGUAGE plpgsql AS $$
	DECLARE
	    batch pgmq.message_record[];
	BEGIN
	    WHILE EXISTS (TABLE pgmq.q_busy) LOOP
	        EXECUTE format('SELECT array_agg(m) FROM pgmq.%I(''busy'', 3600, 3) AS m', way) INTO batch;
	        COMMIT;
	        INSERT INTO log (msg_id, name) SELECT msg_id, headers ->> 'x-pgmq-group' FROM unnest(batch);
	        PERFORM pgmq.delete('busy', ARRAY(SELECT msg_id FROM unnest(batch)));
	        COMMIT;
	    END LOOP;
	END $$;
	SQL
my %workers = map { $_ => session($node) } qw(read_grouped read_grouped_rr read_grouped_head);
$workers{$_}->start("CALL work('$_')") for keys %workers;
$_->finish for values %workers;
is( sql($node, <<~'SQL'), '1200|0', 'concurrent readers get each message once, and each group in order');
	SELECT count(*), count(*) FILTER (WHERE before > msg_id)
	FROM (SELECT msg_id, lag(msg_id) OVER (PARTITION BY name ORDER BY turn) AS before FROM log) AS l
	SQL

my $other = PostgreSQL::Test::Utils::tempdir;
append_to_file("$other/pgmq.control", "default_version = '1.11.0'\n");
command_fails_like(
	[ qw(make --jobs=1 install-pgmq), "pgmq_dir=$other", "DESTDIR=$other" ],
	qr/belongs to the real pgmq/,
	"the bindings are not installed over the real pgmq's files");
is(slurp_file("$other/pgmq.control"), "default_version = '1.11.0'\n", 'which stay as they were');

done_testing();
