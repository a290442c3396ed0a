# DROP EXTENSION takes no rows or messages, and the extension can come back to them.

use strict;
use warnings;

use SyncExt::Shop qw(:all);
use SyncExt::Test qw(:all);
use Test::More;

my $node = start_node('main', conf => 'sync_ext.purge_interval = 50ms');

create_shop($node);
my $clients = shop_clients($node);
my $everything = join q{;}, map { "TABLE $_ ORDER BY 1" }
  qw(shop.items shop.notes shop."Sales" mq.q_mail mq.a_mail mq.q_mail_dlq mq.q_orders);
my $rows = sql($node, $everything);
my $connected = session($node);

$connected->query(q{SELECT sync.pull('shop.items'), mq.metrics('mail')});

like(sql_error($node, 'DROP EXTENSION sync_ext'), qr/2BP01/, 'an extension in use is not dropped');
sql($node, 'DROP EXTENSION sync_ext CASCADE');
is(sql($node, $everything), $rows, 'CASCADE leaves every row and message');
is($connected->error('UPDATE shop.items SET n = 7; DELETE FROM shop."Sales" WHERE id = 2'),
	q{}, 'the tables are ordinary ones again');

sql($node, 'CREATE EXTENSION sync_ext');
is(sql($node, 'TABLE sync.tables; TABLE mq.queues'), q{}, 'a new installation starts empty');
sql($node, <<~'SQL');
	GRANT EXECUTE ON FUNCTION mq.create TO shop_owner;
	SET ROLE shop_owner;
	SELECT sync.enable('shop.items'), sync.enable('shop."Sales"');
	SELECT sync.enable('shop.notes', tombstones => 'in_table');
	SELECT mq.create('mail'), mq.create('orders', fifo => true);
	SQL
is(sql($node, q{SELECT count(*) FROM sync_ext.health WHERE problem = 'this history belongs to no versioned table'}),
	3, 'health lists the old histories');
clients_converge($node, $clients, 'old clients start over', pull => 'reset', query => 'reset');
is($connected->query(q{SELECT message FROM mq.read('mail', qty => 10)}),
	4, 'a queue takes up its messages again');
is($connected->query(q{SELECT message FROM mq.read('orders', qty => 10)}),
	qq{"c1"\n"c2"}, 'a FIFO queue too');
is($connected->query(q{SELECT mq.send('mail', '7') > 6}), 't', 'the next id is unused');

done_testing();
