CREATE TABLE wakewatch.zones (
    zone_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    kind text NOT NULL CHECK (kind IN ('port', 'anchorage', 'speed_limit', 'no_entry', 'closure')),
    speed_limit_kn real CHECK (speed_limit_kn > 0),
    -- Month times 100 plus day, in the bureau's time zone. Both days count, and a season may span New Year.
    first_day smallint NOT NULL,
    last_day smallint NOT NULL,
    geom geometry(MultiPolygon, 4326) NOT NULL
);
CREATE INDEX ON wakewatch.zones USING gist (geom);

CREATE FUNCTION wakewatch.in_season(zone wakewatch.zones, at timestamptz) RETURNS boolean
LANGUAGE sql STABLE
RETURN (
    SELECT (day - (zone).first_day + 1300) % 1300 <= ((zone).last_day - (zone).first_day + 1300) % 1300
    FROM wakewatch.settings, LATERAL (SELECT to_char(at AT TIME ZONE time_zone, 'MMDD')::integer) AS local (day)
);

ALTER TABLE wakewatch.alerts
    ADD model_version integer,
    ADD zone text,
    ADD rule_zone text,
    -- A suspected impostor at work in a closure that is in season.
    ADD in_closure boolean NOT NULL DEFAULT false,
    -- Its evidence is to be read again.
    ADD outdated boolean NOT NULL DEFAULT true,
    -- Of started_at, in the bureau's time zone. Stored, so that one day's rows are found by index.
    ADD day date;
CREATE INDEX ON wakewatch.alerts (day);
CREATE INDEX ON wakewatch.alerts (alert_id) WHERE outdated;

CREATE FUNCTION wakewatch.date_alerts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'alerts' THEN
        NEW.day := (SELECT (NEW.started_at AT TIME ZONE time_zone)::date FROM wakewatch.settings);
    ELSE
        UPDATE wakewatch.alerts SET day = (started_at AT TIME ZONE NEW.time_zone)::date;
    END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER date_alert BEFORE INSERT OR UPDATE OF started_at ON wakewatch.alerts
FOR EACH ROW EXECUTE FUNCTION wakewatch.date_alerts();
CREATE TRIGGER date_alerts AFTER UPDATE ON wakewatch.settings
FOR EACH ROW WHEN (OLD.time_zone <> NEW.time_zone) EXECUTE FUNCTION wakewatch.date_alerts();

UPDATE wakewatch.alerts SET day = (started_at AT TIME ZONE 'UTC')::date;
UPDATE wakewatch.alerts AS a SET model_version = s.model_version FROM wakewatch.scored_hours AS s
WHERE (s.detector, s.hour) = (a.detector, date_trunc('hour', a.key_at));

-- The vessel's reports round each alert, which so outlast the source's.
CREATE TABLE wakewatch.evidence (
    alert_id integer PRIMARY KEY REFERENCES wakewatch.alerts,
    reports bytea NOT NULL,
    track geometry(MultiLineString, 4326)
);

-- Racing is odd even in a port.
ALTER TABLE wakewatch.findings ADD faster boolean NOT NULL DEFAULT false;

-- The rules' hours have no model.
ALTER TABLE wakewatch.scored_hours ALTER model_version DROP NOT NULL;

-- What a rule found in one clock hour, the `slot`.
CREATE TABLE wakewatch.rule_findings (
    mmsi integer NOT NULL,
    slot timestamptz NOT NULL,
    kind text NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    key_at timestamptz NOT NULL,
    score double precision NOT NULL,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    reason text NOT NULL,
    rule_zone text
);
CREATE INDEX ON wakewatch.rule_findings (mmsi, slot);

-- The last report of a vessel under way before it fell silent. Other vessels' reports decide whether it went dark.
CREATE TABLE wakewatch.last_reports (
    mmsi integer,
    slot timestamptz,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    speed_kn real NOT NULL,
    course_deg real NOT NULL,
    PRIMARY KEY (mmsi, slot)
);
CREATE INDEX ON wakewatch.last_reports (slot);

-- The clock hours whose reports have changed since the last reports round them were judged.
CREATE TABLE wakewatch.unjudged_hours (hour timestamptz NOT NULL);

CREATE TABLE wakewatch.silences (
    silence_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    mmsi integer,
    kind text,
    zone text,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    note text,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    lifted_at timestamptz,
    CHECK (num_nonnulls(mmsi, kind, zone) > 0 AND since < until)
);

-- Each holds the alert as the officer saw it.
CREATE TABLE wakewatch.reviews (
    review_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alert_id integer NOT NULL REFERENCES wakewatch.alerts,
    status text NOT NULL CHECK (status IN ('confirmed', 'dismissed')),
    kind text NOT NULL,
    note text,
    reviewer text NOT NULL,
    reviewed_at timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    raised_kind text NOT NULL,
    model_version integer
);
CREATE INDEX ON wakewatch.reviews (alert_id, review_id);

CREATE FUNCTION wakewatch.keep_reviews() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM wakewatch.reviews) THEN
        RAISE 'Reviews are only ever added to. To change a decision, review the alert again.';
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER keep BEFORE UPDATE OR DELETE OR TRUNCATE ON wakewatch.reviews
FOR EACH STATEMENT EXECUTE FUNCTION wakewatch.keep_reviews();

CREATE FUNCTION reporting.review(alert_id integer, decision text, note text DEFAULT NULL, kind text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    alert record;
    outcome text := CASE lower(decision) WHEN 'confirm' THEN 'confirmed' WHEN 'dismiss' THEN 'dismissed' END;
    true_kind text;
BEGIN
    SELECT a.detector, a.kind, a.started_at, a.ended_at, a.model_version INTO alert
    FROM wakewatch.alerts AS a WHERE a.alert_id = review.alert_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'There is no alert %.', alert_id;
    END IF;
    true_kind := coalesce(lower(kind), alert.kind);
    IF outcome IS NULL THEN
        RAISE 'The decision must be confirm or dismiss.';
    ELSIF true_kind <> alert.kind
        AND NOT (alert.detector = 'anomaly' AND true_kind IN ('position', 'course', 'speed')) THEN
        RAISE 'Only position, course and speed can be changed, each into one of the others.';
    ELSIF length(note) > 10000 THEN
        RAISE 'A note holds at most 10,000 characters.';
    END IF;
    INSERT INTO wakewatch.reviews
        (alert_id, status, kind, note, reviewer, started_at, ended_at, raised_kind, model_version)
    VALUES (
        alert_id, outcome, true_kind, note,
        -- The login is proof. The person that the command line names beside it is a claim.
        concat_ws(' as ', nullif(current_setting('wakewatch.person', true), ''), session_user),
        alert.started_at, alert.ended_at, alert.kind, alert.model_version);
    UPDATE wakewatch.alerts AS a SET status = outcome, kind = true_kind WHERE a.alert_id = review.alert_id;
    RETURN outcome;
END
$$;
REVOKE ALL ON FUNCTION reporting.review FROM PUBLIC;
COMMENT ON FUNCTION reporting.review IS 'Confirms or dismisses an alert, and records who, when and why.';

CREATE OR REPLACE VIEW reporting.alerts AS
SELECT
    a.alert_id, a.mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    a.kind, a.started_at, a.ended_at, a.key_at, a.score + a.in_closure::integer AS score, a.status,
    CASE WHEN a.in_closure THEN 'At work in the closure ' || a.zone || '. ' ELSE '' END || a.reason AS reason,
    a.raised_at, ST_Y(a.geom) AS latitude, ST_X(a.geom) AS longitude, a.geom,
    a.zone, a.model_version, a.day,
    r.reviewer, r.reviewed_at, r.note
FROM wakewatch.alerts AS a
-- Looked up row by row, so that a few alerts never cost a pass over all vessels.
LEFT JOIN LATERAL (SELECT * FROM wakewatch.vessels WHERE mmsi = a.mmsi LIMIT 1) AS v ON true
LEFT JOIN LATERAL (
    SELECT reviewer, reviewed_at, note FROM wakewatch.reviews WHERE alert_id = a.alert_id ORDER BY review_id DESC LIMIT 1
) AS r ON true;

CREATE VIEW reporting.alert_tracks AS
SELECT
    alert_id, mmsi, name, call_sign, imo, declared_class, kind, started_at, ended_at, score, status, reason, zone,
    latitude, longitude, track AS geom
FROM reporting.alerts JOIN wakewatch.evidence USING (alert_id)
WHERE track IS NOT NULL;

CREATE VIEW reporting.vessels AS
SELECT
    mmsi, name, call_sign, imo, declared_class,
    alerts, open_alerts, confirmed_alerts, dismissed_alerts, alert_days, kinds, top_score, last_alert_at,
    coalesce(risk, 0) AS risk, rank() OVER (ORDER BY risk DESC NULLS LAST)::integer AS rank
FROM (
    SELECT
        mmsi, name, call_sign, imo, declared_class, count(*)::integer AS alerts,
        count(*) FILTER (WHERE status = 'open')::integer AS open_alerts,
        count(*) FILTER (WHERE status = 'confirmed')::integer AS confirmed_alerts,
        count(*) FILTER (WHERE status = 'dismissed')::integer AS dismissed_alerts,
        count(DISTINCT day)::integer AS alert_days, string_agg(DISTINCT kind, ', ') AS kinds,
        max(score) AS top_score, max(ended_at) AS last_alert_at,
        sum(score * CASE status WHEN 'open' THEN 1 WHEN 'confirmed' THEN 2 END) AS risk
    FROM reporting.alerts WHERE status <> 'withdrawn'
    GROUP BY mmsi, name, call_sign, imo, declared_class
) AS counted;

CREATE VIEW reporting.daily_counts AS
SELECT
    day, kind, zone, declared_class, count(*)::integer AS alerts,
    count(*) FILTER (WHERE status = 'open')::integer AS open_alerts,
    count(*) FILTER (WHERE status = 'confirmed')::integer AS confirmed_alerts,
    count(*) FILTER (WHERE status = 'dismissed')::integer AS dismissed_alerts,
    count(*) FILTER (WHERE status = 'silenced')::integer AS silenced_alerts
FROM reporting.alerts WHERE status <> 'withdrawn'
GROUP BY day, kind, zone, declared_class;

CREATE VIEW reporting.confirmation_rates AS
SELECT
    coalesce(r.raised_kind, a.kind) AS kind, coalesce(r.model_version, a.model_version) AS model_version,
    count(*)::integer AS alerts,
    count(*) FILTER (WHERE status = 'confirmed')::integer AS confirmed_alerts,
    count(*) FILTER (WHERE status = 'dismissed')::integer AS dismissed_alerts,
    avg(CASE status WHEN 'confirmed' THEN 1 WHEN 'dismissed' THEN 0 END)::double precision AS confirmation_rate
FROM wakewatch.alerts AS a
LEFT JOIN LATERAL (
    SELECT raised_kind, model_version FROM wakewatch.reviews WHERE alert_id = a.alert_id ORDER BY review_id LIMIT 1
) AS r ON true
WHERE status <> 'withdrawn'
GROUP BY 1, 2;

CREATE VIEW reporting.reviews AS
SELECT
    review_id, alert_id, mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    r.status, r.kind, r.note, r.reviewer, r.reviewed_at
FROM wakewatch.reviews AS r
JOIN wakewatch.alerts USING (alert_id)
LEFT JOIN wakewatch.vessels AS v USING (mmsi);

CREATE VIEW reporting.silences AS
SELECT
    silence_id, mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    kind, zone, since, until, note, created_by, created_at, lifted_at
FROM wakewatch.silences LEFT JOIN wakewatch.vessels AS v USING (mmsi);

CREATE VIEW reporting.zones AS
SELECT
    zone_id, name AS zone, kind, speed_limit_kn,
    nullif(to_char(first_day, 'FM00"-"00') || '/' || to_char(last_day, 'FM00"-"00'), '01-01/12-31') AS season,
    ST_Y(ST_PointOnSurface(geom)) AS latitude, ST_X(ST_PointOnSurface(geom)) AS longitude, geom
FROM wakewatch.zones;

CREATE VIEW reporting.hourly_traffic AS
SELECT
    hour, reports, cardinality(vessels) AS vessels_under_way, under_way_hours
FROM wakewatch.watched_hours;

COMMENT ON VIEW reporting.alert_tracks IS 'One row an alert, with the track round it as a line.';
COMMENT ON VIEW reporting.vessels IS 'One row for each vessel that has had an alert, ranked.';
COMMENT ON VIEW reporting.daily_counts IS 'One row for each day, kind, zone and ship class that has alerts.';
COMMENT ON VIEW reporting.confirmation_rates IS 'One row for each kind and model that has raised alerts.';
COMMENT ON VIEW reporting.reviews IS 'One row for each decision on an alert. The latest holds.';
COMMENT ON VIEW reporting.silences IS 'One row a silence.';
COMMENT ON VIEW reporting.zones IS 'One row a zone.';
COMMENT ON VIEW reporting.hourly_traffic IS 'One row for each clock hour that the anomaly model has scored.';

CALL wakewatch.comment_columns(ARRAY[
    ['kind', 'position, course, speed, imitation, or the name of a rule.'],
    ['status', 'open, confirmed, dismissed, silenced, or withdrawn if later reports disproved it or joined it to another.'],
    ['score', 'For ranking: 0.5 at the threshold, towards 1 for the clearest, and 1 more for an impostor at work in a closure.'],
    ['zone', 'The zone that it happened in, if any.'],
    ['day', 'The date on which it began, in the bureau''s time zone.'],
    ['reviewer', 'The database login that reviewed it, after the person if the command line was used.'],
    ['reviewed_at', 'By the wall clock.'],
    ['note', 'Why, in the officer''s words.'],
    ['alert_tracks.geom', 'The vessel''s reports round the episode, WGS 84, split at the date line, at gaps and at jumps.'],
    ['alerts', 'How many, without the withdrawn ones.'],
    ['open_alerts', 'Those not yet reviewed.'],
    ['confirmed_alerts', 'Those confirmed.'],
    ['dismissed_alerts', 'Those dismissed.'],
    ['silenced_alerts', 'Those silenced.'],
    ['alert_days', 'On how many days its alerts began.'],
    ['kinds', 'Of its alerts, with commas between.'],
    ['top_score', 'Of its alerts.'],
    ['last_alert_at', 'The end of its latest alert.'],
    ['risk', 'The scores of its open alerts, plus twice those of its confirmed ones.'],
    ['rank', '1 for the highest risk.'],
    ['confirmation_rates.kind', 'As it was raised, before any officer changed it.'],
    ['confirmation_rate', 'The share of the reviewed alerts that were confirmed.'],
    ['review_id', 'Rises with each review.'],
    ['reviews.status', 'confirmed or dismissed.'],
    ['silence_id', 'Rises with each silence.'],
    ['silences.mmsi', 'The vessel covered, or NULL for any.'],
    ['silences.kind', 'The kind covered, or NULL for any.'],
    ['silences.zone', 'The zone covered, or NULL for anywhere.'],
    ['since', 'The start of the behaviour covered.'],
    ['until', 'The end of the behaviour covered.'],
    ['created_by', 'The person and the database login.'],
    ['created_at', 'By the wall clock.'],
    ['lifted_at', 'When it was lifted, if it was. It then covers nothing.'],
    ['zone_id', 'Stays the same when the zone is loaded again.'],
    ['zones.zone', 'Its name.'],
    ['zones.kind', 'port, anchorage, speed_limit, no_entry or closure.'],
    ['speed_limit_kn', 'Knots, if it has a limit.'],
    ['season', 'The first and last day, as MM-DD/MM-DD. NULL for all year.'],
    ['zones.latitude', 'Degrees north of a point inside it.'],
    ['zones.longitude', 'Degrees east of a point inside it.'],
    ['zones.geom', 'Its area, WGS 84, split at the date line.'],
    ['hour', 'Its start.'],
    ['reports', 'In the source, when it was last scored.'],
    ['vessels_under_way', 'Those with a scored window.'],
    ['under_way_hours', 'Vessel-hours over 2 kn in scored windows.']
]);
-- These columns were there before, and now mean more.
CALL wakewatch.comment_columns(ARRAY[
    ['alerts.kind', 'position, course, speed, imitation, or the name of a rule.'],
    ['alerts.status', 'open, confirmed, dismissed, silenced, or withdrawn if later reports disproved it or joined it to another.'],
    ['alerts.score', 'For ranking: 0.5 at the threshold, towards 1 for the clearest, and 1 more for an impostor at work in a closure.'],
    ['alerts.model_version', 'The model that raised it, or last revised it. NULL for a rule.']
]);
