# Topics, subscriptions, consumers and their grants, through pg_dump and pg_upgrade.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use SyncExt::Test    qw(:all);
use SyncExt::Upgrade qw(upgrade);
use Test::More;

my $conf = "sync_ext.purge_interval = 50ms\nmax_worker_processes = 20";
my $node = start_node('old', conf => $conf, install => $ENV{OLD_INSTALLATION});
my $dump = $node->basedir . '/dump';

# The consumer is paused by its role's lack of LOGIN, so the dump has a message.
sql($node, <<'SQL');
CREATE ROLE author;
CREATE ROLE reader;
CREATE ROLE runner LOGIN;
GRANT EXECUTE ON FUNCTION mq.create, mq.create_topic TO author, reader;
CREATE TABLE zeal (id int PRIMARY KEY, total int);
INSERT INTO zeal VALUES (1, 0);
GRANT SELECT, UPDATE ON zeal TO runner;
CREATE FUNCTION add(m mq.message) RETURNS void LANGUAGE sql AS
    'UPDATE zeal SET total = total + m.message::int';
SET ROLE author;
SELECT mq.create_topic('t'), mq.grant_topic('t', 'reader', 'subscribe'), mq.grant_topic('t', 'runner', 'publish');
SET ROLE reader;
SELECT mq.create('q', max_receives => 1), mq.grant('q', 'runner', 'consume');
SELECT mq.subscribe('t', 'q', '{"it''s": [{"prefix": "é\\"}]}');
SET ROLE runner;
SELECT mq.attach('q', 'add', 7, '10 ms', 2, '3 s');
RESET ROLE;
ALTER ROLE runner NOLOGIN;
SQL

my $publish = q{SET ROLE runner;
	SELECT mq.publish('t', '1', '{"it''s": "é\\\\"}'), mq.publish('t', '100', '{"it''s": "no"}')};
my $describe = <<'SQL';
TABLE mq.subscriptions;
TABLE mq.topics;
SELECT queue_name, handler, role, batch_size, batch_window, max_concurrency, timeout FROM mq.consumers;
SQL
my $settings = sql($node, $describe);

sql($node, $publish);
$node->command_ok([ 'pg_dump', '--file', "$dump.sql", 'postgres' ], 'plain dump');
$node->command_ok([ 'pg_dump', '--file', "$dump.custom", '--format=custom', 'postgres' ], 'custom dump');
$node->command_ok([ 'pg_dump', '--file', "$dump.schema", '--schema-only', 'postgres' ], 'schema dump');
$node->command_ok([ 'pg_dump', '--file', "$dump.data", qw(--data-only --disable-triggers postgres) ], 'data dump');
sql($node, "ALTER ROLE runner LOGIN");
sql($node, "CREATE DATABASE $_") for qw(plain parallel schema);

sub pipeline_works
{
	my ($server, $db, $total) = @_;

	is(sql($server, $describe, db => $db), $settings, "$db: the settings are kept");
	sql($server, $publish, db => $db);
	wait_for($server, 'SELECT NOT EXISTS (TABLE mq.q_q)', db => $db);
	return is(sql($server, 'SELECT total, (SELECT count(*) FROM mq.q_q_dlq) FROM zeal', db => $db),
		"$total|0", "$db: each message is handled once");
}

# Stop where the consumer and its queue are complete, but the handler lacks its grant.
my ($half, $rest) = slurp_file("$dump.sql") =~ /\A(.*)(^GRANT [^\n]* public\.zeal .*)\z/ms;
my $restore = session($node, db => 'plain');

$restore->query($half =~ s/^\\restrict .*//mr);
is(sql($node, 'SELECT state, last_error FROM mq.consumers', db => 'plain'),
	'paused|the session that restored it has not ended', 'a half-restored consumer is paused');
sql($node, <<'SQL', db => 'plain');
CREATE FUNCTION nothing(mq.message) RETURNS void LANGUAGE sql AS '';
SELECT mq.create('probe'), mq.attach('probe', 'nothing'), mq.send('probe', '1');
SQL
wait_for($node, 'SELECT NOT EXISTS (TABLE mq.q_probe)', db => 'plain');
is(sql($node, q{SELECT read_ct, mq.drop('probe') FROM mq.q_q}, db => 'plain'),
	'0|t', 'while the workers serve others');
$restore->query($rest =~ s/^\\unrestrict .*//mr);
$restore->quit;
pipeline_works($node, 'plain', 2);

$node->command_ok([ 'pg_restore', '--jobs=3', '--dbname=parallel', "$dump.custom" ], 'parallel restore');
pipeline_works($node, 'parallel', 2);

$node->command_ok([ qw(psql -Xq --set=ON_ERROR_STOP=1 --dbname=schema --file), "$dump.schema" ],
	'schema restore');

# A data-only dump loads the queue before the table that its handler writes to.
($half, $rest) = slurp_file("$dump.data") =~ /\A(.*)(^ALTER TABLE public\.zeal DISABLE .*)\z/ms;
$restore = session($node, db => 'schema');
$restore->query($half =~ s/^\\restrict .*//mr);
is(sql($node, 'SELECT state, (SELECT read_ct FROM mq.q_q) FROM mq.consumers', db => 'schema'),
	'paused|0', 'a consumer is paused while data is loaded');
$restore->query($rest =~ s/^\\unrestrict .*//mr);
$restore->quit;
pipeline_works($node, 'schema', 2);
is( sql($node, q{DROP OWNED BY reader;
		SELECT string_agg(relname, ' ') FROM pg_class WHERE relnamespace = 'mq'::regnamespace AND relkind = 'r'}, db => 'schema'),
	'topic_t', 'a restored consumer still goes with its queue');
sql($node, "DROP DATABASE $_") for qw(plain parallel schema);

my $new = start_node('new', conf => $conf, bare => 1);

ok(upgrade($node, $new), 'pg_upgrade succeeds');
pipeline_works($new, 'postgres', 2);
is( sql($new, q{SELECT mq.drop('q'), mq.drop_topic('t') \g /dev/null
		SELECT count(*) FROM pg_class WHERE relnamespace = 'mq'::regnamespace AND relkind = 'r'}),
	0, 'and dropping leaves nothing behind');

done_testing();
