-- `magnitude` is how bad a finding or an alert is, in its detector's own unit.
ALTER TABLE wakewatch.findings ADD magnitude double precision NOT NULL DEFAULT 0;
ALTER TABLE wakewatch.rule_findings ADD magnitude double precision NOT NULL DEFAULT 0;
ALTER TABLE wakewatch.alerts
    ADD magnitude double precision NOT NULL DEFAULT 0,
    -- The reviewed alert that this one goes beyond.
    ADD follows_alert_id integer;
ALTER TABLE wakewatch.reviews
    ADD magnitude double precision NOT NULL DEFAULT 0,
    ADD score double precision NOT NULL DEFAULT 1;

-- What is already stored has its magnitude in its reason.
CREATE FUNCTION pg_temp.magnitude(reason text) RETURNS double precision LANGUAGE sql AS $$
SELECT coalesce(
    1000 * replace(substring(reason, '^(?:position jumped|two hulls .* places) ([0-9.,]+) km'), ',', '')::double precision,
    substring(reason, '^position jumped ([0-9]+) m')::double precision,
    substring(reason, '^up to ([0-9.]+) kn for')::double precision,
    (reason LIKE 'changed its declared type from fishing%')::integer)
$$;
UPDATE wakewatch.findings SET magnitude = pg_temp.magnitude(reason) WHERE pg_temp.magnitude(reason) > 0;
UPDATE wakewatch.rule_findings SET magnitude = pg_temp.magnitude(reason);
UPDATE wakewatch.alerts AS a SET magnitude = greatest(pg_temp.magnitude(reason), (
    SELECT max(magnitude) FROM wakewatch.findings AS f
    WHERE a.detector = 'anomaly' AND f.mmsi = a.mmsi AND f.started_at >= a.started_at AND f.ended_at <= a.ended_at));
ALTER TABLE wakewatch.reviews DISABLE TRIGGER keep;
UPDATE wakewatch.reviews AS r
SET score = a.score, magnitude = CASE WHEN a.detector = 'imitation' THEN a.in_closure::integer ELSE a.magnitude END
FROM wakewatch.alerts AS a WHERE a.alert_id = r.alert_id;
ALTER TABLE wakewatch.reviews ENABLE TRIGGER keep;
DROP FUNCTION pg_temp.magnitude;

-- The review that says what an alert covers: the latest, or the last one before another alert followed it.
CREATE FUNCTION wakewatch.covering_review(alert wakewatch.alerts) RETURNS SETOF wakewatch.reviews LANGUAGE sql STABLE AS $$
SELECT * FROM wakewatch.reviews AS r WHERE r.alert_id = alert.alert_id
ORDER BY EXISTS (
    SELECT FROM wakewatch.alerts AS later
    WHERE later.mmsi = alert.mmsi AND later.follows_alert_id = alert.alert_id AND later.status <> 'withdrawn'
        AND later.raised_at < r.reviewed_at
), review_id DESC LIMIT 1
$$;

CREATE OR REPLACE FUNCTION reporting.review(
    alert_id integer, decision text, note text DEFAULT NULL, kind text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert record;
    outcome text := CASE lower(decision) WHEN 'confirm' THEN 'confirmed' WHEN 'dismiss' THEN 'dismissed' END;
    true_kind text;
BEGIN
    SELECT a.kind, a.started_at, a.ended_at, a.model_version, a.score,
        CASE WHEN a.detector = 'imitation' THEN a.in_closure::integer ELSE a.magnitude END AS magnitude
    INTO alert FROM wakewatch.alerts AS a WHERE a.alert_id = review.alert_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'There is no alert %.', alert_id;
    END IF;
    true_kind := coalesce(lower(kind), alert.kind);
    IF outcome IS NULL THEN
        RAISE 'The decision must be confirm or dismiss.';
    ELSIF true_kind <> alert.kind AND NOT ARRAY[true_kind, alert.kind] <@ ARRAY['position', 'course', 'speed'] THEN
        RAISE 'Only position, course and speed can be changed, each into one of the others.';
    ELSIF length(note) > 10000 THEN
        RAISE 'A note holds at most 10,000 characters.';
    END IF;
    INSERT INTO wakewatch.reviews
        (alert_id, status, kind, note, reviewer, started_at, ended_at, raised_kind, model_version, magnitude, score)
    VALUES (
        alert_id, outcome, true_kind, note,
        -- The login is proof. The person that the command line names beside it is a claim.
        concat_ws(' as ', nullif(current_setting('wakewatch.person', true), ''), session_user),
        alert.started_at, alert.ended_at, alert.kind, alert.model_version, alert.magnitude, alert.score);
    UPDATE wakewatch.alerts AS a SET status = outcome, kind = true_kind WHERE a.alert_id = review.alert_id;
    RETURN outcome;
END
$$;

CREATE OR REPLACE VIEW reporting.alerts AS
SELECT
    a.alert_id, a.mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    a.kind, a.started_at, a.ended_at, a.key_at, a.score + a.in_closure::integer AS score, a.status,
    CASE WHEN a.in_closure THEN 'At work in the closure ' || a.zone || '. ' ELSE '' END || a.reason AS reason,
    a.raised_at, ST_Y(a.geom) AS latitude, ST_X(a.geom) AS longitude, a.geom,
    a.zone, a.model_version, a.day,
    r.reviewer, r.reviewed_at, r.note, a.follows_alert_id
FROM wakewatch.alerts AS a
-- Looked up row by row, so that a few alerts never cost a pass over all vessels.
LEFT JOIN LATERAL (SELECT * FROM wakewatch.vessels WHERE mmsi = a.mmsi LIMIT 1) AS v ON true
LEFT JOIN LATERAL (
    SELECT reviewer, reviewed_at, note FROM wakewatch.reviews WHERE alert_id = a.alert_id ORDER BY review_id DESC LIMIT 1
) AS r ON true;

-- The good positions on either side of each gap in a vessel's reports. `slot` is the time of the report.
CREATE TABLE wakewatch.gap_edges (
    mmsi integer,
    slot timestamptz,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    top_kn real NOT NULL,
    after_gap boolean NOT NULL,
    PRIMARY KEY (mmsi, slot)
);

-- For each clock hour as first seen whole: its reports, and the grid cell of each vessel heard.
CREATE TABLE wakewatch.traffic_hours (
    hour timestamptz PRIMARY KEY,
    reports bigint NOT NULL,
    cells integer[] NOT NULL,
    -- The first hour of an outage that still goes on. Only the hours before it count as usual.
    begins_outage boolean NOT NULL DEFAULT false
);

-- What the latest run found wrong. `problem` is a name in reporting.health, and `subject` tells several apart.
CREATE TABLE wakewatch.problems (
    problem text,
    subject text,
    detail text NOT NULL,
    -- False for what is only worth a mention.
    is_fault boolean NOT NULL,
    PRIMARY KEY (problem, subject)
);

-- One row while any hour is due: how many were at first, since when, and when scoring last moved on.
CREATE TABLE wakewatch.backlog (
    hours integer NOT NULL,
    since timestamptz NOT NULL,
    progressed_at timestamptz NOT NULL
);

-- Each day's last measurement of each disk. The size tells apart the disks of different machines.
CREATE TABLE wakewatch.disks (
    place text,
    size_bytes bigint,
    day date,
    measured_at timestamptz NOT NULL,
    free_bytes bigint NOT NULL,
    days_left double precision,
    PRIMARY KEY (place, size_bytes, day)
);

ALTER TABLE wakewatch.runs
    ADD cancelled boolean NOT NULL DEFAULT false,
    -- It failed in some detectors, and did all its other work.
    ADD partly_done boolean NOT NULL DEFAULT false,
    ADD alive_at timestamptz;
DROP INDEX wakewatch.runs_ended_at_idx;
CREATE INDEX ON wakewatch.runs (ended_at) WHERE flow = 'score' AND (NOT failed OR partly_done);

-- Waits for another wakewatch process, which may be at work for far longer than any other lock is waited for.
CREATE FUNCTION wakewatch.wait_turn(name text, until_commit boolean DEFAULT true, shared boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SET lock_timeout = '6h' AS $$
BEGIN
    IF shared THEN
        PERFORM pg_advisory_xact_lock_shared(hashtext(name));
    ELSIF until_commit THEN
        PERFORM pg_advisory_xact_lock(hashtext(name));
    ELSE
        PERFORM pg_advisory_lock(hashtext(name));
    END IF;
END
$$;

CREATE OR REPLACE VIEW reporting.runs AS
SELECT
    run_id, flow, started_at, ended_at,
    CASE
        WHEN cancelled THEN 'cancelled'
        WHEN failed THEN 'failed'
        WHEN NOT failed THEN 'completed'
        -- A live run holds this lock.
        WHEN run_id IN (
            SELECT objid::bigint FROM pg_locks JOIN pg_database AS d ON d.oid = database
            WHERE locktype = 'advisory' AND classid = 7246 AND objsubid = 2 AND datname = current_database()
        ) THEN 'running'
        -- A replica does not see locks, so there the run's heartbeat counts.
        WHEN pg_is_in_recovery() AND alive_at > now() - interval '5 minutes' THEN 'running'
        ELSE 'crashed'
    END AS status,
    message
FROM wakewatch.runs;

-- The flows whose latest run failed or crashed, unless a problem of its own tells of that.
CREATE VIEW wakewatch.failed_flows AS
SELECT flow, started_at, status, message FROM (
    -- A rescore that completes has also done all that `score` does.
    SELECT DISTINCT ON (replace(flow, 'rescore', 'score')) * FROM reporting.runs
    WHERE status NOT IN ('running', 'cancelled') AND (flow <> 'rescore' OR status = 'completed')
        AND started_at > now() - interval '35 days'
    ORDER BY replace(flow, 'rescore', 'score'), run_id DESC
) AS latest
WHERE status <> 'completed' AND NOT (SELECT partly_done FROM wakewatch.runs WHERE run_id = latest.run_id);

CREATE OR REPLACE VIEW reporting.health AS
WITH feed AS (
    SELECT max(frontier) AS frontier, date_trunc('hour', max(frontier), 'UTC') AS hour FROM wakewatch.progress
), hourly AS (
    SELECT s.hour, max(reports) AS reports FROM wakewatch.seen_hours AS s, feed
    WHERE s.hour >= feed.hour - interval '672 hours' AND s.hour < feed.hour GROUP BY s.hour
), last_day AS (
    SELECT w.* FROM wakewatch.watched_hours AS w, feed WHERE w.hour > feed.hour - interval '24 hours'
), measures AS MATERIALIZED (
    SELECT
        frontier AS newest_report_at,
        greatest(
            (SELECT newest_at FROM wakewatch.watched_hours WHERE newest_at IS NOT NULL ORDER BY hour DESC LIMIT 1),
            (SELECT max(changed_at) FROM (
                SELECT changed_at FROM wakewatch.imitation_history ORDER BY change_id DESC LIMIT 1) AS latest)
        ) AS newest_verdict_at,
        (SELECT max(ended_at) FROM wakewatch.runs WHERE flow = 'score' AND (NOT failed OR partly_done)) AS last_scored_at,
        (SELECT trained_at FROM wakewatch.models WHERE is_current AND detector = 'anomaly') AS anomaly_model_at,
        (SELECT trained_at FROM wakewatch.models WHERE is_current AND detector = 'imitation') AS imitation_model_at,
        (SELECT count(DISTINCT hour) FROM wakewatch.scored_hours WHERE due IS NOT NULL)::integer AS backlog_hours,
        (SELECT count(*) FROM reporting.runs
            WHERE started_at > now() - interval '24 hours' AND status IN ('failed', 'crashed'))::integer AS failed_runs,
        coalesce((SELECT reports FROM hourly WHERE hourly.hour = feed.hour - interval '1 hour'), 0)
            / (SELECT nullif(percentile_cont(0.5) WITHIN GROUP (ORDER BY reports), 0) FROM hourly) AS feed_share,
        (SELECT avg((verdict NOT IN ('insufficient_data', 'type_unknown'))::integer)
            FROM wakewatch.imitation_verdicts WHERE mmsi IN (SELECT unnest(vessels) FROM last_day)
        )::double precision AS judged_share,
        (SELECT sum(under_way_hours) FROM last_day) AS under_way_hours,
        (SELECT count(*) FROM wakewatch.alerts
            WHERE detector = 'anomaly' AND status <> 'withdrawn' AND started_at >= feed.hour - interval '23 hours'
        )::integer AS anomaly_alerts,
        (SELECT coalesce(sum(reports), 0) FROM wakewatch.too_late)::bigint AS too_late_reports
    FROM feed
), judged AS (
    SELECT m.*, s.alert_budget, nullif(concat_ws(', ',
        -- A sea with few fishing vessels can have no imitation model.
        CASE WHEN anomaly_model_at IS NULL THEN 'no model' END,
        CASE WHEN least(anomaly_model_at, imitation_model_at) < now() - stale_model_days * interval '24 hours'
            THEN 'old model' END,
        CASE WHEN (newest_report_at >= now() - stale_hours * interval '1 hour') IS NOT TRUE THEN 'stale feed' END,
        (SELECT string_agg(DISTINCT problem, ', ') FROM wakewatch.problems WHERE is_fault),
        CASE WHEN (last_scored_at >= now() - stale_hours * interval '1 hour') IS NOT TRUE THEN 'no scoring' END,
        -- A scorer is catching up while it moves on, and clears hours faster than the clock adds them.
        CASE WHEN backlog_hours > 0 AND NOT EXISTS (
            SELECT FROM reporting.runs AS r, wakewatch.backlog AS b
            WHERE r.started_at > now() - interval '7 days' AND status = 'running' AND flow IN ('score', 'rescore')
                AND b.progressed_at > now() - interval '30 minutes'
                AND backlog_hours + floor(date_part('epoch', now() - b.since) / 3600) <= b.hours
        ) THEN 'backlog' END,
        CASE WHEN EXISTS (SELECT FROM wakewatch.failed_flows) THEN 'failed run' END,
        -- True anomalies and position jumps come on top of the budget, and small counts swing.
        CASE WHEN anomaly_alerts > 10 + 4 * alert_budget * under_way_hours / 1000 THEN 'too many alerts' END,
        CASE WHEN too_late_reports > 0 AND EXISTS (
            SELECT FROM wakewatch.too_late AS t
            WHERE 10 * reports > (SELECT coalesce(max(reports), 0) FROM wakewatch.seen_hours WHERE hour = t.hour)
                AND reports >= 100
        ) THEN 'late reports' END
    ), '') AS problems
    FROM measures AS m, wakewatch.settings AS s
)
SELECT
    problems IS NULL AS healthy, problems,
    newest_report_at, date_part('epoch', now() - newest_report_at) / 3600 AS report_age_hours,
    newest_verdict_at, date_part('epoch', now() - newest_verdict_at) / 3600 AS verdict_age_hours,
    anomaly_model_at, imitation_model_at,
    date_part('epoch', now() - least(anomaly_model_at, imitation_model_at)) / 86400 AS model_age_days,
    last_scored_at, backlog_hours, failed_runs, too_late_reports, feed_share, judged_share,
    1000 * anomaly_alerts / nullif(under_way_hours, 0) AS alert_rate, alert_budget,
    (SELECT string_agg(detail, E'\n' ORDER BY problem, subject) FROM wakewatch.problems WHERE is_fault) AS details,
    (SELECT min(days_left) FROM wakewatch.disks
        WHERE measured_at = (SELECT max(measured_at) FROM wakewatch.disks)) AS disk_days_left
FROM judged;

CALL wakewatch.comment_columns(ARRAY[
    ['follows_alert_id', 'The reviewed alert that this one goes beyond: in kind, in size or in time.'],
    ['runs.status', 'running, completed, failed, cancelled or crashed.'],
    ['details', 'Which detector, area, login or disk the problems concern, one a line.'],
    ['disk_days_left', 'Until a disk is full, at its recent rate. NULL where that is not known, or it is not filling.']
]);
