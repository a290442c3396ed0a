# Writers that meet on one key.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v text);
	INSERT INTO t VALUES (1, 'old');
	SELECT sync.enable('t');
	CREATE FUNCTION brief(result json) RETURNS text LANGUAGE sql AS $$
		SELECT concat_ws(' ', result ->> 'status', result -> 'item' ->> 'v', result -> 'item' ->> '_version')
	$$;
	CREATE FUNCTION edit(v text) RETURNS jsonb LANGUAGE sql AS $$
		SELECT jsonb_build_object('id', 1, '_version', 1, 'v', v)
	$$;
	CREATE FUNCTION put() RETURNS text LANGUAGE sql AS $$
		SELECT brief(sync.put('t', jsonb_build_object('id', 2, 'v', 'same')))
	$$;
	CREATE FUNCTION push() RETURNS text LANGUAGE sql AS $$
		SELECT brief(sync.push(ARRAY['t']::regclass[], jsonb_build_array(
			jsonb_build_object('id', 1, 'table', 't', 'op', 'update', 'item', edit('pushed'))), 'phone') -> 0)
	$$;
}

teardown
{
	DROP FUNCTION brief, edit, put, push;
	DROP TABLE t;
}

session a
step in_table { SELECT sync.configure('t', tombstones => 'in_table'); }
step short_ttl { SELECT sync.configure('t', base_ttl => '1 microsecond'); }
step a_begin { BEGIN; }
step a_delete { DELETE FROM t; }
step a_lock { SELECT id FROM t FOR UPDATE; }
step a_update { UPDATE t SET v = 'a'; }
step a_create { SELECT put(); }
step a_push { SELECT push(); }
step a_purge { SELECT sync.purge('t'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_insert { INSERT INTO t VALUES (1, 'b') RETURNING _version; }
step b_upsert { INSERT INTO t VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET v = 'b'; }
step b_upsert_id { INSERT INTO t VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET v = 'b' RETURNING id; }
step b_upsert_version { INSERT INTO t VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET v = 'b' RETURNING _version; }
step b_upsert_row { INSERT INTO t VALUES (1, 'b') ON CONFLICT (id) DO UPDATE SET v = 'b' RETURNING to_json(t) -> '_version' AS version; }
step b_update { SELECT brief(sync.update('t', edit('b'))); }
step b_create { SELECT put(); }
step b_push { SELECT push(); }
step b_freeze { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step b_end { ROLLBACK; }
step show { SELECT id, v, _version, _deleted, (SELECT count(*) FROM sync_ext.t_tombstones) AS tombstones FROM t ORDER BY id; }

# An insert that waits for a delete goes on from its tombstone.
permutation a_begin a_delete b_insert a_commit show
permutation a_begin a_delete b_insert a_rollback show
permutation in_table a_begin a_delete b_insert a_commit show

# So does an upsert whose row is deleted after its BEFORE trigger has run.
permutation a_begin a_lock b_upsert a_delete a_commit show
permutation in_table a_begin a_lock b_upsert a_delete a_commit show

# It never returns a version that the row does not have.
permutation a_begin a_lock b_upsert_id a_delete a_commit show
permutation a_begin a_lock b_upsert_version a_delete a_commit b_upsert_version show
permutation a_begin a_lock b_upsert_row a_delete a_commit b_upsert_row show

# A writer does not wait for a purge of its key's tombstone.
permutation short_ttl a_delete a_begin a_purge b_insert a_commit show

# A mutation waits for the row, and then judges what it has become.
permutation a_begin a_update b_update a_commit show
permutation a_begin a_update b_update a_rollback show
permutation a_begin a_delete b_update a_commit
permutation b_freeze a_update b_update b_end

# A retry that overtakes its first attempt applies once.
permutation a_begin a_create b_create a_commit show
permutation a_begin a_push b_push a_commit show
