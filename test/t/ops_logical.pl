# Logical replication of all tables, to a subscriber that serves its own clients.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(system_or_bail);
use SyncExt::Shop           qw(:all);
use SyncExt::Test           qw(:all);
use Test::More;

my $conf = "sync_ext.purge_interval = 100ms\nmax_worker_processes = 16\nwal_retrieve_retry_interval = 50ms";
my $publisher = start_node('publisher', streaming => 'logical', conf => $conf);
my $subscriber = start_node('subscriber', bare => 1, conf => $conf);
my $schema = $publisher->basedir . '/schema.sql';
my $rows = join q{;}, map { "TABLE $_ ORDER BY 1" }
  qw(shop.items shop.notes shop."Sales" mq.q_mail mq.a_mail mq.q_mail_dlq mq.q_orders mq.q_alerts);

# A row of our own is prompter than the subscriber's feedback.
sub catch_up_logically
{
	my $tick = sql($publisher, 'INSERT INTO ticks DEFAULT VALUES RETURNING tick');

	return wait_for($subscriber, 'SELECT max(tick) FROM ticks', is => $tick);
}

sub replicated
{
	my ($label) = @_;

	catch_up_logically();
	return is(sql($subscriber, $rows), sql($publisher, $rows), $label);
}

create_shop($publisher);
sql($publisher, <<~'SQL');
	CREATE TABLE ticks (tick serial PRIMARY KEY);
	CREATE TABLE handled (server text PRIMARY KEY);
	CREATE FUNCTION handle(message mq.message) RETURNS void LANGUAGE sql
	AS $$ INSERT INTO public.handled VALUES (current_setting('cluster_name')) $$;
	SELECT mq.create('work'), mq.attach('work', 'handle');
	SELECT mq.create('brief', retention => '1 ms');
	SQL
create_shop_roles($subscriber);
my $strangers = shop_clients($publisher);
system_or_bail('pg_dump', '--schema-only', '--file', $schema, $publisher->connstr('postgres'));
sql($subscriber, "\\i $schema");
my $clients = shop_clients($subscriber);

# The worker may have complained of a table that was half restored.
$subscriber->rotate_logfile;
$subscriber->restart;

# The first copy brings a run that began after the subscriber's, at an earlier LSN.
sql($subscriber, q{SELECT sync.pull('shop.items'); SELECT pg_switch_wal()}) for 1 .. 3;
$publisher->restart;
sql($publisher, q{SELECT sync.pull('shop.items')});

sql($publisher, 'CREATE PUBLICATION everything FOR ALL TABLES');
sql($subscriber, sprintf q{CREATE SUBSCRIPTION everything CONNECTION '%s dbname=postgres' PUBLICATION everything},
	$publisher->connstr);
wait_for($subscriber, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
replicated('the first copy keeps metadata and tombstones');
clients_converge($subscriber, $clients, "the subscriber's clients get it");
clients_converge($subscriber, $strangers, "the publisher's start over there", pull => 'reset');

$subscriber->restart;
trade($publisher, 2);
replicated('changes are replicated');
clients_converge($subscriber, $clients, 'and reach clients as deltas', pull => '3 changes', query => '3 changes');

for my $table ('shop.items', 'shop.notes', 'shop."Sales"')
{
	my $history = "SELECT op, key, version FROM sync.delta('$table') WHERE key = '{\"id\": 2}' AND op = 'delete'";
	my $tombstones = "SELECT t -> '_version' FROM sync.tombstones('$table') AS t WHERE t ->> 'id' = '2'";

	is(sql($subscriber, $history), sql($publisher, $history), "$table: a delete is logged once");
	is(sql($subscriber, $tombstones), sql($publisher, $tombstones), "$table: with one tombstone");
}

shop_goes_on($publisher, 'every kind of write works under the publication');
sql($publisher, <<~'SQL');
	UPDATE shop.notes SET id = 50 WHERE id = 5;
	UPDATE shop."Sales" SET id = id + 200 WHERE id IN (5, 6, 7);
	INSERT INTO shop.notes VALUES (2, 2) ON CONFLICT (id) DO UPDATE SET n = 3;
	SELECT sync.push('{shop.items}', '[{"id": 1, "table": "items", "op": "put", "item": {"id": 60}}]', 'phone');
	SQL
replicated('revived and moved keys are replicated');
clients_converge($subscriber, $clients, 'and reach clients');

# Either side may purge a tombstone first, and the key may then come back.
for my $first ($publisher, $subscriber)
{
	my $id = $first == $publisher ? 6 : 7;

	sql($first, q{SELECT sync.configure('shop.notes', base_ttl => '1 ms')});
	sql($publisher, "DELETE FROM shop.notes WHERE id = $id");
	catch_up_logically();
	wait_for($first, "SELECT count(*) = 0 FROM shop.notes WHERE id = $id");
	sql($publisher, "INSERT INTO shop.notes VALUES ($id, 0)");
	replicated('a key comes back after the ' . $first->name . ' purged its tombstone');
	clients_converge($subscriber, $clients, 'and reaches clients');
	sql($first, q{SELECT sync.configure('shop.notes', base_ttl => '1 day')});
}

# The subscriber has the same consumer and worker, and must leave the work to the publisher's.
set_parameter($publisher, 'sync_ext.purge_interval', 0);
my $holder = session($publisher);
$holder->query('BEGIN; LOCK handled');
sql($publisher, q{SELECT mq.send('work', '1'), mq.send('brief', '1')});
wait_for($subscriber, 'SELECT count(*) = 1 FROM mq.q_brief');
is(sql($subscriber, 'SELECT state, last_error FROM mq.consumers'),
	'paused|the queue is a logical replica', "a replica's consumer is paused");
wait_for($subscriber, q{SELECT last_purge_at > (SELECT enqueued_at + '200 ms' FROM mq.q_brief)
	FROM sync.tables LIMIT 1});
is(sql($subscriber, 'SELECT count(*) FROM mq.q_brief_dlq'), 0, 'and its messages do not expire');
$holder->query('COMMIT');
set_parameter($publisher, 'sync_ext.purge_interval', '100ms');
ok(wait_for($subscriber, 'SELECT server, count(*) FROM handled, mq.q_brief_dlq GROUP BY 1', is => 'publisher|1'),
	"the publisher's work arrives");

my $history = 'SELECT count(*) FROM sync_ext.items_delta';
my $kept = sql($subscriber, $history);
sql($publisher, q{SELECT sync.configure('shop.items', delta_ttl => '1 ms')});
wait_for($publisher, $history, is => 0);
sql($publisher, 'TRUNCATE shop."Sales"');
replicated('so is TRUNCATE');
is(sql($subscriber, $history), $kept, "the publisher's purge leaves the subscriber's history");
clients_converge($subscriber, [ grep { $_->{table} =~ /Sales/ } @{$clients} ], 'which resets clients',
	pull => 'reset', query => 'reset');

# The subscriber's own trigger changes rows whose inserts the first COPY has yet to publish.
sql($_, 'CREATE TABLE late (id int PRIMARY KEY, n int DEFAULT 0)') for $publisher, $subscriber;
sql($publisher, 'INSERT INTO late VALUES (1), (2)');
sql($subscriber, <<~'SQL');
	SELECT mq.create_topic('late'), mq.create('late'), mq.subscribe('late', 'late');
	SELECT sync.enable('late', topic => 'late');
	CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
	AS 'BEGIN UPDATE public.late SET n = n + 1; RETURN NULL; END';
	CREATE TRIGGER touch AFTER INSERT ON late FOR EACH ROW EXECUTE FUNCTION touch();
	ALTER TABLE late ENABLE ALWAYS TRIGGER touch;
	SELECT format('ALTER SUBSCRIPTION %I REFRESH PUBLICATION', subname) FROM pg_subscription \gexec
	SQL
wait_for($subscriber, 'SELECT count(*) FROM mq.q_late', is => 6);
is( sql($subscriber, q{SELECT array_agg(message #>> '{new,_version}' ORDER BY msg_id) FROM mq.q_late
	WHERE message #>> '{key,id}' = '2'}),
	'{1,2,3}', "a key's messages are in order all the same");

unlike(server_log($_), qr/ERROR|WARNING/, 'nothing to complain of in ' . $_->name) for $publisher, $subscriber;

done_testing();
