-- name: ranked
SELECT * FROM reporting.alerts
WHERE (%(status)s::text IS NULL OR status = %(status)s) AND (%(kind)s::text IS NULL OR kind = %(kind)s)
    AND (%(mmsi)s::integer IS NULL OR mmsi = %(mmsi)s) AND (%(zone)s::text IS NULL OR lower(zone) = lower(%(zone)s))
    AND ended_at >= coalesce(%(since)s::timestamptz, '-infinity') AND started_at < coalesce(%(until)s::timestamptz, 'infinity')
ORDER BY score DESC, alert_id

-- name: one
SELECT * FROM reporting.alerts WHERE alert_id = %(alert_id)s

-- name: reviews
SELECT reviewed_at, reviewer, status, kind, note FROM reporting.reviews WHERE alert_id = %(alert_id)s ORDER BY review_id

-- name: others
SELECT alert_id, kind, status, started_at FROM reporting.alerts
WHERE mmsi = %(mmsi)s AND alert_id <> %(alert_id)s AND status <> 'withdrawn' ORDER BY started_at DESC LIMIT 5

-- name: lock
-- Locks a detector's alerts on these vessels in a period, and gives those that another transaction holds.
WITH wanted AS NOT MATERIALIZED (
    SELECT alert_id FROM wakewatch.alerts
    WHERE detector = %(detector)s AND mmsi = ANY(%(vessels)s::integer[]) AND ended_at >= %(since)s AND started_at <= %(until)s
), ours AS (
    SELECT alert_id FROM wakewatch.alerts WHERE alert_id IN (TABLE wanted) FOR NO KEY UPDATE SKIP LOCKED
)
SELECT ARRAY(TABLE wanted EXCEPT TABLE ours)

-- name: standing
-- The same alerts and those since an earlier time, each also as its review saw it.
-- Best claim to an episode first: standing before withdrawn, and the older of equals.
SELECT a.mmsi, a.alert_id, a.started_at, a.ended_at, r.kind IS NOT NULL,
    ARRAY[a.kind] || ARRAY(SELECT raised_kind FROM wakewatch.reviews WHERE alert_id = a.alert_id),
    coalesce(r.started_at, a.started_at), coalesce(r.ended_at, a.ended_at), coalesce(r.score, a.score),
    coalesce(r.magnitude, a.magnitude), a.rule_zone
FROM wakewatch.alerts AS a
LEFT JOIN wakewatch.covering_review(a) AS r ON true
WHERE detector = %(detector)s AND mmsi = ANY(%(vessels)s::integer[]) AND a.started_at <= %(until)s
    AND a.ended_at >= %(earliest)s
ORDER BY a.status = 'withdrawn', a.alert_id

-- name: assign_zones
-- Sets the zone of these alerts, or of all, and whether a silence covers them.
WITH placed AS (
    SELECT alert_id, closure.name IS NOT NULL AS in_closure, coalesce(a.rule_zone, closure.name, around.name) AS zone,
        EXISTS (
            SELECT FROM wakewatch.silences AS s
            WHERE lifted_at IS NULL AND a.ended_at BETWEEN s.since AND s.until
                AND (a.started_at >= s.since OR a.detector = 'imitation')
                AND coalesce(s.mmsi = a.mmsi, true) AND coalesce(s.kind = a.kind, true)
                -- An anomaly is named for what prevails in it, and may hold much of another kind.
                AND (s.kind IS NULL OR a.detector <> 'anomaly' OR NOT EXISTS (
                    SELECT FROM wakewatch.findings AS f
                    WHERE f.mmsi = a.mmsi AND f.slot BETWEEN a.started_at - interval '1 hour' AND a.ended_at + interval '1 hour'
                        AND f.started_at >= a.started_at AND f.ended_at <= a.ended_at
                        AND (%(anomaly_kinds)s::text[])[label] <> s.kind AND f.magnitude = 0
                    GROUP BY label HAVING count(*) > 1))
                AND (s.zone IS NULL OR s.zone IN (a.rule_zone, closure.name) OR a.rule_zone IS NULL AND EXISTS (
                    SELECT FROM wakewatch.zones AS z WHERE z.name = s.zone AND ST_Intersects(z.geom, a.geom)))
        ) AS silenced
    FROM wakewatch.alerts AS a
    LEFT JOIN LATERAL (
        SELECT z.name FROM wakewatch.imitation_windows AS w JOIN wakewatch.zones AS z
            ON z.kind = 'closure' AND ST_Intersects(z.geom, ST_Point(w.longitude, w.latitude, 4326))
        WHERE a.detector = 'imitation' AND w.mmsi = a.mmsi AND w.slot BETWEEN a.started_at - interval '1 hour' AND a.ended_at
            AND w.ended_at BETWEEN a.started_at AND a.ended_at
            AND w.log_odds > w.threshold AND w.speed_kn < %(working_kn)s AND wakewatch.in_season(z, w.ended_at)
        ORDER BY w.slot DESC, z.name LIMIT 1
    ) AS closure ON true
    LEFT JOIN LATERAL (
        SELECT z.name FROM wakewatch.zones AS z WHERE ST_Intersects(z.geom, a.geom)
        ORDER BY ST_Area(z.geom), z.name LIMIT 1
    ) AS around ON true
    WHERE %(ids)s::integer[] IS NULL OR alert_id = ANY(%(ids)s::integer[])
)
UPDATE wakewatch.alerts AS a
SET zone = p.zone, in_closure = p.in_closure, status = CASE
    WHEN status NOT IN ('open', 'silenced') THEN status WHEN silenced THEN 'silenced' ELSE 'open' END
FROM placed AS p
WHERE a.alert_id = p.alert_id AND (
    (a.zone, a.in_closure) IS DISTINCT FROM (p.zone, p.in_closure)
    OR status = CASE WHEN silenced THEN 'open' ELSE 'silenced' END)

-- name: name_person
SELECT set_config('wakewatch.person', %(person)s, true)

-- name: review
SELECT reporting.review(%(alert_id)s, %(decision)s, %(note)s, %(kind)s)

-- name: silence
INSERT INTO wakewatch.silences (mmsi, kind, zone, since, until, note, created_by)
VALUES (%(mmsi)s, %(kind)s, %(zone)s, %(since)s, %(until)s, %(note)s, %(person)s || ' as ' || session_user)
RETURNING silence_id

-- name: lift
UPDATE wakewatch.silences SET lifted_at = now() WHERE silence_id = %(silence_id)s AND lifted_at IS NULL

-- name: silences
SELECT silence_id, mmsi, kind, zone, since, until, note FROM reporting.silences WHERE lifted_at IS NULL ORDER BY 1

-- name: silenced
SELECT count(*) FROM wakewatch.alerts WHERE status = 'silenced'

-- name: outdated
SELECT alert_id, mmsi, started_at, ended_at, key_at FROM wakewatch.alerts WHERE outdated ORDER BY key_at LIMIT %(most)s
FOR NO KEY UPDATE SKIP LOCKED

-- name: keep_evidence
-- Where the source has lost the reports, what was kept stays.
WITH done AS (UPDATE wakewatch.alerts SET outdated = false WHERE alert_id = %(id)s)
INSERT INTO wakewatch.evidence
SELECT %(id)s, %(reports)b, ST_GeomFromWKB(%(track)b, 4326) WHERE %(reports)b::bytea IS NOT NULL
ON CONFLICT (alert_id) DO UPDATE SET reports = excluded.reports, track = excluded.track

-- name: evidence
SELECT reports FROM wakewatch.evidence WHERE alert_id = %(alert_id)s

-- name: reviewed
-- The latest decision on the most recently reviewed alerts of the two detectors.
SELECT mmsi, r.kind, r.status = 'confirmed', date_part('epoch', r.started_at)::bigint / 60,
    date_part('epoch', r.ended_at)::bigint / 60, v.declared_class, CASE WHEN detector = 'anomaly' THEN e.reports END
FROM (SELECT DISTINCT ON (alert_id) * FROM wakewatch.reviews ORDER BY alert_id, review_id DESC) AS r
JOIN wakewatch.alerts USING (alert_id)
JOIN wakewatch.vessels AS v USING (mmsi)
LEFT JOIN wakewatch.evidence AS e USING (alert_id)
WHERE detector IN ('anomaly', 'imitation')
ORDER BY review_id DESC LIMIT %(most)s
