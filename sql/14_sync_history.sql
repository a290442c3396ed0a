-- Looking at a versioned table's past.

CREATE FUNCTION sync.tombstones(tbl regclass) RETURNS SETOF json
LANGUAGE c AS 'MODULE_PATHNAME', 'sync_tombstones';
COMMENT ON FUNCTION sync.tombstones IS 'a table''s tombstones, for its owner';

CREATE FUNCTION sync_ext.describe_history(
    tbl regclass,
    OUT delta_table text, OUT keys text[], OUT key_operators oid[], OUT columns text[],
    OUT has_tenants boolean, OUT delta_ttl interval, OUT keeps_versions boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'sync_describe_history';
COMMENT ON FUNCTION sync_ext.describe_history IS
    'internal: what sync.delta needs to know of a table, for its owner';

-- An entry holds the row as it was before.  The row as it became is in the key's
-- next entry, or else still in the table.
CREATE FUNCTION sync.delta(
    tbl regclass,
    since timestamptz DEFAULT NULL,
    until timestamptz DEFAULT NULL,
    for_key jsonb DEFAULT NULL)
RETURNS TABLE (
    changed_at timestamptz, op text, key jsonb, version bigint, changed_by text, actor text,
    old_item jsonb, new_item jsonb,
    ds_pk text, ds_sk text, _ttl bigint, gsi_ds_pk text, gsi_ds_sk text)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY' SET IntervalStyle = 'postgres'
SET extra_float_digits = 1 SET bytea_output = 'hex'
SET jit = off -- compiling so wide a query takes longer than it saves
AS $function$
DECLARE
    history record := sync_ext.describe_history(tbl);
    key_columns text;
    key_match text;
    key_filter text;
    key_text text;
    item_columns text;
BEGIN
    IF for_key IS NOT NULL AND NOT (jsonb_typeof(for_key) = 'object' AND for_key ?& history.keys) THEN
        RAISE EXCEPTION 'BadRequest: for_key must be an object with the fields %', history.keys
            USING ERRCODE = 'SY002';
    END IF;

    SELECT string_agg(format('d.%I', name), ', ' ORDER BY n),
           string_agg(format('d.%1$I %2$s r.%1$I::%3$s', name, equals, type), ' AND '),
           string_agg(format('d.%1$I %2$s (SELECT %1$I FROM jsonb_populate_record(NULL::%3$s, $3))',
                             name, equals, history.delta_table), ' AND '),
           string_agg(format('to_jsonb(d.%I) #>> ''{}''', name), ', ' ORDER BY n)
    INTO key_columns, key_match, key_filter, key_text
    FROM unnest(history.keys, history.key_operators) WITH ORDINALITY AS keys (name, operator, n),
        LATERAL (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                 FROM pg_operator WHERE oid = operator) AS o (equals),
        LATERAL (SELECT format_type(atttypid, -1) FROM pg_attribute
                 WHERE attrelid = history.delta_table::regclass AND attname = name) AS a (type);

    SELECT string_agg(format('r.%I', name), ', ') INTO item_columns
    FROM unnest(history.columns) AS name;

    -- Rows become JSON last, and only if they are wanted: that is most of the work.
    RETURN QUERY EXECUTE format($query$
        WITH timed AS (
            -- A delete is stamped as its statement ends, which may have used the key again.
            SELECT d.*, d.*::%1$s AS "sync$entry",
                   least(d."sync$changed", CASE WHEN d."sync$op" = 'd' THEN
                       lead(d."sync$changed") OVER (PARTITION BY %2$s ORDER BY d."sync$logged_at") END) AS "sync$ms",
                   CASE WHEN $6 THEN d."sync$version" END AS "sync$rank"
            FROM %1$s AS d
            WHERE d."sync$op" <> 'l' AND ($3 IS NULL OR %4$s)
              AND ($1 IS NULL OR d."sync$changed" >= floor(extract(epoch FROM $1) * 1000)::float8)
        ), paired AS (
            SELECT d.*, to_timestamp(0) + d."sync$ms" * interval '1 ms' AS "sync$at",
                   lead(d."sync$entry") OVER (PARTITION BY %2$s
                       ORDER BY d."sync$ms", d."sync$rank", d."sync$logged_at") AS "sync$next"
            FROM timed AS d
        )
        SELECT d."sync$at", CASE d."sync$op" WHEN 'u' THEN 'update' WHEN 'd' THEN 'delete' ELSE 'insert' END,
               (SELECT to_jsonb(k.*) FROM (SELECT %2$s) AS k), d."sync$version", d."sync$role", d."sync$actor",
               CASE WHEN d."sync$op" IN ('u', 'd') THEN
                   (SELECT to_jsonb(i.*) FROM (SELECT %6$s FROM (SELECT d.*) AS r) AS i) END,
               CASE WHEN d."sync$op" = 'd' THEN NULL
                    WHEN (d."sync$next")._version = d."sync$version" THEN
                        (SELECT to_jsonb(i.*) FROM (SELECT %6$s FROM (SELECT (d."sync$next").*) AS r) AS i)
                    ELSE (SELECT to_jsonb(i.*) FROM (SELECT %6$s FROM %8$s AS r
                                                     WHERE r._version = d."sync$version" AND %3$s) AS i) END,
               a.day || CASE WHEN $7 THEN ':' || coalesce(%7$s, '') ELSE '' END, a.sort_key,
               floor(extract(epoch FROM d."sync$logged_at" + $4))::bigint,
               CASE WHEN $7 THEN a.day END, CASE WHEN $7 THEN a.sort_key END
        FROM paired AS d,
            LATERAL (SELECT $5 || to_char(d."sync$at", ':YYYY-MM-DD'),
                            to_char(d."sync$at", 'HH24:MI:SS:') || concat_ws('#', %5$s) || ':' || d."sync$version"
                    ) AS a (day, sort_key)
        WHERE $2 IS NULL OR d."sync$at" <= $2
        ORDER BY d."sync$ms", d."sync$rank", d."sync$logged_at"
        $query$,
        history.delta_table, key_columns, key_match, key_filter, key_text, item_columns,
        CASE WHEN NOT history.has_tenants THEN 'NULL::text'
             ELSE $$to_jsonb(d."sync$tenant") #>> '{}'$$ END,
        tbl)
    USING since, until, for_key, history.delta_ttl,
          (SELECT relname::text FROM pg_class WHERE oid = tbl),
          history.keeps_versions, history.has_tenants;
END
$function$;
COMMENT ON FUNCTION sync.delta IS 'a table''s retained changes, for its owner: the audit log';

