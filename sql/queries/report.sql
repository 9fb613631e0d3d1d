-- name: snapshot
-- Scoring may go on meanwhile.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY

-- name: show_times_in
SELECT set_config('TimeZone', %(zone)s, true)

-- name: scored
SELECT greatest(min(since), (SELECT min(hour) FROM wakewatch.seen_hours WHERE reports > 0)), max(frontier)
FROM wakewatch.progress

-- name: alerts
SELECT
    alert_id, score, status, kind, mmsi, name, call_sign, imo, declared_class, started_at, ended_at, key_at,
    latitude, longitude, zone, reason, reviewer, reviewed_at, note, model_version
FROM reporting.alerts
WHERE status <> 'withdrawn' AND ended_at >= %(since)s AND started_at < %(until)s
ORDER BY score DESC, alert_id

-- name: tracks
SELECT alert_id, ST_AsGeoJSON(geom, 6)::json AS line FROM reporting.alert_tracks
WHERE alert_id = ANY(%(ids)s) AND NOT ST_IsEmpty(geom)

-- name: record
-- The vessel's other alerts, at any time.
SELECT count(*), count(*) FILTER (WHERE status = 'confirmed'), count(*) FILTER (WHERE status = 'dismissed')
FROM wakewatch.alerts WHERE mmsi = %(mmsi)s AND alert_id <> %(alert_id)s AND status <> 'withdrawn'

-- name: hours
-- Those with reports. watched_hours outlasts retention. An hour read only as context is not scored.
WITH seen AS (
    SELECT hour, max(reports) AS reports FROM wakewatch.seen_hours
    WHERE hour >= %(since)s AND hour < %(until)s GROUP BY hour
), scored AS (
    SELECT hour, bool_and(due IS NULL) AS done FROM wakewatch.scored_hours
    WHERE hour >= %(since)s AND hour < %(until)s GROUP BY hour
)
SELECT
    hour, coalesce(seen.reports, w.reports), coalesce(cardinality(w.vessels), 0), coalesce(w.under_way_hours, 0),
    coalesce(done, w.hour IS NOT NULL)
FROM seen FULL JOIN wakewatch.watched_hours AS w USING (hour) LEFT JOIN scored USING (hour)
WHERE hour >= %(since)s AND hour < %(until)s AND coalesce(seen.reports, w.reports) > 0
ORDER BY hour

-- name: quiet_hour
-- The reports in a quiet hour of the period and the week before it, as in reporting.health.
SELECT coalesce(percentile_cont(0.25) WITHIN GROUP (ORDER BY reports), 0) FROM (
    SELECT max(reports) AS reports FROM wakewatch.seen_hours
    WHERE hour >= %(since)s::timestamptz - interval '168 hours' AND hour < %(until)s AND reports > 0 GROUP BY hour
) AS hours

-- name: vessels
SELECT count(DISTINCT mmsi) FROM wakewatch.watched_hours, unnest(vessels) AS mmsi
WHERE hour >= %(since)s AND hour < %(until)s

-- name: lanes
-- Of this model, or else of a current one.
SELECT content FROM wakewatch.model_files WHERE name = 'lanes.npz' AND version = (
    SELECT version FROM wakewatch.models JOIN wakewatch.model_files USING (version)
    WHERE name = 'lanes.npz' AND (version = %(version)s::integer OR is_current)
    ORDER BY version IS NOT DISTINCT FROM %(version)s::integer DESC, detector LIMIT 1
)
