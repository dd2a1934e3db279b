-- Times are in UTC. There are no keys or indexes: one writer keeps ids unique, and an index
-- would have to fit in memory.

CREATE TABLE format (version INTEGER NOT NULL);

CREATE TABLE events (
    id BIGINT NOT NULL, time TIMESTAMP NOT NULL, received TIMESTAMP NOT NULL,
    host VARCHAR NOT NULL, service VARCHAR NOT NULL, tag VARCHAR, failure BOOLEAN NOT NULL,
    level VARCHAR, message VARCHAR NOT NULL, error_type VARCHAR, error VARCHAR, traceback VARCHAR,
    corruption VARCHAR, database VARCHAR, contention BOOLEAN NOT NULL,
    fingerprint VARCHAR NOT NULL, fields VARCHAR NOT NULL, version VARCHAR, weight INTEGER NOT NULL,
    source VARCHAR NOT NULL, line BIGINT NOT NULL, cut BOOLEAN NOT NULL, catch_up BOOLEAN NOT NULL,
    feed VARCHAR NOT NULL
);

-- Rollups, which outlive the events. `fingerprint` is set only where `tag` is null.
CREATE TABLE hourly (
    hour TIMESTAMP NOT NULL, tag VARCHAR, fingerprint VARCHAR, host VARCHAR NOT NULL,
    service VARCHAR NOT NULL, version VARCHAR, feed VARCHAR NOT NULL,
    events BIGINT NOT NULL, failures BIGINT NOT NULL,
    first_seen TIMESTAMP NOT NULL, last_seen TIMESTAMP NOT NULL, last_failure TIMESTAMP
);
CREATE TABLE damage (
    minute TIMESTAMP NOT NULL, host VARCHAR NOT NULL, engine VARCHAR NOT NULL, database VARCHAR,
    tag VARCHAR, service VARCHAR NOT NULL, feed VARCHAR NOT NULL, events BIGINT NOT NULL,
    first_seen TIMESTAMP NOT NULL, last_seen TIMESTAMP NOT NULL
);
CREATE TABLE activity (feed VARCHAR NOT NULL, hour TIMESTAMP NOT NULL);

-- Reading
CREATE TABLE cursors (
    id VARCHAR NOT NULL, family VARCHAR, pattern VARCHAR, path VARCHAR, inode UBIGINT, size BIGINT,
    mtime_ns BIGINT, head_length INTEGER, head_crc BIGINT, head_lines VARCHAR, tail_crc BIGINT,
    "offset" BIGINT, resume BIGINT, line BIGINT, open_lines BIGINT, open_events JSON,
    open_flaws VARCHAR[], unread BIGINT, first_read BIGINT, gone_at TIMESTAMP, bookmark VARCHAR
);
CREATE TABLE ledgers (
    id VARCHAR NOT NULL, pattern VARCHAR, lines BIGINT, events BIGINT, flaws JSON, error VARCHAR,
    error_since TIMESTAMP, last_write TIMESTAMP, siblings_after_ns BIGINT
);
CREATE TABLE sources (
    id VARCHAR NOT NULL, first_seen TIMESTAMP, last_write TIMESTAMP, unmatched_since TIMESTAMP,
    expect_every DOUBLE, remote BOOLEAN
);
CREATE TABLE gaps (id VARCHAR NOT NULL, family VARCHAR, time TIMESTAMP, bytes BIGINT, reason VARCHAR);
CREATE TABLE receipts (
    id UUID NOT NULL, received TIMESTAMP, event BIGINT, revision BIGINT, failed_as VARCHAR
);
CREATE TABLE marks (id VARCHAR NOT NULL, value VARCHAR);

-- Alerting
CREATE TABLE alerts (
    id VARCHAR NOT NULL, rule VARCHAR, subject VARCHAR, severity VARCHAR, state VARCHAR,
    tag VARCHAR, domain VARCHAR, owner VARCHAR, summary VARCHAR, details VARCHAR[], count BIGINT,
    hosts VARCHAR[], services VARCHAR[], first_seen TIMESTAMP, last_seen TIMESTAMP,
    opened_at TIMESTAMP, last_arrival TIMESTAMP, sample VARCHAR, traceback VARCHAR,
    specimen VARCHAR, incident VARCHAR, regressions INTEGER, late BOOLEAN, catch_up BOOLEAN,
    memo JSON, changed_by VARCHAR, changed_at TIMESTAMP, due VARCHAR, due_since TIMESTAMP,
    withheld VARCHAR, first_told_at TIMESTAMP, told_at TIMESTAMP, told_count BIGINT,
    told VARCHAR[], rung INTEGER, handed_to VARCHAR
);
CREATE TABLE timeline (
    id BIGINT NOT NULL, alert VARCHAR, time TIMESTAMP, kind VARCHAR, text VARCHAR, "by" VARCHAR
);
CREATE TABLE specimens (
    id VARCHAR NOT NULL, engine VARCHAR, host VARCHAR, database VARCHAR, first_seen TIMESTAMP,
    last_seen TIMESTAMP, events BIGINT, collateral BIGINT, tags VARCHAR[], services VARCHAR[]
);
CREATE TABLE runs (
    id VARCHAR NOT NULL, tag VARCHAR, entity VARCHAR, failures BIGINT, first_seen TIMESTAMP,
    last_seen TIMESTAMP, last_arrival TIMESTAMP
);
CREATE TABLE retries (id VARCHAR NOT NULL, succeeded BOOLEAN, healed BIGINT, last_healed TIMESTAMP);
CREATE TABLE windows (id VARCHAR NOT NULL, rule VARCHAR, arrivals BIGINT[][]);
CREATE TABLE owners (id VARCHAR NOT NULL, sent JSON);
CREATE TABLE silences (
    id VARCHAR NOT NULL, matchers JSON, reason VARCHAR, "by" VARCHAR, starts TIMESTAMP,
    ends TIMESTAMP
);
CREATE TABLE outbox (
    id VARCHAR NOT NULL, receiver VARCHAR, owner VARCHAR, notice JSON, alerts VARCHAR[],
    created TIMESTAMP, state VARCHAR, attempts INTEGER, next_attempt TIMESTAMP, finished TIMESTAMP,
    error VARCHAR, stuck BOOLEAN, refused BOOLEAN, covered BOOLEAN, tried VARCHAR[]
);
