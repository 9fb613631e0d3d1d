-- Why each model was or was not made current.
ALTER TABLE wakewatch.models ADD promoted_at timestamptz, ADD decision text NOT NULL DEFAULT '';
UPDATE wakewatch.models SET promoted_at = trained_at, decision = 'Promoted when trained, without a test.';

-- Of a window's first ten minutes, so that windows add up to the time under way.
ALTER TABLE wakewatch.anomaly_windows ADD under_way_min smallint NOT NULL DEFAULT 10;

-- One row: the settings that views need, as of the latest run.
CREATE TABLE wakewatch.settings (
    time_zone text NOT NULL,
    alert_budget double precision NOT NULL,
    stale_hours double precision NOT NULL,
    stale_model_days double precision NOT NULL
);
INSERT INTO wakewatch.settings VALUES ('UTC', 3, 3, 22);

CREATE TABLE wakewatch.runs (
    run_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    flow text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    failed boolean,
    message text
);
CREATE INDEX ON wakewatch.runs (started_at);
CREATE INDEX ON wakewatch.runs (ended_at) WHERE flow = 'score' AND NOT failed;

-- What notices have told of.
CREATE TABLE wakewatch.told_problems (problem text PRIMARY KEY);
CREATE TABLE wakewatch.told_alerts (
    alert_id integer REFERENCES wakewatch.alerts,
    in_closure boolean,
    PRIMARY KEY (alert_id, in_closure)
);

-- What was scored in each clock hour, so that no view has to add up windows.
CREATE TABLE wakewatch.watched_hours (
    hour timestamptz PRIMARY KEY,
    under_way_hours double precision NOT NULL,
    newest_at timestamptz,
    vessels integer[] NOT NULL,
    reports bigint
);
CREATE INDEX ON wakewatch.anomaly_windows (slot);
INSERT INTO wakewatch.watched_hours
SELECT date_trunc('hour', slot), sum(under_way_min) / 60.0, max(ended_at), array_agg(DISTINCT mmsi)
FROM wakewatch.anomaly_windows GROUP BY 1;
UPDATE wakewatch.watched_hours AS w SET reports = s.reports FROM wakewatch.seen_hours AS s WHERE s.hour = w.hour;

CREATE VIEW reporting.runs AS
SELECT
    run_id, flow, started_at, ended_at,
    CASE
        WHEN failed THEN 'failed'
        WHEN NOT failed THEN 'completed'
        -- A live run holds this lock.
        WHEN run_id IN (
            SELECT objid::bigint FROM pg_locks JOIN pg_database AS d ON d.oid = database
            WHERE locktype = 'advisory' AND classid = 7246 AND objsubid = 2 AND datname = current_database()
        ) THEN 'running'
        ELSE 'crashed'
    END AS status,
    message
FROM wakewatch.runs;

CREATE VIEW reporting.health AS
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
        (SELECT max(ended_at) FROM wakewatch.runs WHERE flow = 'score' AND NOT failed) AS last_scored_at,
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
        CASE WHEN feed_share < 0.2 THEN 'thin feed' END,
        CASE WHEN (last_scored_at >= now() - stale_hours * interval '1 hour') IS NOT TRUE THEN 'no scoring' END,
        CASE WHEN backlog_hours > 0 AND NOT EXISTS (
            SELECT FROM reporting.runs WHERE started_at > now() - interval '7 days' AND status = 'running'
        ) THEN 'backlog' END,
        CASE WHEN EXISTS (
            SELECT FROM (
                SELECT DISTINCT ON (flow) status FROM reporting.runs
                WHERE status <> 'running' AND flow <> 'rescore' AND started_at > now() - interval '35 days'
                ORDER BY flow, run_id DESC
            ) AS latest WHERE status <> 'completed'
        ) THEN 'failed run' END,
        -- True anomalies and position jumps come on top of the budget, and small counts swing.
        CASE WHEN anomaly_alerts > 10 + 4 * alert_budget * under_way_hours / 1000 THEN 'too many alerts' END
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
    1000 * anomaly_alerts / nullif(under_way_hours, 0) AS alert_rate, alert_budget
FROM judged;

CREATE VIEW reporting.models AS
SELECT
    version AS model_version, detector, is_current, trained_at, promoted_at, data_since, data_until, decision,
    (metrics ->> 'macro_f1')::double precision AS macro_f1,
    (metrics ->> 'alerts_per_1000_hours')::double precision AS alert_rate,
    (SELECT avg((value ->> 'auc')::double precision) FROM jsonb_each(metrics -> 'classes')) AS auc
FROM wakewatch.models;

COMMENT ON VIEW reporting.runs IS 'One row for each run of a flow.';
COMMENT ON VIEW reporting.health IS 'One row: whether the feed, the scoring and the models are fresh.';
COMMENT ON VIEW reporting.models IS 'One row for each model trained.';

-- Comments the uncommented columns of the views: as the meanings say, or else like their namesakes elsewhere.
CREATE PROCEDURE wakewatch.comment_columns(meanings text[][]) LANGUAGE plpgsql AS $$
DECLARE
    entry record;
BEGIN
    FOR entry IN
        WITH columns AS (
            SELECT attrelid, relname, attname, col_description(attrelid, attnum) AS comment
            FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
            WHERE relnamespace = 'reporting'::regnamespace AND relkind = 'v' AND attnum > 0
                AND relname = ANY(SELECT viewname FROM pg_views WHERE schemaname = 'reporting' AND viewowner = (
                    SELECT viewowner FROM pg_views WHERE (schemaname, viewname) = ('reporting', 'alerts')))
        ), given AS (
            SELECT meanings[i][1] AS name, meanings[i][2] AS meaning FROM generate_subscripts(meanings, 1) AS i
        )
        SELECT relname, attname, coalesce(
            (SELECT meaning FROM given WHERE name = relname || '.' || attname),
            CASE WHEN comment IS NULL THEN (SELECT meaning FROM given WHERE name = attname) END,
            CASE WHEN comment IS NULL THEN (
                SELECT comment FROM columns AS other WHERE other.attname = c.attname AND comment IS NOT NULL
                ORDER BY relname LIMIT 1) END
        ) AS meaning
        FROM columns AS c
    LOOP
        CONTINUE WHEN entry.meaning IS NULL;
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', entry.relname, entry.attname, entry.meaning);
    END LOOP;
END
$$;

CALL wakewatch.comment_columns(ARRAY[
    ['run_id', 'Rises with each run.'],
    ['flow', 'score, rescore, train, daily or upkeep.'],
    ['runs.started_at', 'By the wall clock.'],
    ['runs.ended_at', 'By the wall clock. NULL while it runs, or if it crashed.'],
    ['runs.status', 'running, completed, failed or crashed.'],
    ['message', 'What it did, or why it failed.'],
    ['healthy', 'Whether there is no problem.'],
    ['problems', 'Their names, with commas between. The operations page explains each.'],
    ['newest_report_at', 'How far the feed had reached at the last scoring.'],
    ['report_age_hours', 'Since newest_report_at.'],
    ['newest_verdict_at', 'The last minute that has a verdict.'],
    ['verdict_age_hours', 'Since newest_verdict_at.'],
    ['anomaly_model_at', 'When the current anomaly model was trained.'],
    ['imitation_model_at', 'When the current imitation model was trained.'],
    ['model_age_days', 'Of the older of the two.'],
    ['last_scored_at', 'When scoring last completed, by the wall clock.'],
    ['backlog_hours', 'Clock hours of reports that are due and not yet scored.'],
    ['failed_runs', 'Runs that failed or crashed in the last 24 hours.'],
    ['too_late_reports', 'Reports that arrived after late_hours, and await a rescore.'],
    ['feed_share', 'Reports in the last whole hour, as a share of the median hour of the last four weeks.'],
    ['judged_share', 'Of the vessels under way in the last day of reports, those with enough to judge their type.'],
    ['health.alert_rate', 'Anomaly alerts per 1,000 vessel-hours under way, in the last day of reports.'],
    ['alert_budget', 'The setting anomaly.alerts_per_1000_hours.'],
    ['models.model_version', 'Rises with each model.'],
    ['detector', 'anomaly or imitation.'],
    ['is_current', 'Whether it scores new hours.'],
    ['trained_at', 'By the wall clock.'],
    ['promoted_at', 'When it last became current. NULL if it never did.'],
    ['data_since', 'The start of the reports that it learned from.'],
    ['data_until', 'The end of the reports that it learned from.'],
    ['decision', 'Why it was or was not promoted.'],
    ['macro_f1', 'Of an anomaly model, on planted anomalies in held-out vessels.'],
    ['models.alert_rate', 'Of an anomaly model: alerts per 1,000 hours under way of held-out vessels.'],
    ['auc', 'Of an imitation model: how well it tells declared fishing vessels from each other type, as the mean.']
]);
