-- name: begin
WITH begun AS (INSERT INTO wakewatch.runs (flow, alive_at) VALUES (%(flow)s, now()) RETURNING run_id)
SELECT run_id, pg_advisory_lock(7246, run_id) FROM begun

-- name: beat
UPDATE wakewatch.runs SET alive_at = now() WHERE run_id = %s

-- name: end
UPDATE wakewatch.runs
SET (ended_at, failed, cancelled, partly_done, message) = (now(), %(failed)s, %(cancelled)s, %(partly_done)s, %(message)s)
WHERE run_id = %(run_id)s

-- name: add
INSERT INTO wakewatch.runs (flow, ended_at, failed, cancelled, partly_done, message)
VALUES (%(flow)s, now(), %(failed)s, %(cancelled)s, %(partly_done)s, %(message)s)

-- name: publish_settings
UPDATE wakewatch.settings
SET (time_zone, alert_budget, stale_hours, stale_model_days)
    = (%(time_zone)s, %(alert_budget)s, %(stale_hours)s, %(stale_model_days)s)
WHERE (time_zone, alert_budget, stale_hours, stale_model_days)
    <> (%(time_zone)s, %(alert_budget)s, %(stale_hours)s, %(stale_model_days)s)

-- name: take_turn
SELECT pg_advisory_xact_lock(hashtext('wakewatch.notices'))

-- name: renew_problems
-- Gives the problems not yet told of. One that clears and comes back is told again.
WITH cleared AS (DELETE FROM wakewatch.told_problems WHERE problem <> ALL(%(problems)s::text[]))
INSERT INTO wakewatch.told_problems SELECT unnest(%(problems)s::text[])
ON CONFLICT DO NOTHING RETURNING problem

-- name: untold_alerts
WITH told AS (
    INSERT INTO wakewatch.told_alerts
    SELECT alert_id, in_closure FROM wakewatch.alerts
    WHERE (status = 'open' AND score >= %(least_score)s OR status IN ('open', 'confirmed') AND in_closure)
        AND ended_at > (SELECT max(frontier) - interval '7 days' FROM wakewatch.progress)
    ON CONFLICT DO NOTHING RETURNING alert_id
)
SELECT alert_id, kind, mmsi, name, key_at, reason FROM reporting.alerts JOIN told USING (alert_id)
ORDER BY score DESC, alert_id
