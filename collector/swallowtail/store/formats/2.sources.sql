-- What tells a file from a later one on the same inode, and a short copy from a whole one.
ALTER TABLE cursors ADD COLUMN born_ns BIGINT DEFAULT 0;
ALTER TABLE cursors ADD COLUMN promised BIGINT DEFAULT 0;
