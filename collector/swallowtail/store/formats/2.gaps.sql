-- The size of a loss that is measured in events.
ALTER TABLE gaps ADD COLUMN events BIGINT;
ALTER TABLE gaps ADD COLUMN since TIMESTAMP;
