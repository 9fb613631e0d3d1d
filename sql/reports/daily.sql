/* The alerts of the 24 hours up to the last report scored, by rank, each with its vessel's record.
   For another day, put `a.day = '2024-06-01'` in place of the condition on ended_at. */
SELECT
    a.alert_id, round(a.score::numeric, 2) AS score, a.status, a.kind, a.mmsi, a.name, a.declared_class,
    a.started_at, a.ended_at, a.zone, a.latitude, a.longitude, a.reason,
    v.alerts AS vessel_alerts, v.confirmed_alerts AS vessel_confirmed_alerts
FROM reporting.alerts AS a
JOIN reporting.vessels AS v USING (mmsi)
WHERE a.status <> 'withdrawn'
    AND a.ended_at >= (SELECT newest_report_at FROM reporting.health) - interval '24 hours'
ORDER BY a.score DESC, a.alert_id
