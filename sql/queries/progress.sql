-- name: lock
SELECT pg_advisory_lock(hashtext('wakewatch.score'))

-- name: unlock
SELECT pg_advisory_unlock(hashtext('wakewatch.score'))

-- name: periods
SELECT detector, since, frontier FROM wakewatch.progress

-- name: advance
INSERT INTO wakewatch.progress (detector, since, frontier)
SELECT %(detector)s::text, %(since)s, %(frontier)s
EXCEPT TABLE wakewatch.progress
ON CONFLICT (detector) DO UPDATE SET since = excluded.since, frontier = excluded.frontier

-- name: seen
SELECT vessels, digests FROM wakewatch.seen_hours WHERE detector = %(detector)s AND hour = %(hour)s

-- name: see
INSERT INTO wakewatch.seen_hours (detector, hour, reports, vessels, digests)
VALUES (%(detector)s, %(hour)s, %(reports)s, %(vessels)s::integer[], %(digests)s::bigint[])
ON CONFLICT (detector, hour) DO UPDATE
SET reports = excluded.reports, vessels = excluded.vessels, digests = excluded.digests

-- name: unsee
DELETE FROM wakewatch.seen_hours WHERE detector = %(detector)s AND hour < %(until)s

-- name: seen_after
SELECT DISTINCT hour FROM wakewatch.seen_hours WHERE hour > %(frontier)s AND reports > 0

-- name: make_due
-- An hour keeps the model that first scored it.
INSERT INTO wakewatch.scored_hours AS known (detector, hour, model_version, due)
VALUES (%(detector)s, %(hour)s, %(version)s, %(vessels)s::integer[])
ON CONFLICT (detector, hour) DO UPDATE
SET due = ARRAY(SELECT DISTINCT unnest(known.due || excluded.due))

-- name: due_hours
SELECT DISTINCT hour FROM wakewatch.scored_hours WHERE due IS NOT NULL ORDER BY hour LIMIT %(most)s

-- name: reports_seen
SELECT coalesce(sum(reports), 0) FROM (
    SELECT max(reports) AS reports FROM wakewatch.seen_hours
    WHERE detector = ANY(%(detectors)s) AND hour >= %(since)s AND hour < %(until)s
    GROUP BY hour
) AS hours

-- name: due
SELECT detector, model_version, hour, due FROM wakewatch.scored_hours
WHERE due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s
ORDER BY hour, detector

-- name: done
UPDATE wakewatch.scored_hours SET due = NULL WHERE due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s
