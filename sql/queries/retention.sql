-- name: frontier
SELECT min(frontier) FROM wakewatch.progress

-- name: unfinished
-- The oldest hour that `score` has yet to deal with.
SELECT least(
    (SELECT min(hour) FROM wakewatch.scored_hours WHERE due IS NOT NULL),
    (SELECT min(hour) FROM ais.loaded_hours),
    (SELECT min(started_at) FROM wakewatch.alerts WHERE outdated))

-- name: close_hours
-- `score` looks at no hour before the period that it has taken on, and counts none as late.
WITH closed AS (UPDATE wakewatch.progress SET since = %(since)s WHERE since < %(since)s)
DELETE FROM wakewatch.too_late WHERE hour < %(since)s

-- name: weeks
-- Only the partitions that `ingest` made, by their Monday.
SELECT relname, to_date(right(relname, 10), 'YYYY_MM_DD')::timestamp AT TIME ZONE 'UTC' AS monday
FROM pg_inherits JOIN pg_class ON oid = inhrelid
WHERE inhparent = 'ais.positions'::regclass AND relnamespace = 'ais'::regnamespace
    AND relname ~ '^positions_\d{4}_\d\d_\d\d$'
ORDER BY monday

-- name: hold_loads
-- Readers queue behind a drop that waits for its lock, so it soon gives way.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(hashtext('wakewatch.ingest'))

-- name: drop_week
DROP TABLE ais.{partition}

-- name: identities
-- Each vessel keeps the last value of every column from before the time.
DELETE FROM ais.identities AS i
USING (
    SELECT mmsi, ARRAY[
        max(ts) FILTER (WHERE ship_type > 0 AND ship_type <> ALL(%(unknown)s::smallint[])),
        max(ts) FILTER (WHERE registry_type IS NOT NULL),
        max(ts) FILTER (WHERE name IS NOT NULL),
        max(ts) FILTER (WHERE call_sign IS NOT NULL),
        max(ts) FILTER (WHERE imo IS NOT NULL),
        max(ts)
    ] AS times
    FROM ais.identities WHERE ts < %(before)s GROUP BY mmsi
) AS last
WHERE i.mmsi = last.mmsi AND i.ts < %(before)s AND array_position(last.times, i.ts) IS NULL

-- name: rejects
DELETE FROM ais.rejects WHERE loaded_at < now() - %(age)s

-- name: anomaly_windows
-- The oldest day of them.
DELETE FROM wakewatch.anomaly_windows
WHERE slot < least(%(before)s, (SELECT min(slot) + interval '24 hours' FROM wakewatch.anomaly_windows))

-- name: findings
-- An episode that may yet be revised is rebuilt from all its findings.
DELETE FROM wakewatch.findings AS f
WHERE slot < %(before)s AND NOT EXISTS (
    SELECT FROM wakewatch.alerts AS a
    WHERE a.mmsi = f.mmsi AND a.detector = 'anomaly' AND a.ended_at >= %(before)s AND a.started_at <= f.ended_at)

-- name: rule_findings
-- A rule joins findings across a gap, so an episode that ended within it may yet grow.
WITH edges AS (
    -- A vessel's last one may be the start of a gap that has yet to end.
    DELETE FROM wakewatch.gap_edges AS e WHERE slot < %(before)s AND EXISTS (
        SELECT FROM wakewatch.gap_edges WHERE mmsi = e.mmsi AND slot > e.slot AND slot < %(before)s)
)
DELETE FROM wakewatch.rule_findings AS f
WHERE f.ended_at < %(before)s - %(gap)s AND NOT EXISTS (
    SELECT FROM wakewatch.alerts AS a
    WHERE a.mmsi = f.mmsi AND a.detector = f.kind AND a.ended_at >= %(before)s - %(gap)s
        AND a.started_at <= f.ended_at)

-- name: vessels
SELECT ARRAY(SELECT mmsi FROM wakewatch.vessels ORDER BY mmsi)

-- name: imitation_windows
-- A vessel is judged by its latest windows, however old, and its alert refers to one.
DELETE FROM wakewatch.imitation_windows AS w
USING unnest(%(vessels)s::integer[]) AS vessel (mmsi),
LATERAL (
    SELECT slot FROM wakewatch.imitation_windows WHERE mmsi = vessel.mmsi
    ORDER BY slot DESC OFFSET %(windows)s - 1 LIMIT 1
) AS evidence
WHERE w.mmsi = vessel.mmsi AND w.slot < least(evidence.slot, %(before)s) AND NOT EXISTS (
    SELECT FROM wakewatch.alerts AS a WHERE a.mmsi = w.mmsi AND a.detector = 'imitation' AND a.key_at = w.ended_at)

-- name: hours
WITH seen AS (DELETE FROM wakewatch.seen_hours WHERE hour < %(before)s)
DELETE FROM wakewatch.scored_hours WHERE hour < %(before)s

-- name: model_files
WITH removed AS (
    DELETE FROM wakewatch.model_files USING wakewatch.models AS m
    WHERE model_files.version = m.version AND greatest(trained_at, promoted_at) < now() - %(age)s
        AND NOT is_current AND m.version <> ALL(%(fallbacks)s::integer[])
        AND NOT EXISTS (SELECT FROM wakewatch.scored_hours WHERE model_version = m.version)
    RETURNING m.version
)
SELECT DISTINCT version FROM removed ORDER BY version

-- name: runs
DELETE FROM wakewatch.runs WHERE started_at < now() - %(age)s
