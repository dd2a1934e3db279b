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
