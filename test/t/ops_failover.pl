# Promotion and point-in-time recovery: a client that saw a lost change starts
# over, and a pull client that saw none does not.

use strict;
use warnings;

use SyncExt::Shop qw(:all);
use SyncExt::Test qw(:all);
use Test::More;

my $primary = start_node('primary', streaming => 1, init => [ has_archiving => 1 ]);
create_shop($primary);
$primary->backup('base');

my %standby = map { $_ => start_standby($_, $primary) } qw(current behind);
my $early = shop_clients($primary);

sub copies
{
	my ($clients) = @_;

	return [ map { $_->copy } @{$clients} ];
}

# Uses up the xids and WAL positions that the lost changes had.
sub overtake
{
	my ($node) = @_;

	sql($node, 'CREATE TABLE filler AS SELECT generate_series(1, 10000); SELECT pg_switch_wal()');
	sql($node, 'DO $$ BEGIN FOR i IN 1..100 LOOP INSERT INTO filler VALUES (i); COMMIT; END LOOP; END $$');
	return sql($node, 'SELECT pg_switch_wal()');
}

trade($primary, 2);
my $contents = shop_contents($primary);
sql($primary, q{SELECT pg_create_restore_point('before_loss')});
shop_clients($primary);
catch_up($standby{behind}, $primary);
$standby{behind}->stop;

# These sync after other work that is lost, but see none of it.
sql($primary, 'CREATE TABLE unrelated AS SELECT 1');
my $innocent = shop_clients($primary);

trade($primary, 3);
my $witnesses = shop_clients($primary);
my @paging = map { SyncExt::Client->new(by => $_, table => 'shop.items', page => 8) } qw(pull query);
$_->step($primary) for @paging;
catch_up($standby{current}, $primary);
my $from_standby = shop_clients($standby{current});

my $segment = sql($primary, 'SELECT pg_walfile_name(pg_switch_wal())');
wait_for($primary, "SELECT last_archived_wal >= '$segment' FROM pg_stat_archiver");
$primary->stop('immediate');

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($primary, 'base', has_restoring => 1, standby => 0);
$restored->append_conf('postgresql.conf', <<~'CONF');
	archive_mode = off
	recovery_target_name = before_loss
	recovery_target_action = promote
	CONF
$restored->start;
wait_for($restored, 'SELECT NOT pg_is_in_recovery()');

$standby{behind}->start;
$_->promote for values %standby;

my $clients = copies([ @{$witnesses}, @{$from_standby} ]);
trade($standby{current}, 4);
clients_converge($standby{current}, $clients, 'nothing lost: pull goes on with deltas', pull => '3 changes');
shop_goes_on($standby{current}, 'nothing lost: the application goes on');
clients_converge($standby{current}, $clients, 'nothing lost: clients keep up');

for my $node ($standby{behind}, $restored)
{
	my $name = $node->name;
	my @lost = (@{$witnesses}, @{$from_standby}, @paging);

	is(shop_contents($node), $contents, "$name: the last trade is lost");
	clients_converge($node, copies(\@lost), "$name: those who saw it start over",
		pull => 'reset', query => 'reset');

	overtake($node);
	trade($node, 5);
	clients_converge($node, copies(\@lost), "$name: even when the new timeline has overtaken the old",
		pull => 'reset', query => 'reset');
	clients_converge($node, copies($early), "$name: older pull clients go on", pull => '5 changes');
	clients_converge($node, copies($innocent), "$name: and so do those who saw no lost change",
		pull => '3 changes');

	# Only a cursor can tell which of two live servers it came from.
	clients_converge($node, copies([ grep { $_->{by} eq 'pull' } @{$clients} ]),
		"$name: another timeline of the same number is not this one", pull => 'reset');
	shop_goes_on($node, "$name: the application goes on");
}

done_testing();
