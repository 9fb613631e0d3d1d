CREATE TABLE wakewatch.models (
    version integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    detector text NOT NULL,
    format smallint NOT NULL,
    is_current boolean NOT NULL,
    trained_at timestamptz NOT NULL DEFAULT now(),
    data_since timestamptz NOT NULL,
    data_until timestamptz NOT NULL,
    metrics jsonb NOT NULL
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
    PRIMARY KEY (detector, hour)
);

-- The model that scores the windows beginning in a clock hour, and the vessels that still await it.
CREATE TABLE wakewatch.scored_hours (
    detector text,
    hour timestamptz,
    model_version integer NOT NULL REFERENCES wakewatch.models,
    due integer[],
    PRIMARY KEY (detector, hour)
);
CREATE INDEX ON wakewatch.scored_hours (hour) WHERE due IS NOT NULL;

-- The latest that is known of each vessel scored.
CREATE TABLE wakewatch.vessels (
    mmsi integer PRIMARY KEY,
    name text,
    call_sign text,
    imo integer,
    ship_type smallint,
    declared_class text NOT NULL
);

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
    PRIMARY KEY (mmsi, slot)
);
CREATE INDEX ON wakewatch.anomaly_windows USING brin (started_at, ended_at) WITH (autosummarize = on);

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
    PRIMARY KEY (mmsi, slot)
);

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
    raised_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON wakewatch.alerts (mmsi, ended_at);
CREATE INDEX ON wakewatch.alerts (started_at);
CREATE INDEX ON wakewatch.alerts (ended_at);

-- One integer for a vessel and a five-minute mark, small enough for tools that hold numbers as doubles.
CREATE FUNCTION wakewatch.window_id(mmsi integer, slot timestamptz) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (date_part('epoch', slot)::bigint / 300 << 30) + mmsi;

CREATE SCHEMA reporting;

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

CREATE VIEW reporting.imitation_verdicts AS
SELECT
    mmsi, v.name, v.call_sign, v.imo, i.declared_class,
    i.fishing_probability, i.verdict, i.evidence_hours, i.model_version
FROM wakewatch.imitation_verdicts AS i
LEFT JOIN wakewatch.vessels AS v USING (mmsi);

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

CREATE VIEW reporting.imitation_history AS
SELECT
    h.change_id, mmsi, v.name, v.call_sign, v.imo, h.declared_class,
    h.changed_at, h.fishing_probability, h.verdict, h.evidence_hours, h.model_version
FROM wakewatch.imitation_history AS h
LEFT JOIN wakewatch.vessels AS v USING (mmsi);

CREATE VIEW reporting.alerts AS
SELECT
    a.alert_id, mmsi, v.name, v.call_sign, v.imo, v.declared_class,
    a.kind, a.started_at, a.ended_at, a.key_at, a.score, a.status, a.reason, a.raised_at,
    ST_Y(a.geom) AS latitude, ST_X(a.geom) AS longitude, a.geom
FROM wakewatch.alerts AS a
LEFT JOIN wakewatch.vessels AS v USING (mmsi);

COMMENT ON VIEW reporting.anomaly_verdicts IS 'One row for each 20-minute window of a vessel under way.';
COMMENT ON VIEW reporting.imitation_verdicts IS 'One row a vessel: whether it moves like its declared type.';
COMMENT ON VIEW reporting.imitation_windows IS 'One row for each 60-minute window behind imitation_verdicts.';
COMMENT ON VIEW reporting.imitation_history IS 'One row for each change in imitation_verdicts.';
COMMENT ON VIEW reporting.alerts IS 'One row an episode, or a suspected vessel.';

-- A column means the same in every view that has it.
DO $$
DECLARE
    entry record;
BEGIN
    FOR entry IN
        SELECT table_name, column_name, meaning
        FROM information_schema.columns
        JOIN (VALUES
            ('alert_id', 'Stays the same while the episode grows or is revised.'),
            ('call_sign', 'The latest call sign broadcast.'),
            ('change_id', 'Rises with each change.'),
            ('changed_at', 'The time that the reports had reached when the verdict changed.'),
            ('declared_class', 'fishing, passenger, cargo, tanker, tug, pleasure, other or unknown.'),
            ('ended_at', 'The last minute covered.'),
            ('evidence_hours', 'Hours under way that the verdict rests on.'),
            ('fishing_like', 'Whether this window alone is over the threshold of suspicion.'),
            ('fishing_probability', 'That a vessel moving so, under this declared class, is a fishing vessel.'),
            ('geom', 'The point at latitude and longitude, WGS 84.'),
            ('imo', 'The latest IMO number broadcast.'),
            ('key_at', 'The moment to look at first.'),
            ('kind', 'position, course, speed or imitation.'),
            ('label', '0 normal, 1 position, 2 course, 3 speed.'),
            ('latitude', 'Degrees north: at key_at for an alert, at ended_at for a window.'),
            ('longitude', 'Degrees east: at key_at for an alert, at ended_at for a window.'),
            ('mmsi', 'The vessel.'),
            ('model_version', 'The model that scored it.'),
            ('name', 'The latest name broadcast.'),
            ('p_course', 'Probability of a course anomaly.'),
            ('p_normal', 'Under 0.5 exactly where the window is past the alert threshold.'),
            ('p_position', 'Probability of a position anomaly.'),
            ('p_speed', 'Probability of a speed anomaly.'),
            ('raised_at', 'When the alert was first written, by the wall clock.'),
            ('reason', 'What was seen, and what is usual.'),
            ('score', 'For ranking: 0.5 at the threshold, towards 1 for the clearest.'),
            ('started_at', 'The first minute covered.'),
            ('status', 'open, or withdrawn if later reports disproved it or joined its episode to that of another alert.'),
            ('verdict', 'The outcome, as a word.'),
            ('window_id', 'Unique, and the same when the window is scored again.')
        ) AS meanings (column_name, meaning) USING (column_name)
        WHERE table_schema = 'reporting'
    LOOP
        EXECUTE format('COMMENT ON COLUMN reporting.%I.%I IS %L', entry.table_name, entry.column_name, entry.meaning);
    END LOOP;
END
$$;
