# A create whose key is taken, and given up again, while it runs.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v text);
	SELECT sync.enable('t');
	CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF current_setting('application_name') LIKE '%creator' THEN
			PERFORM pg_advisory_xact_lock(TG_ARGV[0]::int);
		END IF;
		RETURN NEW;
	END
	$$;
	CREATE TRIGGER first BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pause(1);
	CREATE TRIGGER last AFTER INSERT ON t EXECUTE FUNCTION pause(2);
}

teardown
{
	DROP TABLE t;
	DROP FUNCTION pause;
}

session creator
setup { SET application_name = 'creator'; }
step put { SELECT sync.put('t', jsonb_build_object('id', 1, 'v', 'put')) ->> 'status' AS status; }

session other
step hold { SELECT pg_advisory_lock(1), pg_advisory_lock(2); }
step insert { INSERT INTO t VALUES (1, 'other'); }
step let_insert {
	DO $$
	BEGIN
		PERFORM pg_advisory_unlock(1);
		WHILE NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 2 AND NOT granted) LOOP
		END LOOP;
	END
	$$;
}
step delete { DELETE FROM t; }
step release { SELECT pg_advisory_unlock(2); }
step show { SELECT id, v, _version FROM t; }

permutation hold put insert let_insert delete release show
