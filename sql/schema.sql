-- The current schema, to read. The migrations create it, and a test checks that they give exactly this.
-- ais holds what `ingest` loads, wakewatch the product's own tables, and reporting the views that tools read.

CREATE EXTENSION IF NOT EXISTS postgis;
CREATE SCHEMA ais;
CREATE SCHEMA wakewatch;
CREATE SCHEMA reporting;

-- -------------------- Loaded reports

-- One partition a week, attached by `ingest` as reports need them.
CREATE TABLE ais.positions (
    ts timestamptz NOT NULL,
    mmsi integer NOT NULL,
    sog real,
    cog real,
    heading real,
    geom geometry(Point, 4326) NOT NULL,
    PRIMARY KEY (ts, mmsi, geom)
) PARTITION BY RANGE (ts);

-- What each vessel said of itself: the first and the last report of every unchanged run.
-- NULL means "not said", and never erases an earlier value: take each column's latest value that is
-- not NULL. `ship_type` keeps the raw code, so skip the unknown codes (0, reserved) there too.
CREATE TABLE ais.identities (
    mmsi integer NOT NULL,
    ts timestamptz NOT NULL,
    ship_type smallint,
    registry_type smallint,
    name text,
    call_sign text,
    imo integer,
    PRIMARY KEY (mmsi, ts)
);
-- So that a vessel's latest value is found at once, however long it has said nothing of it.
CREATE INDEX ON ais.identities (ts);
CREATE INDEX ON ais.identities (mmsi, ts) WHERE ship_type > 0;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE name IS NOT NULL;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE call_sign IS NOT NULL;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE imo IS NOT NULL;

-- The clock hours that `ingest` added to and `score` has yet to look at, however old they are.
CREATE TABLE ais.loaded_hours (
    hour timestamptz NOT NULL
);

CREATE TABLE ais.rejects (
    file text NOT NULL,
    line bigint NOT NULL,
    reason text NOT NULL,
    text text NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON ais.rejects (file, line);
COMMENT ON TABLE ais.rejects IS 'Rows that ingest skipped: the first 1,000 of each file for each reason.';

-- -------------------- Our copy of the source's identities

-- A short copy of what the bureau's own tables say of each vessel.
CREATE TABLE wakewatch.identities (LIKE ais.identities, PRIMARY KEY (mmsi, ts));
CREATE INDEX ON wakewatch.identities (ts);
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE ship_type > 0;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE name IS NOT NULL;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE call_sign IS NOT NULL;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE imo IS NOT NULL;

-- A digest of the source's rows behind each hour of that copy.
CREATE TABLE wakewatch.identity_hours (
    hour timestamptz PRIMARY KEY,
    digest numeric
);

-- The mapping by which that copy was made.
CREATE TABLE wakewatch.identity_mapping (fingerprint text NOT NULL);

-- The latest that is known of each vessel scored.
CREATE TABLE wakewatch.vessels (
    mmsi integer PRIMARY KEY,
    name text,
    call_sign text,
    imo integer,
    ship_type smallint,
    declared_class text NOT NULL
);

-- -------------------- Models

-- One row for each model trained. `format` says what its files hold.
CREATE TABLE wakewatch.models (
    version integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    detector text NOT NULL,
    format smallint NOT NULL,
    is_current boolean NOT NULL,
    trained_at timestamptz NOT NULL DEFAULT now(),
    data_since timestamptz NOT NULL,
    data_until timestamptz NOT NULL,
    metrics jsonb NOT NULL,
    promoted_at timestamptz,
    -- Why it was or was not made current.
    decision text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX ON wakewatch.models (detector) WHERE is_current;

CREATE TABLE wakewatch.model_files (
    version integer REFERENCES wakewatch.models ON DELETE CASCADE,
    name text,
    content bytea NOT NULL,
    PRIMARY KEY (version, name)
);
-- Weights and coordinates do not compress.
ALTER TABLE wakewatch.model_files ALTER content SET STORAGE EXTERNAL;

-- -------------------- Progress of scoring

-- The period that each detector has taken on.
CREATE TABLE wakewatch.progress (
    detector text PRIMARY KEY,
    since timestamptz NOT NULL,
    frontier timestamptz NOT NULL
);

-- A digest of each vessel's reports and class in a clock hour, as last seen. A change makes windows due.
CREATE TABLE wakewatch.seen_hours (
    detector text,
    hour timestamptz,
    reports bigint NOT NULL,
    vessels integer[] NOT NULL,
    digests bigint[] NOT NULL,
    -- Whether `reports` counts every sender, and so can be held against a later count.
    counts_all boolean NOT NULL DEFAULT false,
    PRIMARY KEY (detector, hour)
);
CREATE INDEX ON wakewatch.seen_hours (hour);

-- The model that scores the windows beginning in a clock hour, and the vessels that still await it.
CREATE TABLE wakewatch.scored_hours (
    detector text,
    hour timestamptz,
    model_version integer REFERENCES wakewatch.models,  -- NULL for the rules
    due integer[],
    PRIMARY KEY (detector, hour)
);
CREATE INDEX ON wakewatch.scored_hours (hour) WHERE due IS NOT NULL;

-- The reports that an hour gained after `score` had stopped looking at it.
CREATE TABLE wakewatch.too_late (
    hour timestamptz PRIMARY KEY,
    reports bigint NOT NULL
);

-- The highest value seen in the source's arrival column.
CREATE TABLE wakewatch.arrivals (
    name text PRIMARY KEY,
    arrival text
);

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

-- -------------------- Verdicts and findings

-- `slot` is the clock time at which a window begins. Its first step may be later.
CREATE TABLE wakewatch.anomaly_windows (
    slot timestamptz NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    mmsi integer NOT NULL,
    model_version integer NOT NULL,
    p_normal real NOT NULL,
    p_position real NOT NULL,
    p_course real NOT NULL,
    p_speed real NOT NULL,
    label smallint NOT NULL,
    -- Of a window's first ten minutes, so that windows add up to the time under way.
    under_way_min smallint NOT NULL DEFAULT 10,
    PRIMARY KEY (mmsi, slot)
);
CREATE INDEX ON wakewatch.anomaly_windows USING brin (started_at, ended_at) WITH (autosummarize = on);
CREATE INDEX ON wakewatch.anomaly_windows (slot);

-- What is odd in each abnormal window.
CREATE TABLE wakewatch.findings (
    mmsi integer,
    slot timestamptz,
    label smallint NOT NULL,
    score double precision NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    key_at timestamptz NOT NULL,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    reason text NOT NULL,
    -- Racing is odd even in a port.
    faster boolean NOT NULL DEFAULT false,
    -- How bad it is, in its detector's own unit.
    magnitude double precision NOT NULL DEFAULT 0,
    PRIMARY KEY (mmsi, slot)
);

-- What was scored in each clock hour, so that no view has to add up windows.
CREATE TABLE wakewatch.watched_hours (
    hour timestamptz PRIMARY KEY,
    under_way_hours double precision NOT NULL,
    newest_at timestamptz,
    vessels integer[] NOT NULL,
    reports bigint
);

-- How much each window of a vessel looks like fishing.
CREATE TABLE wakewatch.imitation_windows (
    slot timestamptz NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    longitude double precision NOT NULL,
    latitude double precision NOT NULL,
    mmsi integer NOT NULL,
    model_version integer NOT NULL,
    log_odds real NOT NULL,
    threshold real NOT NULL,
    evidence_min real NOT NULL,
    speed_kn real NOT NULL,
    turn_deg real NOT NULL,
    declared_class text NOT NULL,
    -- SHAP values by topic, as little-endian reals. Only where the window is over the threshold.
    grounds bytea,
    PRIMARY KEY (mmsi, slot)
);
CREATE INDEX ON wakewatch.imitation_windows USING brin (started_at, ended_at) WITH (autosummarize = on);

-- Each vessel's present verdict, from its latest windows.
CREATE TABLE wakewatch.imitation_verdicts (
    mmsi integer PRIMARY KEY,
    declared_class text NOT NULL,
    verdict text NOT NULL,
    fishing_probability real,
    evidence_hours real NOT NULL,
    model_version integer NOT NULL
);

-- A row for each change of a vessel's verdict or declared class.
CREATE TABLE wakewatch.imitation_history (
    change_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    changed_at timestamptz NOT NULL,
    LIKE wakewatch.imitation_verdicts
);
CREATE INDEX ON wakewatch.imitation_history (mmsi);

-- What a rule found in one clock hour, the `slot`. `kind` is the name of the rule.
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
    rule_zone text,
    magnitude double precision NOT NULL DEFAULT 0
);
CREATE INDEX ON wakewatch.rule_findings (mmsi, slot);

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

-- One integer for a vessel and a five-minute mark, small enough for tools that hold numbers as doubles.
CREATE FUNCTION wakewatch.window_id(mmsi integer, slot timestamptz) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (date_part('epoch', slot)::bigint / 300 << 30) + mmsi;

-- -------------------- Settings and zones

-- One row: the settings that views need, as of the latest run.
CREATE TABLE wakewatch.settings (
    time_zone text NOT NULL,
    alert_budget double precision NOT NULL,
    stale_hours double precision NOT NULL,
    stale_model_days double precision NOT NULL
);
INSERT INTO wakewatch.settings VALUES ('UTC', 3, 3, 22);

-- The bureau's zones.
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

-- -------------------- Alerts and reviews

-- One row an episode. It is revised or withdrawn, and never deleted.
CREATE TABLE wakewatch.alerts (
    alert_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    detector text NOT NULL,
    mmsi integer NOT NULL,
    kind text NOT NULL,
    status text NOT NULL DEFAULT 'open'
        CHECK (status IN ('open', 'confirmed', 'dismissed', 'silenced', 'withdrawn')),
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    key_at timestamptz NOT NULL,
    score double precision NOT NULL,
    geom geometry(Point, 4326) NOT NULL,
    reason text NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT now(),
    model_version integer,
    zone text,
    -- The zone whose rule was broken.
    rule_zone text,
    -- A suspected impostor at work in a closure that is in season.
    in_closure boolean NOT NULL DEFAULT false,
    -- Its evidence is to be read again.
    outdated boolean NOT NULL DEFAULT true,
    -- Of started_at, in the bureau's time zone. Stored, so that one day's rows are found by index.
    day date,
    magnitude double precision NOT NULL DEFAULT 0,
    -- The reviewed alert that this one goes beyond.
    follows_alert_id integer
);
CREATE INDEX ON wakewatch.alerts (mmsi, ended_at);
CREATE INDEX ON wakewatch.alerts (started_at);
CREATE INDEX ON wakewatch.alerts (ended_at);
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

-- The vessel's reports round each alert, which so outlast the source's.
CREATE TABLE wakewatch.evidence (
    alert_id integer PRIMARY KEY REFERENCES wakewatch.alerts,
    reports bytea NOT NULL,
    track geometry(MultiLineString, 4326)
);

-- Each covers the alerts on a vessel, kind or zone in a period.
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
    model_version integer,
    magnitude double precision NOT NULL DEFAULT 0,
    score double precision NOT NULL DEFAULT 1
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

-- The review that says what an alert covers: the latest, or the last one before another alert followed it.
CREATE FUNCTION wakewatch.covering_review(alert wakewatch.alerts) RETURNS SETOF wakewatch.reviews LANGUAGE sql STABLE AS $$
SELECT * FROM wakewatch.reviews AS r WHERE r.alert_id = alert.alert_id
ORDER BY EXISTS (
    SELECT FROM wakewatch.alerts AS later
    WHERE later.mmsi = alert.mmsi AND later.follows_alert_id = alert.alert_id AND later.status <> 'withdrawn'
        AND later.raised_at < r.reviewed_at
), review_id DESC LIMIT 1
$$;

CREATE FUNCTION reporting.review(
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
REVOKE ALL ON FUNCTION reporting.review FROM PUBLIC;
COMMENT ON FUNCTION reporting.review IS 'Confirms or dismisses an alert, and records who, when and why.';

-- -------------------- Runs, health and notices

-- One row for each run of a flow.
CREATE TABLE wakewatch.runs (
    run_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    flow text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    failed boolean,
    message text,
    cancelled boolean NOT NULL DEFAULT false,
    -- It failed in some detectors, and did all its other work.
    partly_done boolean NOT NULL DEFAULT false,
    -- Its last heartbeat.
    alive_at timestamptz
);
CREATE INDEX ON wakewatch.runs (started_at);
CREATE INDEX ON wakewatch.runs (ended_at) WHERE flow = 'score' AND (NOT failed OR partly_done);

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

-- What notices have told of.
CREATE TABLE wakewatch.told_problems (problem text PRIMARY KEY);
CREATE TABLE wakewatch.told_alerts (
    alert_id integer REFERENCES wakewatch.alerts,
    in_closure boolean,
    PRIMARY KEY (alert_id, in_closure)
);

-- -------------------- Views

CREATE VIEW reporting.anomaly_verdicts AS
SELECT
    wakewatch.window_id(mmsi, w.slot) AS window_id,
    mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    w.started_at, w.ended_at, w.label,
    (ARRAY['normal', 'position', 'course', 'speed'])[w.label + 1] AS verdict,
    w.p_normal, w.p_position, w.p_course, w.p_speed, w.model_version, w.latitude, w.longitude,
    ST_SetSRID(ST_MakePoint(w.longitude, w.latitude), 4326)::geometry(Point, 4326) AS geom
FROM wakewatch.anomaly_windows AS w
LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.anomaly_verdicts IS 'One row for each 20-minute window of a vessel under way.';

CREATE VIEW reporting.imitation_verdicts AS
SELECT
    mmsi, v.name, v.call_sign, v.imo, i.declared_class,
    i.fishing_probability, i.verdict, i.evidence_hours, i.model_version
FROM wakewatch.imitation_verdicts AS i
LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.imitation_verdicts IS 'One row a vessel: whether it moves like its declared type.';

CREATE VIEW reporting.imitation_windows AS
SELECT
    wakewatch.window_id(mmsi, w.slot) AS window_id,
    mmsi, v.name, v.call_sign, v.imo, w.declared_class,
    w.started_at, w.ended_at,
    (1 / (1 + exp(-w.log_odds)))::real AS fishing_probability,
    w.log_odds > w.threshold AS fishing_like,
    w.model_version, w.latitude, w.longitude,
    ST_SetSRID(ST_MakePoint(w.longitude, w.latitude), 4326)::geometry(Point, 4326) AS geom
FROM wakewatch.imitation_windows AS w
LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.imitation_windows IS 'One row for each 60-minute window behind imitation_verdicts.';

CREATE VIEW reporting.imitation_history AS
SELECT
    h.change_id, mmsi, v.name, v.call_sign, v.imo, h.declared_class,
    h.changed_at, h.fishing_probability, h.verdict, h.evidence_hours, h.model_version
FROM wakewatch.imitation_history AS h
LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.imitation_history IS 'One row for each change in imitation_verdicts.';

CREATE VIEW reporting.alerts AS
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
COMMENT ON VIEW reporting.alerts IS 'One row an episode, or a suspected vessel.';

CREATE VIEW reporting.alert_tracks AS
SELECT
    alert_id, mmsi, name, call_sign, imo, declared_class, kind, started_at, ended_at, score, status, reason, zone,
    latitude, longitude, track AS geom
FROM reporting.alerts JOIN wakewatch.evidence USING (alert_id)
WHERE track IS NOT NULL;
COMMENT ON VIEW reporting.alert_tracks IS 'One row an alert, with the track round it as a line.';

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
COMMENT ON VIEW reporting.vessels IS 'One row for each vessel that has had an alert, ranked.';

CREATE VIEW reporting.daily_counts AS
SELECT
    day, kind, zone, declared_class, count(*)::integer AS alerts,
    count(*) FILTER (WHERE status = 'open')::integer AS open_alerts,
    count(*) FILTER (WHERE status = 'confirmed')::integer AS confirmed_alerts,
    count(*) FILTER (WHERE status = 'dismissed')::integer AS dismissed_alerts,
    count(*) FILTER (WHERE status = 'silenced')::integer AS silenced_alerts
FROM reporting.alerts WHERE status <> 'withdrawn'
GROUP BY day, kind, zone, declared_class;
COMMENT ON VIEW reporting.daily_counts IS 'One row for each day, kind, zone and ship class that has alerts.';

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
COMMENT ON VIEW reporting.confirmation_rates IS 'One row for each kind and model that has raised alerts.';

CREATE VIEW reporting.reviews AS
SELECT
    review_id, alert_id, mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    r.status, r.kind, r.note, r.reviewer, r.reviewed_at
FROM wakewatch.reviews AS r
JOIN wakewatch.alerts USING (alert_id)
LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.reviews IS 'One row for each decision on an alert. The latest holds.';

CREATE VIEW reporting.silences AS
SELECT
    silence_id, mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    kind, zone, since, until, note, created_by, created_at, lifted_at
FROM wakewatch.silences LEFT JOIN wakewatch.vessels AS v USING (mmsi);
COMMENT ON VIEW reporting.silences IS 'One row a silence.';

CREATE VIEW reporting.zones AS
SELECT
    zone_id, name AS zone, kind, speed_limit_kn,
    nullif(to_char(first_day, 'FM00"-"00') || '/' || to_char(last_day, 'FM00"-"00'), '01-01/12-31') AS season,
    ST_Y(ST_PointOnSurface(geom)) AS latitude, ST_X(ST_PointOnSurface(geom)) AS longitude, geom
FROM wakewatch.zones;
COMMENT ON VIEW reporting.zones IS 'One row a zone.';

CREATE VIEW reporting.hourly_traffic AS
SELECT
    hour, reports, cardinality(vessels) AS vessels_under_way, under_way_hours
FROM wakewatch.watched_hours;
COMMENT ON VIEW reporting.hourly_traffic IS 'One row for each clock hour that the anomaly model has scored.';

CREATE VIEW reporting.models AS
SELECT
    version AS model_version, detector, is_current, trained_at, promoted_at, data_since, data_until, decision,
    (metrics ->> 'macro_f1')::double precision AS macro_f1,
    (metrics ->> 'alerts_per_1000_hours')::double precision AS alert_rate,
    (SELECT avg((value ->> 'auc')::double precision) FROM jsonb_each(metrics -> 'classes')) AS auc
FROM wakewatch.models;
COMMENT ON VIEW reporting.models IS 'One row for each model trained.';

CREATE VIEW reporting.runs AS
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
COMMENT ON VIEW reporting.runs IS 'One row for each run of a flow.';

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
COMMENT ON VIEW reporting.health IS 'One row: whether the feed, the scoring and the models are fresh.';

-- -------------------- What the columns of the views mean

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
    ['alert_budget', 'The setting anomaly.alerts_per_1000_hours.'],
    ['alert_days', 'On how many days its alerts began.'],
    ['alert_id', 'Stays the same while the episode grows or is revised.'],
    ['alert_rate', 'Anomaly alerts per 1,000 vessel-hours under way, in the last day of reports.'],
    ['models.alert_rate', 'Of an anomaly model: alerts per 1,000 hours under way of held-out vessels.'],
    ['alerts', 'How many, without the withdrawn ones.'],
    ['anomaly_model_at', 'When the current anomaly model was trained.'],
    ['auc', 'Of an imitation model: how well it tells declared fishing vessels from each other type, as the mean.'],
    ['backlog_hours', 'Clock hours of reports that are due and not yet scored.'],
    ['call_sign', 'The latest call sign broadcast.'],
    ['change_id', 'Rises with each change.'],
    ['changed_at', 'The time that the reports had reached when the verdict changed.'],
    ['confirmation_rate', 'The share of the reviewed alerts that were confirmed.'],
    ['confirmed_alerts', 'Those confirmed.'],
    ['created_at', 'By the wall clock.'],
    ['created_by', 'The person and the database login.'],
    ['data_since', 'The start of the reports that it learned from.'],
    ['data_until', 'The end of the reports that it learned from.'],
    ['day', 'The date on which it began, in the bureau''s time zone.'],
    ['decision', 'Why it was or was not promoted.'],
    ['declared_class', 'fishing, passenger, cargo, tanker, tug, pleasure, other or unknown.'],
    ['details', 'Which detector, area, login or disk the problems concern, one a line.'],
    ['detector', 'anomaly or imitation.'],
    ['disk_days_left', 'Until a disk is full, at its recent rate. NULL where that is not known, or it is not filling.'],
    ['dismissed_alerts', 'Those dismissed.'],
    ['ended_at', 'The last minute covered.'],
    ['runs.ended_at', 'By the wall clock. NULL while it runs, or if it crashed.'],
    ['evidence_hours', 'Hours under way that the verdict rests on.'],
    ['failed_runs', 'Runs that failed or crashed in the last 24 hours.'],
    ['feed_share', 'Reports in the last whole hour, as a share of the median hour of the last four weeks.'],
    ['fishing_like', 'Whether this window alone is over the threshold of suspicion.'],
    ['fishing_probability', 'That a vessel moving so, under this declared class, is a fishing vessel.'],
    ['flow', 'score, rescore, train, daily or upkeep.'],
    ['follows_alert_id', 'The reviewed alert that this one goes beyond: in kind, in size or in time.'],
    ['geom', 'The point at latitude and longitude, WGS 84.'],
    ['alert_tracks.geom', 'The vessel''s reports round the episode, WGS 84, split at the date line, at gaps and at jumps.'],
    ['zones.geom', 'Its area, WGS 84, split at the date line.'],
    ['healthy', 'Whether there is no problem.'],
    ['hour', 'Its start.'],
    ['imitation_model_at', 'When the current imitation model was trained.'],
    ['imo', 'The latest IMO number broadcast.'],
    ['is_current', 'Whether it scores new hours.'],
    ['judged_share', 'Of the vessels under way in the last day of reports, those with enough to judge their type.'],
    ['key_at', 'The moment to look at first.'],
    ['kind', 'position, course, speed, imitation, or the name of a rule.'],
    ['confirmation_rates.kind', 'As it was raised, before any officer changed it.'],
    ['silences.kind', 'The kind covered, or NULL for any.'],
    ['zones.kind', 'port, anchorage, speed_limit, no_entry or closure.'],
    ['kinds', 'Of its alerts, with commas between.'],
    ['label', '0 normal, 1 position, 2 course, 3 speed.'],
    ['last_alert_at', 'The end of its latest alert.'],
    ['last_scored_at', 'When scoring last completed, by the wall clock.'],
    ['latitude', 'Degrees north: at key_at for an alert, at ended_at for a window.'],
    ['zones.latitude', 'Degrees north of a point inside it.'],
    ['lifted_at', 'When it was lifted, if it was. It then covers nothing.'],
    ['longitude', 'Degrees east: at key_at for an alert, at ended_at for a window.'],
    ['zones.longitude', 'Degrees east of a point inside it.'],
    ['macro_f1', 'Of an anomaly model, on planted anomalies in held-out vessels.'],
    ['message', 'What it did, or why it failed.'],
    ['mmsi', 'The vessel.'],
    ['silences.mmsi', 'The vessel covered, or NULL for any.'],
    ['model_age_days', 'Of the older of the two.'],
    ['model_version', 'The model that scored it.'],
    ['alerts.model_version', 'The model that raised it, or last revised it. NULL for a rule.'],
    ['models.model_version', 'Rises with each model.'],
    ['name', 'The latest name broadcast.'],
    ['newest_report_at', 'How far the feed had reached at the last scoring.'],
    ['newest_verdict_at', 'The last minute that has a verdict.'],
    ['note', 'Why, in the officer''s words.'],
    ['open_alerts', 'Those not yet reviewed.'],
    ['p_course', 'Probability of a course anomaly.'],
    ['p_normal', 'Under 0.5 exactly where the window is past the alert threshold.'],
    ['p_position', 'Probability of a position anomaly.'],
    ['p_speed', 'Probability of a speed anomaly.'],
    ['problems', 'Their names, with commas between. The operations page explains each.'],
    ['promoted_at', 'When it last became current. NULL if it never did.'],
    ['raised_at', 'When the alert was first written, by the wall clock.'],
    ['rank', '1 for the highest risk.'],
    ['reason', 'What was seen, and what is usual.'],
    ['report_age_hours', 'Since newest_report_at.'],
    ['reports', 'In the source, when it was last scored.'],
    ['review_id', 'Rises with each review.'],
    ['reviewed_at', 'By the wall clock.'],
    ['reviewer', 'The database login that reviewed it, after the person if the command line was used.'],
    ['risk', 'The scores of its open alerts, plus twice those of its confirmed ones.'],
    ['run_id', 'Rises with each run.'],
    ['score', 'For ranking: 0.5 at the threshold, towards 1 for the clearest, and 1 more for an impostor at work in a closure.'],
    ['season', 'The first and last day, as MM-DD/MM-DD. NULL for all year.'],
    ['silence_id', 'Rises with each silence.'],
    ['silenced_alerts', 'Those silenced.'],
    ['since', 'The start of the behaviour covered.'],
    ['speed_limit_kn', 'Knots, if it has a limit.'],
    ['started_at', 'The first minute covered.'],
    ['runs.started_at', 'By the wall clock.'],
    ['status', 'open, confirmed, dismissed, silenced, or withdrawn if later reports disproved it or joined it to another.'],
    ['reviews.status', 'confirmed or dismissed.'],
    ['runs.status', 'running, completed, failed, cancelled or crashed.'],
    ['too_late_reports', 'Reports that arrived after late_hours, and await a rescore.'],
    ['top_score', 'Of its alerts.'],
    ['trained_at', 'By the wall clock.'],
    ['under_way_hours', 'Vessel-hours over 2 kn in scored windows.'],
    ['until', 'The end of the behaviour covered.'],
    ['verdict', 'The outcome, as a word.'],
    ['verdict_age_hours', 'Since newest_verdict_at.'],
    ['vessels_under_way', 'Those with a scored window.'],
    ['window_id', 'Unique, and the same when the window is scored again.'],
    ['zone', 'The zone that it happened in, if any.'],
    ['silences.zone', 'The zone covered, or NULL for anywhere.'],
    ['zones.zone', 'Its name.'],
    ['zone_id', 'Stays the same when the zone is loaded again.']
]);
