# Starts that begin no new timeline: of the server itself, and of older copies of
# it.  Clients start over if they saw what was lost, and only then.

use strict;
use warnings;

use SyncExt::Shop qw(:all);
use SyncExt::Test qw(:all);
use Test::More;

# With no worker, so that each run is first used when the test says.
my $origin = start_node('origin', streaming => 1, preload => 0, conf => 'sync_ext.purge_interval = 0');
create_shop($origin);

sub copies
{
	my ($clients) = @_;

	return [ map { $_->copy } @{$clients} ];
}

sub start_copy
{
	my ($name, $backup) = @_;
	my $copy = PostgreSQL::Test::Cluster->new($name);

	$copy->init_from_backup($origin, $backup);
	$copy->start;
	return $copy;
}

# Uses up the xids and WAL positions that the lost changes had.
sub overtake
{
	my ($node) = @_;

	sql($node, 'CREATE TABLE filler (i int)');
	sql($node, 'DO $$ BEGIN FOR i IN 1..100 LOOP INSERT INTO filler VALUES (i); COMMIT; END LOOP; END $$');
	return sql($node, 'INSERT INTO filler VALUES (0); SELECT pg_switch_wal();' x 6);
}

sub crash
{
	my ($node) = @_;

	$node->stop('immediate');
	return $node->start;
}

my $early = shop_clients($origin);
$origin->stop;
$origin->backup_fs_cold('cold');
$origin->start;

trade($origin, 2);
my $before_hot = shop_clients($origin);
$origin->backup('hot');

# A time that is given out within a second of a mark may be that mark's.
wait_for($origin, 'SELECT extract(epoch FROM clock_timestamp()) * 1000 > max(at) + 1000 FROM sync_ext.marks');
trade($origin, 3);
my $witnesses = shop_clients($origin);

my $cold = start_copy('cold', 'cold');
overtake($cold);
trade($cold, 4);
clients_converge($cold, copies([ @{$before_hot}, @{$witnesses} ]),
	'cold copy: clients of a later run start over', pull => 'reset', query => 'reset');
clients_converge($cold, copies($early), 'cold copy: earlier ones go on',
	pull => '3 changes', query => '3 changes');
$cold->stop;

my $hot = start_copy('hot', 'hot');
overtake($hot);
trade($hot, 4);
for my $when ('at once', 'after a restart', 'on its standby')
{
	$hot->restart if $when eq 'after a restart';
	my $node = $when eq 'on its standby' ? start_standby('hot_standby', $hot) : $hot;

	clients_converge($node, copies($witnesses), "hot copy, $when: those who saw what was lost start over",
		pull => 'reset', query => 'reset');
	clients_converge($node, copies($before_hot), "hot copy, $when: the others go on",
		pull => '3 changes', query => '3 changes');
}
$hot->stop;

my $unused = start_copy('unused', 'hot');
overtake($unused);
$unused->restart;
trade($unused, 4);
clients_converge($unused, copies($witnesses), 'a copy that is restarted before its first use is still found out',
	pull => 'reset', query => 'reset');
$unused->stop;

my $standby = start_standby('standby', $origin);
$origin->restart for 1 .. 2;
trade($origin, 4);
clients_converge($origin, $witnesses, 'restarts reset nobody', pull => '3 changes', query => '3 changes');

crash($origin);
catch_up($standby, $origin);
clients_converge($standby, $witnesses, 'nor does a crash, on a standby', pull => '0 changes', query => '0 changes');
trade($origin, 5);
clients_converge($origin, $witnesses, 'or on the primary', pull => '3 changes', query => '3 changes');

done_testing();
