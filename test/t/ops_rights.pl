# Every function, view and table, tried by a role with no grants and by a role with
# each single grant.  Whatever is not listed here is for the owner alone.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use SyncExt::Test           qw(:all);
use Test::More;

my @ROLES = qw(owner stranger selecter inserter updater deleter sender consumer monitor
  publisher subscriber creator watcher);

# Who may do what, besides the owner.
my %MAY = (
	selecter => [ map { "sync.$_" } qw(query pull pull_all channel) ],
	sender => [ 'insert mq.q_q', map { "mq.$_" } qw(send send_batch status cancel channel) ],
	consumer => [
		'read mq.q_q', 'delete mq.q_q',
		map { "mq.$_" } qw(read pop ack ack_batch nack fail extend progress delete delete_batch
		  archive archive_batch set_vt purge status cancel channel metrics)
	],
	monitor => [ 'mq.metrics', 'mq.channel', 'read mq.q_q_msg_id_seq' ],
	watcher => [ 'mq.metrics', 'mq.channel' ],
	publisher => [ 'mq.publish', 'mq.publish_batch', 'insert mq.topic_news' ],
	subscriber => [],
	creator => [ 'mq."create"', 'mq.create_topic' ]);

# These answer anyone, with what that role may know.
my $FOR_ALL = qr{^(?:
	read\ (?:sync\.tables | mq\.(?:queues|topics|subscriptions|consumers) | sync_ext\.health)
	| mq\.(?:metrics_all|filter_matches)
	| sync_ext\.(?:list_\w+ | fold_case | table_status | worker_health | old_transaction_age
	               | changed_objects | tables_using_type|policies_calling)
)$}x;
my $FOR_NONE = qr/ sync_ext\.(?:marks|states|prepared_signals|runs|canary|\w+_health)$/;

# These fail for everyone here, and not for want of a right.
my %FAILS = ('mq.import_pgmq' => '42P01', 'sync_ext.dropped_objects' => '39P03');

sub expected_state
{
	my ($name, $role) = @_;

	return $FAILS{$name} if $FAILS{$name};
	return '42501' if $name =~ $FOR_NONE;
	return 'DONE0' if $role eq 'owner' || $name =~ $FOR_ALL;
	return (grep { $_ eq $name } @{ $MAY{$role} }) ? 'DONE0' : '42501';
}

my $node = start_node('main', bare => 1, conf => 'sync_ext.purge_interval = 0');

sql($node, join(q{}, map { "CREATE ROLE $_ LOGIN;" } @ROLES) . 'GRANT pg_monitor TO watcher');

sub walk
{
	my ($db, $installation) = @_;

	sql($node, "CREATE DATABASE $db");
	sql($node, $installation . slurp_file('test/include/rights.sql'), db => $db);

	my @outcomes = map { [ split /\|/ ] } split /\n/,
	  sql($node, 'SELECT name, role, state FROM outcomes ORDER BY 1, 2', db => $db);

	cmp_ok(scalar @outcomes, '>', 100 * @ROLES, "$db: everything is tried");
	is(join("\n", map { "@{$_}" } grep { $_->[2] ne expected_state(@{$_}) } @outcomes),
		q{}, "$db: each role may do what its grant allows, and no more");
	is(sql($node, <<~'SQL', db => $db), 'consumer owner selecter', "$db: only readers learn the secret");
		SELECT string_agg(DISTINCT role, ' ') FROM outcomes WHERE seen ~ 'SECRET';
		SQL
	is(sql($node, <<~'SQL', db => $db), "mq.filter_matches\nsync_ext.fold_case\nsync_ext.old_transaction_age",
		SELECT name FROM outcomes WHERE role = 'stranger' AND state = 'DONE0' AND seen <> '' ORDER BY 1;
		SQL
		"$db: a stranger learns nothing of others' tables and queues");
	is(sql_error($node, <<~'SQL', db => $db), q{}, "$db: no DDL needs a further grant");
		SET ROLE owner;
		CREATE TYPE app.mood AS ENUM ('sad');
		CREATE TABLE app.whole (id int PRIMARY KEY, mood app.mood) PARTITION BY LIST (id);
		SELECT sync.enable('app.whole');
		CREATE TABLE app.part PARTITION OF app.whole DEFAULT;
		ALTER TYPE app.mood RENAME VALUE 'sad' TO 'glad';
		DROP TABLE app.whole;
		SQL
	return;
}

walk('stock', 'CREATE EXTENSION sync_ext;');

walk('generous', <<~'SQL');
	SELECT format('ALTER DEFAULT PRIVILEGES GRANT ALL ON %s TO stranger%s', kind, more)
	FROM (VALUES ('TABLES', ', PUBLIC'), ('SEQUENCES', ', PUBLIC'), ('SCHEMAS', ''), ('FUNCTIONS', ''))
	    AS kinds (kind, more) \gexec
	CREATE EXTENSION sync_ext;
	SQL

walk('hardened', <<~'SQL');
	ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
	CREATE EXTENSION sync_ext;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA sync, mq TO PUBLIC;
	REVOKE EXECUTE ON FUNCTION mq.create, mq.create_topic FROM PUBLIC;
	SQL

is(sql($node, <<~'SQL', db => 'stock'), q{}, "no function runs as its owner, or by the caller's search_path");
	SELECT p.oid::regprocedure FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang
	WHERE pronamespace::regnamespace::text IN ('sync', 'mq', 'sync_ext')
	  AND (prosecdef OR lanname <> 'c' AND coalesce(proconfig::text, '') !~ 'search_path=pg_catalog, pg_temp');
	SQL

done_testing();
