# Other loads than the one that the queue's targets are set for.  A round trip is a
# send, a read and an ack, each in a transaction of its own.

package Bench::QueueShapes;

use strict;
use warnings;

use Bench qw(:all);

my $SMALL = q['{"order": 12345678}'::jsonb];

# A client may find that the others have taken every message.
sub our_trips
{
	my ($queue, $body, $more, %option) = @_;

	return pgbench(
		"\\set n random(1, 10000)
		SELECT mq.send($queue, $body $more);
		SELECT coalesce(array_agg(receipt), '{}') AS receipts FROM mq.read($queue, 30) \\gset
		SELECT mq.ack_batch($queue, :receipts)", %option);
}

sub pgmq_trips
{
	my ($body, %option) = @_;

	return pgbench(
		"SELECT pgmq.send('p', $body);
		SELECT coalesce(array_agg(msg_id), '{}') AS ids FROM pgmq.read('p', 30, 1) \\gset
		SELECT pgmq.delete('p', :ids::bigint[])", %option);
}

my $BIG = q{CREATE TABLE big (body jsonb); ALTER TABLE big ALTER body SET STORAGE EXTERNAL;
	INSERT INTO big SELECT to_jsonb(string_agg(md5(g::text), '')) FROM generate_series(1, 32000) AS g;
	CREATE TABLE document (LIKE big INCLUDING STORAGE);
	INSERT INTO document SELECT jsonb_agg(jsonb_build_object('line', g, 'sku', 'sku-' || g * 7919 % 10007,
		'price', round(g % 997 / 4.0, 2), 'note', 'deliver to dock ' || g % 40))
	FROM generate_series(1, 8000) AS g};

for my $case (
	[ 'tiny',  '20 bytes, 1 client',   $SMALL,        1 ],
	[ 'crowd', '20 bytes, 64 clients', $SMALL,        64 ],
	[ 'large', '1 MB of noise, 2 clients', '(TABLE big)', 2 ],
	[ 'document', '1 MB of records, 2 clients', '(TABLE document)', 2 ])
{
	my ($name, $title, $body, $clients) = @{$case};

	compare(
		name    => "shape_$name",
		title   => "round trip: $title",
		unit    => '/s',
		against => 'pgmq',
		needs   => 'pgmq',
		setup   => $BIG,
		before  => q{SELECT mq.drop('q'), mq.create('q'), pgmq.drop_queue('p'), pgmq.create('p')},
		ours    => sub { our_trips(q{'q'}, $body, q{}, clients => $clients) },
		peer    => sub { pgmq_trips($body, clients => $clients) });
}

# Each of the rest is measured against the same load at a thousandth of the size.
sub compare_sizes
{
	my ($name, $title, $size, $setup, $load) = @_;

	compare(
		name    => "shape_$name",
		title   => $title,
		unit    => '/s',
		against => 'a thousandth the size',
		setup   => $setup->('large', scaled($size)) . $setup->('small', $size / 1000) . 'CHECKPOINT',
		ours    => sub { $load->('large') },
		peer    => sub { $load->('small') });
	return;
}

compare_sizes(
	'groups',
	'round trip: 100,000 FIFO groups waiting',
	100_000,
	sub {
		"SELECT mq.create('$_[0]', fifo => true);
		 SELECT count(mq.send('$_[0]', $SMALL, group_id => g::text)) FROM generate_series(1, $_[1]) AS g;";
	},
	sub { our_trips("'$_[0]'", $SMALL, ', group_id => random()::text', clients => 4) });

compare_sizes(
	'dedup',
	'round trip: 300,000 deduplication keys',
	300_000,
	sub {
		"SELECT mq.create('$_[0]', dedup_window => '1 hour');
		 SELECT count(mq.send('$_[0]', $SMALL, dedup_id => md5(g::text))) FROM generate_series(1, $_[1]) AS g;
		 SELECT mq.purge('$_[0]'); VACUUM;";
	},
	sub { our_trips("'$_[0]'", $SMALL, ', dedup_id => md5(random()::text)', clients => 4) });

compare_sizes(
	'queues',
	'round trip on one of 1,000 queues',
	1000,
	sub {
		"SELECT format('SELECT mq.create(%L, max_receives => 0)', '$_[0]' || g) FROM generate_series(1, $_[1]) AS g \\gexec\n";
	},
	sub { our_trips("'$_[0]' || (:n % @{[ $_[0] eq 'large' ? scaled(1000) : 1 ]} + 1)", $SMALL, q{}, clients => 4) });

compare_sizes(
	'subscriptions',
	'publish to 1 of 1,000 subscriptions',
	1000,
	sub {
		"SELECT mq.create_topic('$_[0]');
		 SELECT format('SELECT mq.create(%1\$L, max_receives => 0), mq.subscribe(''$_[0]'', %1\$L, %2\$L)',
			'$_[0]' || g, jsonb_build_object('to', ARRAY[g])) FROM generate_series(1, $_[1]) AS g \\gexec\n";
	},
	sub { pgbench(qq{SELECT mq.publish('$_[0]', $SMALL, '{"to": 1}')}, clients => 4) });

1;
