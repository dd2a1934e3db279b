-- What tells a file from a later one on the same inode, and a short copy from a whole one.
ALTER TABLE cursors ADD COLUMN born_ns BIGINT DEFAULT 0;
ALTER TABLE cursors ADD COLUMN promised BIGINT DEFAULT 0;
-- How far a journal is known to have been read, beyond its last wanted entry.
ALTER TABLE cursors ADD COLUMN watched_until TIMESTAMP;
ALTER TABLE cursors ADD COLUMN sequence JSON;
