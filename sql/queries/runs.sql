-- name: begin
WITH begun AS (INSERT INTO wakewatch.runs (flow, alive_at) VALUES (%(flow)s, now()) RETURNING run_id)
SELECT run_id, pg_advisory_lock(7246, run_id) FROM begun

-- name: beat
UPDATE wakewatch.runs SET alive_at = now() WHERE run_id = %(run_id)s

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

-- name: at_work
SELECT ARRAY(SELECT run_id FROM reporting.runs WHERE status = 'running')

-- name: cancel
-- Those of these runs that are no longer at work, and did not record how they ended.
UPDATE wakewatch.runs SET cancelled = true, ended_at = now(), message = 'Stopped on request.'
WHERE run_id IN (SELECT run_id FROM reporting.runs WHERE run_id = ANY(%(run_ids)s::integer[]) AND status = 'crashed')
