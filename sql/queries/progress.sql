-- name: lock
SELECT wakewatch.wait_turn('wakewatch.score', until_commit => false)

-- name: hold_all_work
-- A worker can outlive the scorer that gave it a shard. The next plan waits for it.
SELECT wakewatch.wait_turn('wakewatch.work')

-- name: hold_shard
SELECT wakewatch.wait_turn('wakewatch.work', shared => true), wakewatch.wait_turn('wakewatch.shard ' || %(shard)s::integer)

-- name: take_turn
-- Shards that end together would deadlock on the rows of their hours.
SELECT wakewatch.wait_turn('wakewatch.done')

-- name: frontier
SELECT max(frontier) FROM wakewatch.progress

-- name: take_loaded_hours
DELETE FROM ais.loaded_hours RETURNING hour

-- name: periods
SELECT detector, since, frontier FROM wakewatch.progress

-- name: advance
INSERT INTO wakewatch.progress (detector, since, frontier)
SELECT %(detector)s::text, %(since)s, %(frontier)s
EXCEPT TABLE wakewatch.progress
ON CONFLICT (detector) DO UPDATE SET since = excluded.since, frontier = excluded.frontier

-- name: seen
SELECT reports, array_send(vessels), array_send(digests)
FROM wakewatch.seen_hours WHERE detector = %(detector)s AND hour = %(hour)s

-- name: see
WITH taken_in AS (DELETE FROM wakewatch.too_late WHERE hour = %(hour)s)
INSERT INTO wakewatch.seen_hours (detector, hour, reports, vessels, digests, counts_all)
VALUES (%(detector)s, %(hour)s, %(reports)s, %(vessels)s::integer[], %(digests)s::bigint[], true)
ON CONFLICT (detector, hour) DO UPDATE
SET reports = excluded.reports, vessels = excluded.vessels, digests = excluded.digests, counts_all = true

-- name: unsee
DELETE FROM wakewatch.seen_hours WHERE detector = %(detector)s AND hour < %(until)s

-- name: forget_digests
UPDATE wakewatch.seen_hours SET digests = array_fill(0, ARRAY[cardinality(vessels)])
WHERE hour >= %(since)s AND hour < %(until)s AND 0 <> ANY(digests)

-- name: seen_since
SELECT DISTINCT hour FROM wakewatch.seen_hours WHERE hour >= %(since)s AND reports > 0

-- name: make_due
-- An hour keeps the model that first scored it.
INSERT INTO wakewatch.scored_hours AS known (detector, hour, model_version, due)
VALUES (%(detector)s, %(hour)s, %(version)s, %(vessels)s::integer[])
ON CONFLICT (detector, hour) DO UPDATE
SET due = ARRAY(SELECT DISTINCT unnest(known.due || excluded.due))

-- name: hand_over
UPDATE wakewatch.scored_hours SET model_version = %(version)s
WHERE detector = %(detector)s AND hour >= %(since)s AND hour < %(until)s

-- name: earlier_models_due
SELECT DISTINCT s.detector, model_version FROM wakewatch.scored_hours AS s JOIN wakewatch.models ON version = model_version
WHERE due IS NOT NULL AND NOT is_current

-- name: replace_model
UPDATE wakewatch.scored_hours SET model_version = %(current)s WHERE model_version = %(version)s AND due IS NOT NULL

-- name: still_typed
-- Of these vessels, how many were scored with a type, and how many of those still have one in {types}.
SELECT count(*), count(*) FILTER (WHERE EXISTS (SELECT FROM {types} AS i WHERE i.mmsi = v.mmsi AND i.ship_type > 0))
FROM wakewatch.vessels AS v WHERE mmsi = ANY(%(vessels)s::integer[]) AND v.ship_type IS NOT NULL

-- name: due_hours
SELECT DISTINCT hour FROM wakewatch.scored_hours WHERE due IS NOT NULL AND hour >= %(since)s AND coalesce(model_version <> ALL(%(unusable)s::integer[]), true)
ORDER BY hour LIMIT %(most)s

-- name: reports_seen
SELECT coalesce(sum(reports), 0)::bigint FROM (
    SELECT max(reports) AS reports FROM wakewatch.seen_hours
    WHERE hour >= %(since)s AND hour < %(until)s
    GROUP BY hour
) AS hours

-- name: due
SELECT detector, model_version, hour, array_send(due) FROM wakewatch.scored_hours
WHERE due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s
ORDER BY hour, detector

-- name: done
UPDATE wakewatch.scored_hours
SET due = nullif(ARRAY(SELECT unnest(due) EXCEPT SELECT unnest(%(vessels)s::integer[])), '{}')
WHERE due IS NOT NULL AND hour >= %(since)s AND hour < %(until)s

-- name: count_too_late
WITH counted AS (
    SELECT %(reports)s - coalesce(max(reports), 0) AS reports FROM wakewatch.seen_hours WHERE hour = %(hour)s
    HAVING coalesce(bool_or(counts_all), true)
), gone AS (
    DELETE FROM wakewatch.too_late USING counted WHERE hour = %(hour)s AND counted.reports <= 0
)
INSERT INTO wakewatch.too_late SELECT %(hour)s, reports FROM counted WHERE reports > 0
ON CONFLICT (hour) DO UPDATE SET reports = excluded.reports WHERE too_late.reports <> excluded.reports

-- name: too_late
SELECT sum(reports)::bigint, min(hour), max(hour) FROM wakewatch.too_late

-- name: last_arrival
SELECT arrival FROM wakewatch.arrivals WHERE name = %(name)s

-- name: note_arrival
INSERT INTO wakewatch.arrivals VALUES (%(name)s, %(arrival)s)
ON CONFLICT (name) DO UPDATE SET arrival = excluded.arrival WHERE arrivals.arrival IS DISTINCT FROM excluded.arrival

-- name: seen_counts
SELECT hour, max(reports), max(cardinality(vessels)) FROM wakewatch.seen_hours
WHERE hour >= %(since)s AND hour < %(until)s AND reports > 0
GROUP BY hour ORDER BY hour

-- name: hours_with
SELECT hour, reports FROM wakewatch.seen_hours
WHERE detector = 'rules' AND hour >= %(since)s AND hour < %(until)s AND vessels && %(vessels)s::integer[]
