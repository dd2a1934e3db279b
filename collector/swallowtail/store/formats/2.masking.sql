-- It has a row while the store may hold secrets that format 1's masking missed.
CREATE TABLE unmasked (format INTEGER NOT NULL);
INSERT INTO unmasked SELECT 1 WHERE EXISTS (FROM hourly) OR EXISTS (FROM alerts);
