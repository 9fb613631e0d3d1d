-- name: bound_waits
SELECT set_config('lock_timeout', %(wait)s, false), set_config('statement_timeout', %(wait)s, false)

-- name: take_turn
-- One sender at a time, so that nothing is told twice. The lock ends with the connection.
SELECT pg_advisory_lock(hashtext('wakewatch.notices'))

-- name: forget_cleared_problems
-- A problem that clears and comes back is told again.
DELETE FROM wakewatch.told_problems WHERE problem <> ALL(%(problems)s::text[])

-- name: told_problems
SELECT problem FROM wakewatch.told_problems

-- name: untold_alerts
-- Most urgent first. No alert is too old to be told, but the last week's go before the others.
SELECT alert_id, a.in_closure, r.kind, r.mmsi, r.name, r.key_at, r.reason
FROM wakewatch.alerts AS a JOIN reporting.alerts AS r USING (alert_id)
WHERE (a.status = 'open' AND a.score >= %(least_score)s OR a.status IN ('open', 'confirmed') AND a.in_closure)
    AND NOT EXISTS (
        SELECT FROM wakewatch.told_alerts AS t WHERE (t.alert_id, t.in_closure) = (a.alert_id, a.in_closure))
ORDER BY a.ended_at > (SELECT max(frontier) - interval '7 days' FROM wakewatch.progress) DESC, r.score DESC, alert_id
LIMIT %(most)s

-- name: mark_problem
INSERT INTO wakewatch.told_problems VALUES (%(problem)s) ON CONFLICT DO NOTHING

-- name: mark_alert
INSERT INTO wakewatch.told_alerts VALUES (%(alert_id)s, %(in_closure)s) ON CONFLICT DO NOTHING
