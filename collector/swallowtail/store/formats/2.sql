-- Where an error was raised. Stored events get theirs once they are masked.
ALTER TABLE events ADD COLUMN origin VARCHAR;
ALTER TABLE alerts ADD COLUMN origin JSON;

-- Whether a specimen repeats an earlier one, and the tag whose cap a window counts against.
ALTER TABLE specimens ADD COLUMN repeat BOOLEAN DEFAULT false;
ALTER TABLE windows ADD COLUMN tag VARCHAR;

-- News, and an alert's names outside the store. Pages that are open keep the names that they have.
ALTER TABLE alerts ADD COLUMN key VARCHAR;
ALTER TABLE alerts ADD COLUMN version BIGINT;
ALTER TABLE alerts ADD COLUMN told_version BIGINT;
ALTER TABLE alerts ADD COLUMN news JSON;
ALTER TABLE alerts ADD COLUMN unheard_hosts VARCHAR[];
ALTER TABLE alerts ADD COLUMN announced_at TIMESTAMP;
ALTER TABLE alerts ADD COLUMN spread_told_at TIMESTAMP;
ALTER TABLE alerts ADD COLUMN rewound VARCHAR;
ALTER TABLE alerts ADD COLUMN page VARCHAR;
ALTER TABLE alerts ADD COLUMN labels JSON;
ALTER TABLE alerts ADD COLUMN requests VARCHAR[];
CREATE OR REPLACE TABLE alerts AS SELECT * REPLACE (
    left(md5(id || first_seen), 6) AS key, 0::BIGINT AS version, 0::BIGINT AS told_version,
    []::VARCHAR[] AS unheard_hosts, first_told_at AS announced_at, incident AS page,
    json_object(
        'incident', incident, 'severity', severity, 'owner', owner,
        'tag', if(rule LIKE 'corruption%', '', coalesce(tag, ''))
    ) AS labels,
    []::VARCHAR[] AS requests
) FROM alerts;

ALTER TABLE owners ADD COLUMN sent_critical JSON DEFAULT '[]';

-- An open `not-healing` alert counts the failures of its tag's longest runs, so it has had those.
CREATE OR REPLACE TABLE runs AS
SELECT runs.*, false AS overflow, coalesce(
    sum(failures) OVER (PARTITION BY runs.tag ORDER BY failures DESC ROWS UNBOUNDED PRECEDING)
    <= alerts.count, false
) AS reported
FROM runs LEFT JOIN alerts
    ON alerts.rule = 'not-healing' AND alerts.subject = runs.tag AND alerts.state <> 'resolved';

-- A silence that names one alert belongs to that alert's incident.
CREATE OR REPLACE TABLE silences AS
SELECT silences.*, alerts.incident, alerts.version, alerts.severity
FROM silences LEFT JOIN alerts ON alerts.id = (silences.matchers ->> 'id');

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

-- The size of a loss that is measured in events.
ALTER TABLE gaps ADD COLUMN events BIGINT;
ALTER TABLE gaps ADD COLUMN since TIMESTAMP;

-- Health
ALTER TABLE ledgers ADD COLUMN deleted_at TIMESTAMP;
ALTER TABLE ledgers ADD COLUMN is_dropped BOOLEAN DEFAULT false;
ALTER TABLE ledgers ADD COLUMN shipped_from VARCHAR;
ALTER TABLE ledgers ADD COLUMN past JSON;
ALTER TABLE ledgers ADD COLUMN recognition JSON;
CREATE TABLE evidence (
    id VARCHAR NOT NULL, first_write TIMESTAMP, last_write TIMESTAMP, writes BIGINT, pauses JSON,
    lines BIGINT, rejected BIGINT, tags_refused BIGINT, rejected_share DOUBLE,
    rejecting_since TIMESTAMP, rejected_at TIMESTAMP, tags_refused_at TIMESTAMP,
    retired_at TIMESTAMP
);

-- The steps of the upgrade that are left for storage/upgrade/. `through` is an event's id.
CREATE TABLE upgrade (step VARCHAR NOT NULL, through BIGINT NOT NULL);
INSERT INTO upgrade SELECT unnest(['secrets', 'events', 'expired', 'alerts']), 0
WHERE EXISTS (FROM hourly) OR EXISTS (FROM alerts);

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
    specimen VARCHAR, placed BOOLEAN NOT NULL,
    tag VARCHAR, feed VARCHAR, issue VARCHAR
);
INSERT INTO locks
SELECT date_trunc('minute', time), host, coalesce(tag, fingerprint),
    parse_filename(coalesce(fields ->> 'db', fields ->> 'database', fields ->> 'db_path')),
    service, version, sum(weight), min(time), max(time), NULL, false, tag, feed, NULL
FROM events WHERE contention GROUP BY ALL;

-- Collateral whose events have expired is known only by its number. Specimens that overlap on one
-- host had each counted all of it, so the one that counted most keeps it.
INSERT INTO locks
SELECT date_trunc('minute', first_seen), host, NULL, parse_filename(database), NULL, NULL,
    collateral - stored, first_seen, first_seen, NULL, false, NULL, NULL, NULL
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

-- What tells a file from a later one on the same inode, and a short copy from a whole one.
ALTER TABLE cursors ADD COLUMN born_ns BIGINT DEFAULT 0;
ALTER TABLE cursors ADD COLUMN promised BIGINT DEFAULT 0;
-- How far a journal is known to have been read, beyond its last wanted entry.
ALTER TABLE cursors ADD COLUMN watched_until TIMESTAMP;
ALTER TABLE cursors ADD COLUMN sequence JSON;

-- Environments
ALTER TABLE events ADD COLUMN environment VARCHAR;
ALTER TABLE hourly ADD COLUMN environment VARCHAR;
ALTER TABLE alerts ADD COLUMN environment VARCHAR;
ALTER TABLE damage ADD COLUMN environment VARCHAR;
ALTER TABLE locks ADD COLUMN environment VARCHAR;
ALTER TABLE specimens ADD COLUMN environment VARCHAR;
ALTER TABLE windows ADD COLUMN environment VARCHAR;
ALTER TABLE runs ADD COLUMN environment VARCHAR;
ALTER TABLE runs ADD COLUMN feed VARCHAR;
ALTER TABLE sources ADD COLUMN environment VARCHAR;
CREATE TABLE environments (id VARCHAR NOT NULL, service VARCHAR, last_seen TIMESTAMP);

-- What an alert says of its issue, and of its sample.
ALTER TABLE alerts ADD COLUMN occurrence JSON DEFAULT '{}';
ALTER TABLE alerts ADD COLUMN awaits_trace BOOLEAN DEFAULT false;
ALTER TABLE alerts ADD COLUMN issue VARCHAR;
ALTER TABLE alerts ADD COLUMN issue_change VARCHAR;

-- This reason is recognised by its text, which is `NOT_NOTIFIED` in alerts/news.py.
UPDATE alerts SET withheld = 'it was found in logs that were read with notifications off'
WHERE withheld = 'it was read with --no-notify';

-- The handler that swallowed an error.
ALTER TABLE events ADD COLUMN site VARCHAR;

-- Issues. A failure keeps the issue that it was first given, and a merge changes only `issues`.
ALTER TABLE events ADD COLUMN issue VARCHAR;
ALTER TABLE hourly ADD COLUMN issue VARCHAR;
CREATE TABLE issues (
    id VARCHAR NOT NULL, title VARCHAR, state VARCHAR, tag VARCHAR, error_type VARCHAR,
    is_mere_warning BOOLEAN, origin JSON, site JSON, has_app_frame BOOLEAN,
    fingerprints VARCHAR[], heads VARCHAR[], services VARCHAR[], environments VARCHAR[],
    quiet_environments VARCHAR[], count BIGINT, first_seen TIMESTAMP, last_seen TIMESTAMP,
    opened_at TIMESTAMP, last_arrival TIMESTAMP, regressed_at TIMESTAMP, seen_at TIMESTAMP,
    assignee VARCHAR, link VARCHAR, merged_into VARCHAR, is_overflow BOOLEAN, resolution JSON,
    mute JSON, provisional JSON, requests VARCHAR[]
);
ALTER TABLE issues ADD COLUMN is_remnant BOOLEAN;
ALTER TABLE issues ADD COLUMN counted_from TIMESTAMP;
CREATE TABLE issue_timeline (
    id BIGINT NOT NULL, issue VARCHAR, time TIMESTAMP, kind VARCHAR, text VARCHAR, "by" VARCHAR
);

-- What lets a crash count once, although several layers log it.
ALTER TABLE events ADD COLUMN unstamped BOOLEAN DEFAULT false;
ALTER TABLE events ADD COLUMN echo_of BIGINT;

-- Where an issue's message may hold a name.
ALTER TABLE issues ADD COLUMN slots VARCHAR[] DEFAULT [];

-- The container that an event comes from.
ALTER TABLE events ADD COLUMN namespace VARCHAR;
ALTER TABLE events ADD COLUMN pod VARCHAR;
ALTER TABLE events ADD COLUMN container VARCHAR;
ALTER TABLE events ADD COLUMN node VARCHAR;

-- What a span or a log record has said of an exception, so that the rest of its trace can find it.
ALTER TABLE receipts ADD COLUMN mention VARCHAR;
ALTER TABLE issues ADD COLUMN swallowed BOOLEAN DEFAULT false;

-- What a collector of a pair compares with its peer's notices.
ALTER TABLE alerts ADD COLUMN pairing JSON;
ALTER TABLE outbox ADD COLUMN claims JSON;

-- People's actions in a pair.
ALTER TABLE alerts ADD COLUMN in_pair JSON;
ALTER TABLE issues ADD COLUMN number BIGINT;
ALTER TABLE issues ADD COLUMN decisions JSON;
CREATE TABLE owed_actions (id VARCHAR NOT NULL, position BIGINT, since TIMESTAMP, action JSON);
CREATE TABLE waiting_actions (id VARCHAR NOT NULL, position BIGINT, since TIMESTAMP, action JSON);
CREATE TABLE received_actions (id VARCHAR NOT NULL, time TIMESTAMP);
CREATE TABLE peer_names (id VARCHAR NOT NULL, subject JSON);
