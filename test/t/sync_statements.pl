# MERGE, which not every version has; and statements of many rows.

use strict;
use warnings;

use SyncExt::Client;
use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('main');
my $session = session($node);

SKIP:
{
	skip 'MERGE is new in PostgreSQL 15', 6 if $session->query('SHOW server_version_num') < 150_000;

	for my $mode (qw(key in_table))
	{
		my $client = SyncExt::Client->new(table => "m_$mode", by => 'pull');

		$session->query("CREATE TABLE m_$mode (id int PRIMARY KEY, v text);
			SELECT sync.enable('m_$mode', tombstones => '$mode');
			INSERT INTO m_$mode VALUES (1, 'a'), (2, 'b'), (3, 'c'); DELETE FROM m_$mode WHERE id = 3");
		$client->sync($session);
		$session->query("MERGE INTO m_$mode AS t
			USING (VALUES (1, 'A'), (2, NULL), (3, 'C'), (4, 'd')) AS s (id, v) ON t.id = s.id
			WHEN MATCHED AND s.v IS NULL THEN DELETE
			WHEN MATCHED THEN UPDATE SET v = s.v
			WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v)");

		# MERGE matches a tombstone in the table, and its UPDATE then passes over it.
		is( $session->query("SELECT string_agg(concat(id, v, _version), ' ' ORDER BY id) FROM m_$mode WHERE NOT _deleted"),
			$mode eq 'key' ? '1A2 3C3 4d1' : '1A2 4d1', "$mode: MERGE versions each kind of write");
		is($client->sync($session), $mode eq 'key' ? '4 changes' : '3 changes', "$mode: and logs it");
		is($client->differences($session), q{}, "$mode: so that a client converges");
	}
}

$session->query(<<'SQL');
CREATE TABLE versioned (id int PRIMARY KEY, v text);
CREATE TABLE plain (id int PRIMARY KEY, v text);
SELECT sync.enable('versioned');

-- PostgreSQL keeps some memory for each row that fires any trigger at all.
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER before BEFORE INSERT OR UPDATE ON plain FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER after AFTER INSERT OR UPDATE OR DELETE ON plain FOR EACH ROW EXECUTE FUNCTION pass();

-- By its name, this fires before the trigger that ends our work on the statement.
CREATE FUNCTION weigh() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('test.bytes', sum(used_bytes)::text, false) FROM pg_backend_memory_contexts;
    RETURN NULL;
END
$$;
CREATE TRIGGER "!" AFTER INSERT OR UPDATE OR DELETE ON versioned EXECUTE FUNCTION weigh();
CREATE TRIGGER "!" AFTER INSERT OR UPDATE OR DELETE ON plain EXECUTE FUNCTION weigh();
SQL

for my $statement (q{INSERT INTO %s SELECT generate_series(1, 200000), 'text'},
	q{UPDATE %s SET v = v || '!'}, 'DELETE FROM %s')
{
	my ($ours, $plain) = map { sql($node, sprintf "$statement; SHOW test.bytes", $_) } qw(versioned plain);

	cmp_ok($ours - $plain, '<', 1_000_000, "takes no more memory for a row than any trigger: $statement");
}

done_testing();
