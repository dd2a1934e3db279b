-- Shippers, and how far the events of each are stored.
CREATE TABLE shippers (
    id VARCHAR NOT NULL, host VARCHAR, spool VARCHAR, feed VARCHAR, since TIMESTAMP,
    heard TIMESTAMP, holds_feed BOOLEAN, follows VARCHAR, expect_every DOUBLE, has_stopped BOOLEAN,
    first_sequence BIGINT, sequence BIGINT, last_stored TIMESTAMP, unplaced_through BIGINT,
    presumed_lost VARCHAR[]
);
CREATE TABLE shipper_positions (
    id VARCHAR NOT NULL, host VARCHAR, spool VARCHAR, key VARCHAR, value VARCHAR,
    open_receipts VARCHAR[]
);
