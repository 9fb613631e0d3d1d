-- name: standing
-- Best claim to an episode first: reviewed, then open, then withdrawn, and the older of equals.
SELECT alert_id, mmsi, started_at, ended_at FROM wakewatch.alerts
WHERE detector = %(detector)s AND mmsi = ANY(%(vessels)s::integer[])
    AND ended_at >= %(since)s AND started_at <= %(until)s
ORDER BY status = 'withdrawn', status = 'open', alert_id

-- name: add
INSERT INTO wakewatch.alerts (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
VALUES (%(detector)s, %(mmsi)s, %(kind)s, %(started_at)s, %(ended_at)s, %(key_at)s, %(score)s,
    ST_Point(%(longitude)s, %(latitude)s, 4326), %(reason)s)

-- name: revise
UPDATE wakewatch.alerts
SET kind = %(kind)s, started_at = %(started_at)s, ended_at = %(ended_at)s, key_at = %(key_at)s,
    score = %(score)s, geom = ST_Point(%(longitude)s, %(latitude)s, 4326), reason = %(reason)s,
    status = CASE status WHEN 'withdrawn' THEN 'open' ELSE status END
WHERE alert_id = %(alert_id)s

-- name: withdraw
UPDATE wakewatch.alerts SET status = 'withdrawn' WHERE alert_id = ANY(%s::integer[]) AND status = 'open'

-- name: ranked
SELECT mmsi, name, kind, started_at, ended_at, score, reason FROM reporting.alerts
WHERE status = 'open'
ORDER BY score DESC, alert_id
