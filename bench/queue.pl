# Queues, beside pgmq, PgQ and a bare INSERT.  A message's body is 170 bytes.

package Bench::Queue;

use strict;
use warnings;

use Bench qw(:all);

my $BODY = q['{"order": 1234567, "customer": "c-0042", "status": "paid", "total": 99.95, ]
  . q["items": ["sku-1001", "sku-2002"], "note": "leave it with the neighbour at number seventeen"}'];
my $BATCH = "array_fill($BODY\::jsonb, ARRAY[100])";

my $NEW_QUEUE = q{SELECT mq.drop('q'); SELECT mq.create('q'); CHECKPOINT};
my $NEW_PGMQ = q{SELECT pgmq.drop_queue('p'); SELECT pgmq.create('p'); CHECKPOINT};
my $NEW_TABLE = 'DROP TABLE IF EXISTS bare; CREATE TABLE bare '
  . '(id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, message jsonb); CHECKPOINT';

# Each side starts from new tables.
sub rate_after
{
	my ($preparation, $script, %option) = @_;

	sql($preparation);
	return pgbench($script, clients => 8, %option);
}

sub our_sends
{
	my (%option) = @_;

	return rate_after($NEW_QUEUE, "SELECT mq.send('q', $BODY)", %option);
}

sub pgmq_sends
{
	return rate_after($NEW_PGMQ, "SELECT pgmq.send('p', $BODY\::jsonb)");
}

sub bare_inserts
{
	my (%option) = @_;

	return rate_after($NEW_TABLE, "INSERT INTO bare (message) VALUES ($BODY)", %option);
}

compare(
	name => 'send',
	title => 'send, 8 clients',
	unit => '/s',
	at_least => 3,
	against => 'pgmq',
	needs => 'pgmq',
	ours => \&our_sends,
	peer => \&pgmq_sends);

compare(
	name => 'send_bare',
	title => 'send, 8 clients',
	unit => '/s',
	against => 'bare INSERT',
	ours => \&our_sends,
	peer => \&bare_inserts);

# No queue on a logged table with a key can do better against pgmq than this.
compare(
	name => 'send_floor',
	title => 'the floor: bare INSERT, 8 clients',
	unit => '/s',
	against => 'pgmq',
	needs => 'pgmq',
	ours => \&bare_inserts,
	peer => \&pgmq_sends);

compare(
	name => 'send_pgq',
	title => 'send, 8 clients',
	unit => '/s',
	at_least => 1,
	against => 'PgQ',
	creates => 'pgq',
	ours => \&our_sends,
	peer => sub {
		rate_after(
			q{SELECT pgq.drop_queue(queue_name) FROM pgq.queue; SELECT pgq.create_queue('p'); CHECKPOINT},
			"SELECT pgq.insert_event('p', 'order', $BODY)");
	});

compare(
	name => 'send_durable',
	title => 'durable send, 8 clients',
	unit => '/s',
	at_least => 0.9,
	against => 'bare INSERT',
	ours => sub { our_sends(durable => 1) },
	peer => sub { bare_inserts(durable => 1) });

compare(
	name => 'send_batch',
	title => 'send batches of 100, 8 clients',
	unit => '/s',
	at_least => 2,
	against => 'pgmq',
	needs => 'pgmq',
	ours => sub {
		rate_after($NEW_QUEUE, "SELECT mq.send_batch('q', $BATCH)", transactions => scaled(400));
	},
	peer => sub {
		rate_after($NEW_PGMQ, "SELECT pgmq.send_batch('p', $BATCH)", transactions => scaled(400));
	});

# SQL that sends at least so many messages.
sub fill
{
	my ($count, $call, $more) = @_;

	return "SELECT count(*) FROM generate_series(0, $count / 100) AS i,
		$call, array_fill($BODY\::jsonb, ARRAY[100 + 0 * i])@{[ $more // q{} ]});";
}

# The read commits before the ack, as a consumer's would.  A read of one that comes
# back empty ends the run with an error.
sub our_consumer
{
	my ($qty) = @_;

	return "SELECT receipt FROM mq.read('q', 30) \\gset\nSELECT mq.ack('q', :receipt)" if $qty == 1;
	return "SELECT array_agg(receipt) AS receipts FROM mq.read('q', 30, $qty) \\gset
		SELECT mq.ack_batch('q', :receipts)";
}

sub pgmq_consumer
{
	my ($qty) = @_;

	return "SELECT msg_id FROM pgmq.read('p', 30, 1) \\gset\nSELECT pgmq.delete('p', :msg_id::bigint)"
	  if $qty == 1;
	return "SELECT array_agg(msg_id) AS ids FROM pgmq.read('p', 30, $qty) \\gset
		SELECT pgmq.delete('p', :ids::bigint[])";
}

for my $case ([ 'consume', 'one', 1, 2000, 3 ], [ 'consume_batch', '100', 100, 150, 4 ])
{
	my ($name, $title, $qty, $rounds, $target) = @{$case};
	my $messages = sub { 9 * $qty * scaled($rounds) };

	compare(
		name => $name,
		title => "read and ack $title, 8 clients",
		unit => '/s',
		at_least => $target,
		against => 'pgmq',
		needs => 'pgmq',
		ours => sub {
			rate_after("$NEW_QUEUE;" . fill($messages->(), q{mq.send_batch('q'}) . 'ANALYZE mq.q_q',
				our_consumer($qty), transactions => scaled($rounds));
		},
		peer => sub {
			rate_after(
				"$NEW_PGMQ;" . fill($messages->(), q{pgmq.send_batch('p'}) . 'ANALYZE pgmq.q_p',
				pgmq_consumer($qty), transactions => scaled($rounds));
		});
}

# The rest are measured against our own rate on a clean standard queue.
sub rounds
{
	return scaled(5000);
}

sub backlog
{
	return fill(9 * rounds(), q{mq.send_batch('q'});
}

sub consume_after
{
	my ($preparation) = @_;

	# The first read of a queue since the server started steps over all that is hidden.
	return rate_after("$preparation; SELECT mq.pop('q')",
		our_consumer(1), transactions => rounds());
}

sub compare_with_clean
{
	my ($name, $title, $target, $ours) = @_;

	compare(
		name => $name,
		title => $title,
		unit => '/s',
		at_least => $target,
		against => 'clean queue',
		ours => $ours,
		peer => sub { consume_after("$NEW_QUEUE;" . backlog() . 'CHECKPOINT') });
	return;
}

compare_with_clean(
	'behind_delayed',
	'read and ack behind a million delayed',
	0.8,
	sub {
		consume_after("$NEW_QUEUE;"
			  . fill(scaled(1_000_000), q{mq.send_batch('q'}, ', delay => 3600')
			  . backlog()
			  . 'CHECKPOINT');
	});

compare_with_clean(
	'behind_held',
	'read and ack behind a million held',
	0.8,
	sub {
		my $hold = fill(100_000, q{mq.send_batch('q'})
		  . q{SELECT count(*) FROM mq.read('q', 3600, 100000);};

		consume_after("$NEW_QUEUE;" . $hold x scaled(10) . backlog() . 'CHECKPOINT');
	});

compare_with_clean(
	'old_snapshot',
	'read and ack under an old snapshot',
	0.8,
	sub {
		sql("$NEW_QUEUE;" . backlog() . fill(scaled(200_000), q{mq.send_batch('q'}));

		# One transaction keeps the first message, and its snapshot, throughout.
		open my $slow_job, '|-', 'psql -XAtq --output=/dev/null' or die "could not run psql: $!\n";
		$slow_job->autoflush(1);
		print {$slow_job} "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT mq.read('q', 3600);\n";
		pgbench(our_consumer(100), transactions => scaled(2000));
		my $rate = consume_after('CHECKPOINT');
		close $slow_job or die "psql failed\n";
		return $rate;
	});

my $NEW_FIFO = q{SELECT mq.drop('q'); SELECT mq.create('q', fifo => true);};

sub fill_groups
{
	my ($count, $groups) = @_;

	return fill($count, q{mq.send_batch('q'},
		", group_ids => ARRAY(SELECT ((100 * i + j) % $groups)::text FROM generate_series(0, 99) AS j)");
}

compare_with_clean(
	'fifo', 'FIFO, 100,000 messages in 1,000 groups',
	0.5, sub { consume_after($NEW_FIFO . fill_groups(20 * rounds(), 1000) . 'CHECKPOINT') });

compare_with_clean(
	'fifo_blocked',
	'FIFO, behind a blocked group 200,000 deep',
	0.5,
	sub {
		consume_after($NEW_FIFO
			  . fill(scaled(200_000), q{mq.send_batch('q'})
			  . q{SELECT mq.read('q', 3600);}
			  . fill_groups(20 * rounds(), 1000)
			  . 'CHECKPOINT');
	});

compare(
	name => 'fifo_one_group',
	title => 'FIFO, one group, 1 client',
	unit => '/s',
	at_least => 0.5,
	against => 'clean queue',
	ours => sub {
		rate_after($NEW_FIFO . backlog(), our_consumer(1), clients => 1, transactions => 8 * rounds());
	},
	peer => sub {
		rate_after("$NEW_QUEUE;" . backlog(),
			our_consumer(1), clients => 1, transactions => 8 * rounds());
	});

# The median time from a send to the return of a reader that was waiting.
sub wake_up_ms
{
	my ($send, $read) = @_;
	my $count = 21;

	open my $sender, '|-', 'psql -XAtq --output=/dev/null' or die "could not run psql: $!\n";
	print {$sender} "SET synchronous_commit = off;\n",
	  "SELECT pg_sleep(0.11 + random() / 10);\nSELECT $send, to_jsonb(clock_timestamp()));\n" x $count;
	$sender->flush;
	my $delays = sql(
		"SELECT 1000 * extract(epoch FROM clock_timestamp() - (message #>> '{}')::timestamptz)
		 FROM $read;\n" x $count);
	close $sender or die "psql failed\n";
	return median(split /\n/, $delays);
}

compare(
	name => 'wake_up',
	title => 'send to waiting reader, median',
	unit => 'ms',
	at_most => 1 / 25,
	against => 'pgmq',
	needs => 'pgmq',
	before => "$NEW_QUEUE; $NEW_PGMQ",
	ours => sub { wake_up_ms(q{mq.send('q'}, q{mq.read('q', 600, wait => 10)}) },
	peer => sub { wake_up_ms(q{pgmq.send('p'}, q{pgmq.read_with_poll('p', 600, 1, 10)}) });

1;
