-- Each minute of damage names its specimen. A row that is not `placed` has changed since that was
-- worked out, as all have here: the rules place them when they next run.
ALTER TABLE damage ADD COLUMN specimen VARCHAR;
ALTER TABLE damage ADD COLUMN placed BOOLEAN DEFAULT false;
UPDATE damage SET specimen = (
    SELECT min(s.id) FROM specimens s
    WHERE s.host = damage.host AND s.engine = damage.engine
        AND s.database IS NOT DISTINCT FROM damage.database
        AND damage.first_seen BETWEEN s.first_seen AND s.last_seen
);

-- Lock errors by the minute. `specimen` is the one whose collateral they are, if any.
CREATE TABLE locks (
    minute TIMESTAMP NOT NULL, host VARCHAR NOT NULL, key VARCHAR, database VARCHAR,
    service VARCHAR, version VARCHAR, events BIGINT NOT NULL,
    first_seen TIMESTAMP NOT NULL, last_seen TIMESTAMP NOT NULL,
    specimen VARCHAR, placed BOOLEAN NOT NULL
);
INSERT INTO locks
SELECT date_trunc('minute', time), host, coalesce(tag, fingerprint),
    parse_filename(coalesce(fields ->> 'db', fields ->> 'database', fields ->> 'db_path')),
    service, version, sum(weight), min(time), max(time), NULL, false
FROM events WHERE contention GROUP BY ALL;

-- Collateral whose events have expired is known only by its number. Specimens that overlap on one
-- host had each counted all of it, so the one that counted most keeps it.
INSERT INTO locks
SELECT date_trunc('minute', first_seen), host, NULL, parse_filename(database), NULL, NULL,
    collateral - stored, first_seen, first_seen, NULL, false
FROM (
    SELECT *, (
        SELECT coalesce(sum(l.events), 0) FROM locks l WHERE l.host = s.host
            AND l.last_seen >= s.first_seen - INTERVAL 10 MINUTE
            AND l.first_seen <= s.last_seen + INTERVAL 10 MINUTE
    ) AS stored
    FROM specimens s WHERE collateral > 0 AND NOT EXISTS (
        FROM specimens other WHERE other.host = s.host
            AND (other.collateral, other.id) > (s.collateral, s.id)
            AND other.first_seen <= s.last_seen + INTERVAL 10 MINUTE
            AND other.last_seen >= s.first_seen - INTERVAL 10 MINUTE
    )
) WHERE collateral > stored;
