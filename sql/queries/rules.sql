-- name: add_finding
INSERT INTO wakewatch.rule_findings
VALUES (%(mmsi)s, %(slot)s, %(kind)s, %(started_at)s, %(ended_at)s, %(key_at)s, %(score)s,
    %(longitude)s, %(latitude)s, %(reason)s, %(rule_zone)s)

-- name: findings
-- The findings of a period, and the rest of every standing episode that reaches into it.
SELECT f.mmsi, kind, started_at, ended_at, key_at, score, longitude, latitude, reason, rule_zone
FROM wakewatch.rule_findings AS f, LATERAL (
    SELECT least(min(started_at), %(since)s) AS since, greatest(max(ended_at), %(until)s) AS until
    FROM wakewatch.alerts AS a
    WHERE a.mmsi = f.mmsi AND a.rule_zone IS NOT DISTINCT FROM f.rule_zone AND detector = %(kind)s AND status <> 'withdrawn'
        AND ended_at >= %(since)s AND started_at <= %(until)s
) AS reach
WHERE f.mmsi = ANY(%(vessels)s::integer[]) AND kind = %(kind)s AND ended_at >= since AND started_at <= until

-- name: unjudge
INSERT INTO wakewatch.unjudged_hours
SELECT hour FROM wakewatch.scored_hours
WHERE detector = 'rules' AND due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s

-- name: take_unjudged
WITH taken AS (
    DELETE FROM wakewatch.unjudged_hours
    WHERE hour < (SELECT min(hour) FROM wakewatch.unjudged_hours) + %(hours)s * interval '1 hour'
    RETURNING hour
)
SELECT min(hour), max(hour) FROM taken

-- name: last_reports
SELECT slot, mmsi, date_part('epoch', slot)::bigint / 60, longitude, latitude, speed_kn, course_deg
FROM wakewatch.last_reports WHERE slot >= %(since)s AND slot < %(until)s AND slot <= %(latest)s
ORDER BY slot, mmsi

-- name: dark_vessels
SELECT mmsi FROM wakewatch.alerts WHERE detector = 'dark' AND started_at >= %(since)s AND started_at < %(until)s
