# A user's trigger that hangs in a worker, or ends it, holds up no other queue for long.

use strict;
use warnings;

use SyncExt::Test   qw(:all);
use SyncExt::Worker qw(:all);
use Test::More;

my $node = start_node('slow', conf => 'sync_ext.purge_interval = 0');

sql($node, <<~'SQL');
	CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
	CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql AS
	    'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(600); END';
	CREATE TABLE things (id int PRIMARY KEY);
	SELECT mq.create_topic('t'), sync.enable('things', topic => 't');
	SQL

# The chores meet the first set, and the relay the second, each in this order.
my %litter = map { $_ => make_litter($node, queue => $_) } qw(die hang sound);
sql($node, "CREATE TRIGGER x BEFORE DELETE ON mq.q_$_ FOR EACH ROW EXECUTE FUNCTION $_()") for qw(die hang);
sql($node, "SELECT mq.create('sub_$_'), mq.subscribe('t', 'sub_$_')") for qw(die hang sound);
sql($node, "CREATE TRIGGER x BEFORE INSERT ON mq.q_sub_$_ FOR EACH ROW EXECUTE FUNCTION $_()") for qw(die hang);
sql($node, 'ALTER TABLE mq.q_sub_sound ADD extra int; INSERT INTO things VALUES (1)');
set_parameter($node, 'sync_ext.purge_interval', '1s');

ok(wait_for_sweep($node, $litter{sound}), 'the chores get past both');
ok(wait_for($node, 'SELECT count(*) = 1 FROM mq.q_sub_sound'), 'and so does the relay');

ok(wait_for($node, 'SELECT object, problem FROM sync_ext.health ORDER BY 1', is => <<~'ROWS' =~ s/\n\z//r),
	mq.q_die|queue maintenance failed: the worker was terminated
	mq.q_hang|queue maintenance failed: canceling code that has run past its time limit
	mq.q_sub_die|changes cannot be delivered to it: the worker was terminated
	mq.q_sub_hang|changes cannot be delivered to it: canceling code that has run past its time limit
	ROWS
	'the health view names them');
is(litter_left($node, $litter{$_}), 10, "$_: nothing is lost") for qw(die hang);

done_testing();
