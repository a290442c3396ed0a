# A sync and the transactions around it: late commits, purges and old snapshots.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v text);
	INSERT INTO t VALUES (1, 'old'), (2, 'old');
	SELECT sync.enable('t');
}
setup
{
	CREATE TABLE client AS SELECT sync.pull('t') ->> 'cursor' AS cursor,
		(sync.query('t') ->> 'startedAt')::bigint AS last_sync;
	CREATE FUNCTION show(page json) RETURNS text LANGUAGE sql AS $$
		SELECT concat(CASE WHEN page ->> 'reset' = 'true' THEN 'reset ' END,
			(SELECT string_agg(concat(i ->> 'id', '=', i ->> 'v'), ' ') FROM json_array_elements(page -> 'items') AS i))
	$$;
	CREATE FUNCTION pull(wait float8 DEFAULT 0) RETURNS text LANGUAGE sql AS $$
		WITH page AS MATERIALIZED (SELECT sync.pull('t', cursor, wait => wait) AS p FROM client)
		UPDATE client SET cursor = p ->> 'cursor' FROM page RETURNING show(p)
	$$;
	CREATE FUNCTION query() RETURNS text LANGUAGE sql AS $$
		WITH page AS MATERIALIZED (SELECT sync.query('t', last_sync) AS p FROM client)
		UPDATE client SET last_sync = (p ->> 'startedAt')::bigint FROM page RETURNING show(p)
	$$;
}

teardown
{
	DROP FUNCTION pull, query, show;
	DROP TABLE t, client;
}

session slow
step slow_begin { BEGIN; SELECT pg_current_xact_id() IS NULL; }
step slow_write { UPDATE t SET v = 'slow' WHERE id = 1; }
step slow_reset { SELECT sync.reset('t'); }
step slow_commit { COMMIT; }

session fast
step short_ttl { SELECT sync.configure('t', delta_ttl => '1 microsecond'); }
step fast_write { UPDATE t SET v = 'fast' WHERE id = 2; }
step many_writes { DO $$ BEGIN FOR i IN 1..250 LOOP UPDATE t SET v = 'many' WHERE id = 2; COMMIT; END LOOP; END $$; }
step purge { SELECT sync.purge('t'); }
step other_sync { SELECT show(sync.query('t', last_sync)) FROM client; }

session reader
step pull { SELECT pull(); }
step query { SELECT query(); }
step freeze { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step thaw { COMMIT; }

# An open transaction neither delays nor repeats others, and its late commit arrives.
permutation slow_begin slow_write fast_write pull query pull query slow_commit pull query pull query

# Purging past an open transaction resets nobody; purging its change resets who lacks it.
permutation short_ttl slow_begin slow_write fast_write pull purge pull slow_commit pull purge pull
permutation short_ttl slow_begin slow_write fast_write pull purge slow_commit purge pull

# Nor does a transaction that never wrote to the table.
permutation short_ttl slow_begin fast_write pull purge slow_commit purge pull
permutation short_ttl slow_begin fast_write pull slow_commit purge pull

# Of many purged transactions only the last are listed, and a missed one still counts.
permutation short_ttl slow_begin slow_write many_writes pull slow_commit purge pull
permutation short_ttl many_writes slow_begin fast_write pull slow_commit purge pull

# An old snapshot gives a time that is safe, though newer marks exist.
permutation freeze fast_write other_sync query thaw query

# A reset takes effect when it commits.
permutation slow_begin slow_reset pull query slow_commit pull query pull query
