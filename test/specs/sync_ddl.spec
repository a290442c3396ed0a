# DDL on a versioned table that waits, or that others would wait for.

setup
{
	CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
	CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
	CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
	INSERT INTO t VALUES (1), (2);
	SELECT sync.enable('t');
}
setup
{
	CREATE TABLE client AS SELECT sync.pull('t') ->> 'cursor' AS cursor;
}

teardown
{
	DROP TABLE IF EXISTS t, t1, client;
}

session holder
step hold_snapshot { BEGIN; SELECT count(*) FROM t; }
step lock_table { BEGIN; LOCK t; }
step lock_index { BEGIN; REINDEX TABLE sync_ext.t_delta; }
step release { COMMIT; }

session owner
setup { SET application_name = 'detaching'; }
step detach { ALTER TABLE t DETACH PARTITION t1 CONCURRENTLY; }
step detach_ended { }

session reader
step cancel { SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'detaching'; }
step pull
{
	SELECT p -> 'reset' AS reset, jsonb_path_query_array(p, '$.items[*].id') AS ids
	FROM client, to_jsonb(sync.pull('t', cursor)) AS p;
}
step monitor
{
	SELECT tbl, delta_rows, (SELECT count(*) FROM sync_ext.health WHERE object = 't') AS problems
	FROM sync.tables;
}

# The rows are gone once the first half of a concurrent detach has committed.
permutation hold_snapshot detach(cancel) cancel detach_ended release pull

# Monitoring waits for no lock, and goes without the figures.
permutation lock_table monitor release monitor
permutation lock_index monitor release
