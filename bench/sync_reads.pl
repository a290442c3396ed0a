# Syncing, beside the queries that one would write by hand.

package Bench::SyncReads;

use strict;
use warnings;

use Bench qw(:all);
use Bench::Sync qw(:all);

my $BOTH = join q{}, (map { create_table($_) . fill($_, 100_000) } qw(versioned by_hand)), 'VACUUM ANALYZE;';

sub cursor
{
	my ($table, $filter) = @_;

	return sql("SELECT sync.pull_all('{$table}', NULL, NULL, '{\"$table\": $filter}') ->> 'cursor'");
}

sub pulls
{
	my ($table, $cursor, $filter, $count) = @_;
	my $call = "sync.pull('$table', '$cursor', 1000, '$filter')";
	my $got = sql("SELECT json_array_length($call -> 'items')");

	die "expected $count items, got $got\n" if $got != $count;
	return pgbench("SELECT $call", clients => 4);
}

sub started_at
{
	return sql(q{SELECT sync.query('versioned', NULL, 1) ->> 'startedAt'});
}

for my $size (1000, 100)
{
	compare(
		name     => "sync_base_$size",
		title    => "base page of $size items",
		unit     => 'pages/s',
		at_least => 2,
		against  => 'json_agg',
		setup    => $BOTH,
		ours     => sub {
			my $cursor = sql(q{SELECT sync.pull('versioned', NULL, 5000) ->> 'cursor'});
			pgbench("SELECT sync.pull('versioned', '$cursor', $size)");
		},
		peer => sub {
			pgbench("SELECT json_agg(t) FROM (SELECT * FROM by_hand WHERE id > 5000 ORDER BY id LIMIT $size) AS t");
		});
}

my ($cursor, $last_sync, $since);

# 1,000 rows, all over the table, change in a transaction each.
sub change_rows
{
	sql($BOTH);
	$cursor = cursor('versioned', 'null');
	$last_sync = started_at();
	$since = sql('SELECT max(changed_at) FROM by_hand_log');
	sql(qq{SELECT format('UPDATE %s SET done = true WHERE id = %s', name, g * 7919 % 100000 + 1)
		FROM generate_series(1, 1000) AS g, unnest('{versioned,by_hand}'::text[]) AS name \\gexec
		VACUUM ANALYZE});
	return;
}

sub poll_by_hand
{
	my ($after) = @_;

	return pgbench(
		"SELECT json_agg(item) FROM (SELECT DISTINCT ON (id) item FROM by_hand_log
		WHERE changed_at > '$after' ORDER BY id, changed_at DESC LIMIT 1000) AS t", clients => 4);
}

sub write_and_sync
{
	my ($call, $first_place) = @_;

	return pgbench(<<~"SQL", clients => 8);
		\\set counter :counter + 1
		\\if :counter = 1
		SELECT '$first_place' AS place \\gset
		\\endif
		\\set id random(1, 100000)
		UPDATE versioned SET done = NOT done WHERE id = :id;
		SELECT $call AS place \\gset
		SQL
}

compare(
	name     => 'sync_delta',
	title    => 'delta page of 1000 items',
	unit     => 'pages/s',
	at_least => 1.5,
	against  => 'a jsonb log',
	setup    => \&change_rows,
	ours     => sub { pulls('versioned', $cursor, 'null', 1000) },
	peer     => sub { poll_by_hand($since) });

compare(
	name     => 'sync_poll',
	title    => 'poll with no changes',
	unit     => '/s',
	at_least => 1,
	against  => 'one indexed query',
	setup    => $BOTH,
	ours     => sub { pulls('versioned', cursor('versioned', 'null'), 'null', 0) },
	peer     => sub { poll_by_hand(sql('SELECT max(changed_at) FROM by_hand_log')) });

compare(
	name     => 'sync_query_delta',
	title    => 'sync.query: delta page of 1000 items',
	unit     => 'pages/s',
	at_least => 1.5,
	against  => 'a jsonb log',
	setup    => \&change_rows,
	ours     => sub { pgbench("SELECT sync.query('versioned', $last_sync, 1000)", clients => 4) },
	peer     => sub { poll_by_hand($since) });

# A client sends the time of its last poll, and all but the first have made one.
compare(
	name     => 'sync_query_poll',
	title    => 'sync.query: poll with no changes',
	unit     => '/s',
	at_least => 1,
	against  => 'one indexed query',
	setup    => sub { sql($BOTH); started_at() for 1 .. 2 },
	ours     => sub { pgbench("SELECT sync.query('versioned', @{[ started_at() ]}, 1000)", clients => 4) },
	peer     => sub { poll_by_hand(sql('SELECT max(changed_at) FROM by_hand_log')) });

# Each poll has a change to fetch, so each needs a new mark.
compare(
	name    => 'sync_query_busy',
	title   => 'an UPDATE and then sync.query, 8 clients',
	unit    => '/s',
	against => 'sync.pull',
	setup   => $BOTH,
	ours    => sub { write_and_sync(q{sync.query('versioned', :place::bigint) ->> 'startedAt'}, started_at()) },
	peer    => sub { write_and_sync(q{sync.pull('versioned', :place::text) ->> 'cursor'}, cursor('versioned', 'null')) });

my %cursors;

compare(
	name     => 'sync_large_table',
	title    => '100 changes in a 10-million-row table',
	unit     => 'pages/s',
	at_least => 1 / 1.5,
	against  => 'a 10,000-row table',
	setup    => sub {
		for ([ large => scaled(10_000_000) ], [ small => 10_000 ])
		{
			my ($table, $rows) = @{$_};

			sql(create_table($table) . fill($table, $rows) . "SELECT sync.enable('$table'); VACUUM $table");
			$cursors{$table} = cursor($table, '{"id": {"gt": 0}, "owner": {"lt": 0}}');
			sql("UPDATE $table SET owner = -1 WHERE id = ANY (ARRAY(SELECT generate_series(1, 100) * ($rows / 100)))");
		}
	},
	ours => sub { pulls('large', $cursors{large}, '{"id": {"gt": 0}, "owner": {"lt": 0}}', 100) },
	peer => sub { pulls('small', $cursors{small}, '{"id": {"gt": 0}, "owner": {"lt": 0}}', 100) });

my $TENANT = '{"owner": {"eq": 7}}';

compare(
	name     => 'sync_tenant',
	title    => '100 changes of one tenant in 10,000',
	unit     => 'pages/s',
	at_least => 1 / 1.5,
	against  => 'that tenant alone',
	setup    => sub {
		for my $table (qw(shared alone))
		{
			sql(create_table($table) . "SELECT sync.enable('$table', partition_by => 'owner')");
			$cursors{$table} = cursor($table, $TENANT);
			sql(fill($table, 1_000_000, $table eq 'alone' ? 'g % 10000 = 7' : 'true') . "VACUUM $table");
		}
	},
	ours => sub { pulls('shared', $cursors{shared}, $TENANT, 100) },
	peer => sub { pulls('alone',  $cursors{alone},  $TENANT, 100) });

1;
