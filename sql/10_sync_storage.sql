-- What versioning keeps beside the side tables.  These tables hold xids and
-- LSNs, which mean nothing in another cluster, so none is dumped.

CREATE TABLE sync_ext.states (
    origin bigint NOT NULL,
    serial bigint NOT NULL,
    epoch bigint NOT NULL,
    reset_xid bigint NOT NULL,
    enabled_ms bigint NOT NULL,
    reset_at timestamptz NOT NULL,
    purged_rows bigint NOT NULL,
    delta oid NOT NULL,
    loss_bound bytea NOT NULL,
    latest_losses bytea NOT NULL,
    reset_reason text
) USING heap;
CREATE INDEX states_index ON sync_ext.states (delta);
COMMENT ON TABLE sync_ext.states IS
    'internal: each versioned table''s last reset, and how far it has been purged';

CREATE TABLE sync_ext.marks (
    at bigint NOT NULL,
    lineage bigint NOT NULL,
    up_since bigint NOT NULL,
    horizon bytea NOT NULL
) USING heap;
CREATE INDEX marks_index ON sync_ext.marks (at);
COMMENT ON TABLE sync_ext.marks IS
    'internal: the snapshots that the times given out by sync.query stand for';

CREATE TABLE sync_ext.runs (
    began_at timestamptz NOT NULL,
    origin bigint NOT NULL,
    previous_end pg_lsn NOT NULL
) USING heap;
CREATE INDEX runs_index ON sync_ext.runs (began_at);
COMMENT ON TABLE sync_ext.runs IS
    'internal: the starts of the primary, and how much WAL from before each of them survived';

CREATE UNLOGGED TABLE sync_ext.canary () USING heap;
COMMENT ON TABLE sync_ext.canary IS
    'internal: has a row unless there has been a recovery since the last of sync_ext.runs';

