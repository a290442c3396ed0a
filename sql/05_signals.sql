-- COMMIT PREPARED runs no code of ours, and may come after a restart.  So what a
-- prepared transaction has to signal is a row, which commits with it.

CREATE TABLE sync_ext.prepared_signals (channel name NOT NULL) USING heap;
ALTER TABLE sync_ext.prepared_signals REPLICA IDENTITY FULL;
COMMENT ON TABLE sync_ext.prepared_signals IS
    'internal: the channels that prepared transactions have yet to signal';

