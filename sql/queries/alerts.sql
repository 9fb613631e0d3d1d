-- name: ranked
SELECT mmsi, name, kind, started_at, ended_at, score, reason FROM reporting.alerts
WHERE status = 'open'
ORDER BY score DESC, alert_id
