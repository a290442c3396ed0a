# Part of a database, dumped and restored beside the original or elsewhere.

use strict;
use warnings;

use PostgreSQL::Test::Utils qw(run_command);
use SyncExt::Test           qw(:all);
use Test::More;

my $node = start_node('main');

sql($node, q{CREATE SCHEMA first; CREATE TABLE first.notes (id int PRIMARY KEY, body text);
	SELECT sync.enable('first.notes', tombstones => 'row', delta_ttl => '3 days');
	INSERT INTO first.notes VALUES (1, 'secret'); DELETE FROM first.notes});
my ($dump) = run_command([ $node->installed_command('pg_dump'), '--schema=first', $node->connstr('postgres') ]);

# As tools that keep a schema for each tenant do it.
sql($node, $dump =~ s/\bfirst\b/second/gr);
is(sql($node, q{SELECT sync.query('second.notes') -> 'items'}), '[]', "a copy has none of the original's history");
sql($node, 'DROP SCHEMA first CASCADE');
is(sql($node, 'INSERT INTO second.notes VALUES (1) RETURNING _version'), 1, 'and outlives it');

sql($node, 'CREATE DATABASE other');
sql($node, "CREATE EXTENSION sync_ext;\n$dump", db => 'other');
is( sql($node, q{INSERT INTO first.notes VALUES (2);
		SELECT delta_ttl, delta_rows, sync.pull(tbl) #>> '{items,0,id}' FROM sync.tables}, db => 'other'),
	'3 days|1|2', 'a table that is restored without its side tables gets new ones');

sql($node, q{CREATE TABLE kept (id int PRIMARY KEY); SELECT sync.enable('kept', tombstones => 'in_table');
	INSERT INTO kept VALUES (1), (2); DELETE FROM kept WHERE id = 2;
	CREATE TABLE kept_too (id int PRIMARY KEY); SELECT sync.enable('kept_too', tombstones => 'in_table')});
($dump) = run_command([ $node->installed_command('pg_dump'), '--table=kept*', $node->connstr('postgres') ]);
sql($node, $dump, db => 'other');
is(sql($node, q{SELECT count(*) FROM sync.tombstones('kept')}, db => 'other'),
	1, 'which list the tombstones that are in the table');
is( sql($node, q{DROP TABLE sync_ext.kept_tombstones; SELECT sync.configure('kept') \g /dev/null
		INSERT INTO kept VALUES (2) RETURNING _version}),
	3, 'as does a repair');

done_testing();
