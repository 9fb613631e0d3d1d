-- name: forget
-- The windows of each vessel that begin in its span of hours, from one of the tables of windows.
DELETE FROM wakewatch.{table} AS w
USING unnest(%(vessels)s::integer[], %(since_s)s::bigint[], %(until_s)s::bigint[]) AS due (mmsi, since_s, until_s),
LATERAL (
    SELECT ctid FROM wakewatch.{table}
    WHERE mmsi = due.mmsi AND slot >= to_timestamp(since_s) AND slot < to_timestamp(until_s) AND {only}
    OFFSET 0
) AS found
WHERE w.ctid = found.ctid

-- name: store_vessels
INSERT INTO wakewatch.vessels (mmsi, name, call_sign, imo, ship_type, declared_class)
SELECT * FROM unnest(%(vessels)s::integer[], %(names)s::text[], %(call_signs)s::text[], %(imos)s::integer[], %(codes)s::smallint[], %(classes)s::text[])
EXCEPT SELECT * FROM wakewatch.vessels
ON CONFLICT (mmsi) DO UPDATE
SET name = excluded.name, call_sign = excluded.call_sign, imo = excluded.imo,
    ship_type = excluded.ship_type, declared_class = excluded.declared_class

-- name: add_finding
INSERT INTO wakewatch.findings
    (mmsi, slot, label, score, started_at, ended_at, key_at, longitude, latitude, reason, faster, magnitude)
VALUES (%(mmsi)s, %(slot)s, %(label)s, %(score)s, %(started_at)s, %(ended_at)s, %(key_at)s,
    %(longitude)s, %(latitude)s, %(reason)s, %(faster)s, %(magnitude)s)

-- name: findings
-- The findings of a period, and the rest of every standing episode that reaches into it.
SELECT mmsi, label, score, started_at, ended_at, key_at, longitude, latitude, reason, faster, magnitude
FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi)
CROSS JOIN LATERAL (
    SELECT least(min(started_at), %(since)s) AS since, greatest(max(ended_at), %(until)s) AS until
    FROM wakewatch.alerts AS a
    WHERE a.mmsi = vessel.mmsi AND detector = 'anomaly' AND status <> 'withdrawn'
        AND ended_at >= %(since)s AND started_at <= %(until)s
) AS reach
JOIN wakewatch.findings AS f USING (mmsi)
WHERE ended_at >= since AND started_at <= until AND slot >= since - interval '1 hour'
    -- Stopping and turning are normal in a port or an anchorage.
    AND (label = 1 OR magnitude >= %(plain_jump_m)s OR faster OR NOT EXISTS (
        SELECT FROM wakewatch.zones AS z
        WHERE kind IN ('port', 'anchorage') AND ST_Intersects(geom, ST_Point(f.longitude, f.latitude, 4326))
            AND wakewatch.in_season(z, f.key_at)))

-- name: evidence
-- Each vessel's latest windows. Time in port costs no evidence.
SELECT
    v.mmsi,
    date_part('epoch', w.slot)::bigint / 60,
    date_part('epoch', w.started_at)::bigint / 60,
    date_part('epoch', w.ended_at)::bigint / 60,
    array_position(%(classes)s, w.declared_class) - 1,
    w.log_odds, w.threshold, w.evidence_min, w.speed_kn, w.turn_deg, w.longitude, w.latitude,
    w.model_version, w.grounds
FROM wakewatch.vessels AS v
CROSS JOIN LATERAL (
    SELECT * FROM wakewatch.imitation_windows WHERE mmsi = v.mmsi ORDER BY slot DESC LIMIT %(windows)s
) AS w
WHERE v.mmsi = ANY(%(vessels)s::integer[])
ORDER BY v.mmsi, w.slot

-- name: store_imitation
WITH judged AS (
    SELECT mmsi, declared_class, verdict, nullif(probability, 'NaN') AS probability, hours, version
    FROM unnest(%(vessels)s::integer[], %(verdicts)s::text[], %(probabilities)s::real[], %(hours)s::real[],
        %(versions)s::integer[]) AS judged (mmsi, verdict, probability, hours, version)
    JOIN wakewatch.vessels USING (mmsi)
), noted AS (
    INSERT INTO wakewatch.imitation_history
        (changed_at, mmsi, declared_class, verdict, fishing_probability, evidence_hours, model_version)
    SELECT %(as_of)s, judged.* FROM judged
    WHERE NOT EXISTS (
        SELECT FROM wakewatch.imitation_verdicts AS old
        WHERE (old.mmsi, old.declared_class, old.verdict) = (judged.mmsi, judged.declared_class, judged.verdict))
)
INSERT INTO wakewatch.imitation_verdicts
SELECT * FROM judged EXCEPT SELECT * FROM wakewatch.imitation_verdicts
ON CONFLICT (mmsi) DO UPDATE
SET declared_class = excluded.declared_class, verdict = excluded.verdict,
    fishing_probability = excluded.fishing_probability, evidence_hours = excluded.evidence_hours,
    model_version = excluded.model_version

-- name: settled
-- The imitation alerts that today's evidence cannot disprove: they began before it or under another class, or
-- are long over.
SELECT alert_id FROM wakewatch.alerts AS a JOIN wakewatch.vessels AS v USING (mmsi)
WHERE a.mmsi = ANY(%(vessels)s::integer[]) AND a.detector = 'imitation' AND a.status <> 'withdrawn' AND (
    EXISTS (
        SELECT FROM wakewatch.imitation_windows AS w
        WHERE w.mmsi = a.mmsi AND w.started_at >= a.started_at ORDER BY slot DESC OFFSET %(windows)s)
    OR EXISTS (
        SELECT FROM wakewatch.imitation_windows AS w
        WHERE w.mmsi = a.mmsi AND w.ended_at = a.key_at AND w.grounds IS NOT NULL
            AND (w.declared_class <> v.declared_class OR EXISTS (
                SELECT FROM wakewatch.imitation_windows AS later
                WHERE later.mmsi = a.mmsi AND later.slot > a.ended_at + %(gap)s))))

-- name: beyond_reviews
-- For each reviewed imitation alert of these vessels, the first minute that its review no longer covers, and
-- whether that is because the vessel then went to work in a closure.
SELECT a.mmsi, date_part('epoch', coalesce(closure.slot, r.ended_at + %(runs_on)s + interval '1 minute'))::bigint / 60,
    closure.slot IS NOT NULL
FROM wakewatch.alerts AS a
CROSS JOIN wakewatch.covering_review(a) AS r
CROSS JOIN LATERAL (
    SELECT min(w.slot) AS slot FROM wakewatch.imitation_windows AS w JOIN wakewatch.zones AS z
        ON z.kind = 'closure' AND ST_Intersects(z.geom, ST_Point(w.longitude, w.latitude, 4326))
    WHERE r.magnitude = 0 AND w.mmsi = a.mmsi AND w.ended_at > r.ended_at
        AND w.slot BETWEEN r.ended_at - interval '1 hour' AND r.ended_at + %(runs_on)s
        AND w.log_odds > w.threshold AND w.speed_kn < %(working_kn)s AND wakewatch.in_season(z, w.ended_at)
) AS closure
WHERE a.mmsi = ANY(%(vessels)s::integer[]) AND a.detector = 'imitation'

-- name: add_up_hours
INSERT INTO wakewatch.watched_hours
SELECT hour, coalesce(minutes, 0) / 60.0, newest_at, coalesce(vessels, '{}'),
    (SELECT max(reports) FROM wakewatch.seen_hours AS seen WHERE seen.hour = scored_hours.hour)
FROM wakewatch.scored_hours, LATERAL (
    SELECT sum(under_way_min) AS minutes, max(ended_at) AS newest_at, array_agg(DISTINCT mmsi) AS vessels
    FROM wakewatch.anomaly_windows WHERE slot >= hour AND slot < hour + interval '1 hour'
) AS windows
WHERE detector = 'anomaly' AND due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s
ON CONFLICT (hour) DO UPDATE
SET under_way_hours = excluded.under_way_hours, newest_at = excluded.newest_at, vessels = excluded.vessels,
    reports = excluded.reports
