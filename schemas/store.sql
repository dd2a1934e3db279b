-- Store format 2. Times are in UTC. Written by `make schemas`.

CREATE TABLE activity (
    "feed" VARCHAR,
    "hour" TIMESTAMP
);

CREATE TABLE alerts (
    "id" VARCHAR,
    "rule" VARCHAR,
    "subject" VARCHAR,
    "severity" VARCHAR,
    "state" VARCHAR,
    "tag" VARCHAR,
    "domain" VARCHAR,
    "owner" VARCHAR,
    "summary" VARCHAR,
    "details" VARCHAR[],
    "count" BIGINT,
    "hosts" VARCHAR[],
    "services" VARCHAR[],
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "opened_at" TIMESTAMP,
    "last_arrival" TIMESTAMP,
    "sample" VARCHAR,
    "traceback" VARCHAR,
    "specimen" VARCHAR,
    "incident" VARCHAR,
    "regressions" INTEGER,
    "late" BOOLEAN,
    "catch_up" BOOLEAN,
    "memo" JSON,
    "changed_by" VARCHAR,
    "changed_at" TIMESTAMP,
    "due" VARCHAR,
    "due_since" TIMESTAMP,
    "withheld" VARCHAR,
    "first_told_at" TIMESTAMP,
    "told_at" TIMESTAMP,
    "told_count" BIGINT,
    "told" VARCHAR[],
    "rung" INTEGER,
    "handed_to" VARCHAR,
    "origin" JSON,
    "key" VARCHAR,
    "version" BIGINT,
    "told_version" BIGINT,
    "news" JSON,
    "unheard_hosts" VARCHAR[],
    "announced_at" TIMESTAMP,
    "spread_told_at" TIMESTAMP,
    "rewound" VARCHAR,
    "page" VARCHAR,
    "labels" JSON,
    "requests" VARCHAR[],
    "environment" VARCHAR,
    "occurrence" JSON,
    "awaits_trace" BOOLEAN,
    "issue" VARCHAR,
    "issue_change" VARCHAR,
    "pairing" JSON,
    "in_pair" JSON
);

CREATE TABLE cursors (
    "id" VARCHAR,
    "family" VARCHAR,
    "pattern" VARCHAR,
    "path" VARCHAR,
    "inode" UBIGINT,
    "size" BIGINT,
    "mtime_ns" BIGINT,
    "head_length" INTEGER,
    "head_crc" BIGINT,
    "head_lines" VARCHAR,
    "tail_crc" BIGINT,
    "offset" BIGINT,
    "resume" BIGINT,
    "line" BIGINT,
    "open_lines" BIGINT,
    "open_events" JSON,
    "open_flaws" VARCHAR[],
    "unread" BIGINT,
    "first_read" BIGINT,
    "gone_at" TIMESTAMP,
    "bookmark" VARCHAR,
    "born_ns" BIGINT,
    "promised" BIGINT,
    "watched_until" TIMESTAMP,
    "sequence" JSON
);

CREATE TABLE damage (
    "minute" TIMESTAMP,
    "host" VARCHAR,
    "engine" VARCHAR,
    "database" VARCHAR,
    "tag" VARCHAR,
    "service" VARCHAR,
    "feed" VARCHAR,
    "events" BIGINT,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "specimen" VARCHAR,
    "placed" BOOLEAN,
    "environment" VARCHAR
);

CREATE TABLE environments (
    "id" VARCHAR,
    "service" VARCHAR,
    "last_seen" TIMESTAMP
);

CREATE TABLE events (
    "id" BIGINT,
    "time" TIMESTAMP,
    "received" TIMESTAMP,
    "host" VARCHAR,
    "service" VARCHAR,
    "tag" VARCHAR,
    "failure" BOOLEAN,
    "level" VARCHAR,
    "message" VARCHAR,
    "error_type" VARCHAR,
    "error" VARCHAR,
    "traceback" VARCHAR,
    "corruption" VARCHAR,
    "database" VARCHAR,
    "contention" BOOLEAN,
    "fingerprint" VARCHAR,
    "fields" VARCHAR,
    "version" VARCHAR,
    "weight" INTEGER,
    "source" VARCHAR,
    "line" BIGINT,
    "cut" BOOLEAN,
    "catch_up" BOOLEAN,
    "feed" VARCHAR,
    "origin" VARCHAR,
    "environment" VARCHAR,
    "site" VARCHAR,
    "issue" VARCHAR,
    "unstamped" BOOLEAN,
    "echo_of" BIGINT,
    "namespace" VARCHAR,
    "pod" VARCHAR,
    "container" VARCHAR,
    "node" VARCHAR
);

CREATE TABLE evidence (
    "id" VARCHAR,
    "first_write" TIMESTAMP,
    "last_write" TIMESTAMP,
    "writes" BIGINT,
    "pauses" JSON,
    "lines" BIGINT,
    "rejected" BIGINT,
    "tags_refused" BIGINT,
    "rejected_share" DOUBLE,
    "rejecting_since" TIMESTAMP,
    "rejected_at" TIMESTAMP,
    "tags_refused_at" TIMESTAMP,
    "retired_at" TIMESTAMP
);

CREATE TABLE format (
    "version" INTEGER
);

CREATE TABLE gaps (
    "id" VARCHAR,
    "family" VARCHAR,
    "time" TIMESTAMP,
    "bytes" BIGINT,
    "reason" VARCHAR,
    "events" BIGINT,
    "since" TIMESTAMP
);

CREATE TABLE hourly (
    "hour" TIMESTAMP,
    "tag" VARCHAR,
    "fingerprint" VARCHAR,
    "host" VARCHAR,
    "service" VARCHAR,
    "version" VARCHAR,
    "feed" VARCHAR,
    "events" BIGINT,
    "failures" BIGINT,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "last_failure" TIMESTAMP,
    "environment" VARCHAR,
    "issue" VARCHAR
);

CREATE TABLE issue_timeline (
    "id" BIGINT,
    "issue" VARCHAR,
    "time" TIMESTAMP,
    "kind" VARCHAR,
    "text" VARCHAR,
    "by" VARCHAR
);

CREATE TABLE issues (
    "id" VARCHAR,
    "title" VARCHAR,
    "state" VARCHAR,
    "tag" VARCHAR,
    "error_type" VARCHAR,
    "is_mere_warning" BOOLEAN,
    "origin" JSON,
    "site" JSON,
    "has_app_frame" BOOLEAN,
    "fingerprints" VARCHAR[],
    "heads" VARCHAR[],
    "services" VARCHAR[],
    "environments" VARCHAR[],
    "quiet_environments" VARCHAR[],
    "count" BIGINT,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "opened_at" TIMESTAMP,
    "last_arrival" TIMESTAMP,
    "regressed_at" TIMESTAMP,
    "seen_at" TIMESTAMP,
    "assignee" VARCHAR,
    "link" VARCHAR,
    "merged_into" VARCHAR,
    "is_overflow" BOOLEAN,
    "resolution" JSON,
    "mute" JSON,
    "provisional" JSON,
    "requests" VARCHAR[],
    "is_remnant" BOOLEAN,
    "counted_from" TIMESTAMP,
    "slots" VARCHAR[],
    "swallowed" BOOLEAN,
    "number" BIGINT,
    "decisions" JSON
);

CREATE TABLE ledgers (
    "id" VARCHAR,
    "pattern" VARCHAR,
    "lines" BIGINT,
    "events" BIGINT,
    "flaws" JSON,
    "error" VARCHAR,
    "error_since" TIMESTAMP,
    "last_write" TIMESTAMP,
    "siblings_after_ns" BIGINT,
    "deleted_at" TIMESTAMP,
    "is_dropped" BOOLEAN,
    "shipped_from" VARCHAR,
    "past" JSON,
    "recognition" JSON
);

CREATE TABLE locks (
    "minute" TIMESTAMP,
    "host" VARCHAR,
    "key" VARCHAR,
    "database" VARCHAR,
    "service" VARCHAR,
    "version" VARCHAR,
    "events" BIGINT,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "specimen" VARCHAR,
    "placed" BOOLEAN,
    "tag" VARCHAR,
    "feed" VARCHAR,
    "issue" VARCHAR,
    "environment" VARCHAR
);

CREATE TABLE marks (
    "id" VARCHAR,
    "value" VARCHAR
);

CREATE TABLE outbox (
    "id" VARCHAR,
    "receiver" VARCHAR,
    "owner" VARCHAR,
    "notice" JSON,
    "alerts" VARCHAR[],
    "created" TIMESTAMP,
    "state" VARCHAR,
    "attempts" INTEGER,
    "next_attempt" TIMESTAMP,
    "finished" TIMESTAMP,
    "error" VARCHAR,
    "stuck" BOOLEAN,
    "refused" BOOLEAN,
    "covered" BOOLEAN,
    "tried" VARCHAR[],
    "claims" JSON
);

CREATE TABLE owed_actions (
    "id" VARCHAR,
    "position" BIGINT,
    "since" TIMESTAMP,
    "action" JSON
);

CREATE TABLE owners (
    "id" VARCHAR,
    "sent" JSON,
    "sent_critical" JSON
);

CREATE TABLE peer_names (
    "id" VARCHAR,
    "subject" JSON
);

CREATE TABLE receipts (
    "id" UUID,
    "received" TIMESTAMP,
    "event" BIGINT,
    "revision" BIGINT,
    "failed_as" VARCHAR,
    "mention" VARCHAR
);

CREATE TABLE received_actions (
    "id" VARCHAR,
    "time" TIMESTAMP
);

CREATE TABLE retries (
    "id" VARCHAR,
    "succeeded" BOOLEAN,
    "healed" BIGINT,
    "last_healed" TIMESTAMP
);

CREATE TABLE runs (
    "id" VARCHAR,
    "tag" VARCHAR,
    "entity" VARCHAR,
    "failures" BIGINT,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "last_arrival" TIMESTAMP,
    "overflow" BOOLEAN,
    "reported" BOOLEAN,
    "environment" VARCHAR,
    "feed" VARCHAR
);

CREATE TABLE shipper_positions (
    "id" VARCHAR,
    "host" VARCHAR,
    "spool" VARCHAR,
    "key" VARCHAR,
    "value" VARCHAR,
    "open_receipts" VARCHAR[]
);

CREATE TABLE shippers (
    "id" VARCHAR,
    "host" VARCHAR,
    "spool" VARCHAR,
    "feed" VARCHAR,
    "since" TIMESTAMP,
    "heard" TIMESTAMP,
    "holds_feed" BOOLEAN,
    "follows" VARCHAR,
    "expect_every" DOUBLE,
    "has_stopped" BOOLEAN,
    "first_sequence" BIGINT,
    "sequence" BIGINT,
    "last_stored" TIMESTAMP,
    "unplaced_through" BIGINT,
    "presumed_lost" VARCHAR[]
);

CREATE TABLE silences (
    "id" VARCHAR,
    "matchers" JSON,
    "reason" VARCHAR,
    "by" VARCHAR,
    "starts" TIMESTAMP,
    "ends" TIMESTAMP,
    "incident" VARCHAR,
    "version" BIGINT,
    "severity" VARCHAR
);

CREATE TABLE sources (
    "id" VARCHAR,
    "first_seen" TIMESTAMP,
    "last_write" TIMESTAMP,
    "unmatched_since" TIMESTAMP,
    "expect_every" DOUBLE,
    "remote" BOOLEAN,
    "environment" VARCHAR
);

CREATE TABLE specimens (
    "id" VARCHAR,
    "engine" VARCHAR,
    "host" VARCHAR,
    "database" VARCHAR,
    "first_seen" TIMESTAMP,
    "last_seen" TIMESTAMP,
    "events" BIGINT,
    "collateral" BIGINT,
    "tags" VARCHAR[],
    "services" VARCHAR[],
    "repeat" BOOLEAN,
    "environment" VARCHAR
);

CREATE TABLE timeline (
    "id" BIGINT,
    "alert" VARCHAR,
    "time" TIMESTAMP,
    "kind" VARCHAR,
    "text" VARCHAR,
    "by" VARCHAR
);

CREATE TABLE upgrade (
    "step" VARCHAR,
    "through" BIGINT
);

CREATE TABLE waiting_actions (
    "id" VARCHAR,
    "position" BIGINT,
    "since" TIMESTAMP,
    "action" JSON
);

CREATE TABLE windows (
    "id" VARCHAR,
    "rule" VARCHAR,
    "arrivals" BIGINT[][],
    "tag" VARCHAR,
    "environment" VARCHAR
);
