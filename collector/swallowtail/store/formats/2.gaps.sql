-- The size of a loss that is measured in events.
ALTER TABLE gaps ADD COLUMN events BIGINT;
ALTER TABLE gaps ADD COLUMN since TIMESTAMP;

-- Health
ALTER TABLE ledgers ADD COLUMN deleted_at TIMESTAMP;
ALTER TABLE ledgers ADD COLUMN is_dropped BOOLEAN DEFAULT false;
ALTER TABLE ledgers ADD COLUMN shipped_from VARCHAR;
CREATE TABLE evidence (
    id VARCHAR NOT NULL, first_write TIMESTAMP, last_write TIMESTAMP, writes BIGINT, pauses JSON,
    lines BIGINT, rejected BIGINT, tags_refused BIGINT, rejected_share DOUBLE,
    rejecting_since TIMESTAMP, rejected_at TIMESTAMP, tags_refused_at TIMESTAMP,
    retired_at TIMESTAMP
);
