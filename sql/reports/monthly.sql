/* For each month in the bureau's time zone, newest first: the alerts of each kind, then of all kinds. */
SELECT
    to_char(day, 'YYYY-MM') AS month,
    coalesce(kind, 'all') AS kind,
    count(*) AS alerts,
    count(DISTINCT mmsi) AS vessels,
    count(*) FILTER (WHERE status = 'open') AS open_alerts,
    count(*) FILTER (WHERE status = 'confirmed') AS confirmed_alerts,
    count(*) FILTER (WHERE status = 'dismissed') AS dismissed_alerts,
    count(*) FILTER (WHERE status = 'silenced') AS silenced_alerts,
    round(avg(CASE status WHEN 'confirmed' THEN 1 WHEN 'dismissed' THEN 0 END), 2) AS confirmation_rate
FROM reporting.alerts AS a
WHERE status <> 'withdrawn'
GROUP BY month, ROLLUP (a.kind)
ORDER BY month DESC, a.kind NULLS LAST
