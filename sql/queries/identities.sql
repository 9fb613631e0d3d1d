-- What vessels said of themselves. {identities} is ais.identities, or our copy of the source's. So is {types}.

-- name: types
-- The known types declared in the period, with each vessel's last before it and first after it.
SELECT mmsi, floor(date_part('epoch', ts))::bigint, ship_type
FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi),
LATERAL (
    WITH known AS NOT MATERIALIZED (
        SELECT ts, ship_type FROM {types} AS i
        WHERE i.mmsi = vessel.mmsi AND ship_type > 0 AND ship_type <> ALL(%(unknown)s::smallint[]))
    (SELECT * FROM known WHERE ts < %(since)s ORDER BY ts DESC LIMIT 1)
    UNION ALL
    (SELECT * FROM known WHERE ts >= %(since)s AND ts < %(until)s)
    UNION ALL
    (SELECT * FROM known WHERE ts >= %(until)s ORDER BY ts LIMIT 1)
) AS declared
ORDER BY mmsi, ts

-- name: nearest
-- A column's latest value up to a time, or failing that the first after it.
coalesce(
    (SELECT {column} FROM {identities} AS i WHERE i.mmsi = vessel.mmsi AND {said} AND ts <= %(until)s
        ORDER BY ts DESC LIMIT 1),
    (SELECT {column} FROM {identities} AS i WHERE i.mmsi = vessel.mmsi AND {said} AND ts > %(until)s
        ORDER BY ts LIMIT 1))

-- name: current
SELECT mmsi, {values} FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi) ORDER BY mmsi

-- name: stored
-- What is stored of these vessels, and of any that has said something of itself since a time.
SELECT mmsi, name, call_sign, imo, ship_type FROM wakewatch.vessels
WHERE mmsi IN (SELECT unnest(%(vessels)s::integer[]) UNION SELECT mmsi FROM {identities} WHERE ts >= %(since)s)

-- name: begin_copy
-- Training and scoring take turns.
SELECT wakewatch.wait_turn('wakewatch.identities');
CREATE TEMPORARY TABLE IF NOT EXISTS said (LIKE wakewatch.identities);
DELETE FROM said

-- name: copied_hours
SELECT hour, digest FROM wakewatch.identity_hours WHERE hour >= %(since)s AND hour < %(until)s

-- name: forget_hours
WITH noted AS (
    INSERT INTO wakewatch.identity_hours SELECT * FROM unnest(%(hours)s::timestamptz[], %(digests)s::numeric[])
    ON CONFLICT (hour) DO UPDATE SET digest = excluded.digest)
DELETE FROM wakewatch.identities WHERE ts >= %(since)s AND ts < %(until)s AND date_trunc('hour', ts) = ANY(%(hours)s)

-- name: mapping
SELECT fingerprint FROM wakewatch.identity_mapping

-- name: start_afresh
WITH copied AS (DELETE FROM wakewatch.identities), hours AS (DELETE FROM wakewatch.identity_hours),
    mapping AS (DELETE FROM wakewatch.identity_mapping)
INSERT INTO wakewatch.identity_mapping VALUES (%(fingerprint)s)

-- name: add
-- Of two values at one instant, the greater stays.
INSERT INTO wakewatch.identities (mmsi, ts, ship_type, name, call_sign, imo)
SELECT mmsi, ts, max(ship_type), max(name COLLATE "C"), max(call_sign COLLATE "C"), max(imo)
FROM said GROUP BY mmsi, ts
ON CONFLICT DO NOTHING

-- name: two_types
SELECT mmsi FROM said GROUP BY mmsi HAVING count(DISTINCT ship_type) > 1 LIMIT 1

-- name: date_changes
-- A table with no times: a vessel's first type holds from the beginning, and a change from when it is noticed.
WITH now AS (
    SELECT mmsi, max(ship_type) AS ship_type, max(name COLLATE "C") AS name,
        max(call_sign COLLATE "C") AS call_sign, max(imo) AS imo
    FROM said GROUP BY mmsi
)
INSERT INTO wakewatch.identities (mmsi, ts, ship_type, name, call_sign, imo)
SELECT mmsi,
    CASE WHEN was.ts IS NULL THEN %(since)s ELSE greatest(%(until)s, was.ts + interval '1 second') END,
    now.ship_type, now.name, now.call_sign, now.imo
FROM now
LEFT JOIN LATERAL (
    SELECT ts, ship_type, name, call_sign, imo FROM wakewatch.identities AS i
    WHERE i.mmsi = now.mmsi ORDER BY ts DESC LIMIT 1
) AS was ON true
WHERE (now.ship_type, now.name, now.call_sign, now.imo)
    IS DISTINCT FROM (was.ship_type, was.name, was.call_sign, was.imo)

-- name: depend_on_history
-- The vessels that were never scored with a type, or that seldom give it in the period.
SELECT ARRAY(
    SELECT mmsi FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi)
    WHERE NOT EXISTS (SELECT FROM wakewatch.vessels AS v WHERE v.mmsi = vessel.mmsi AND ship_type IS NOT NULL)
        OR %(few)s > (
            SELECT count(*) FROM (
                SELECT FROM wakewatch.identities AS i
                WHERE i.mmsi = vessel.mmsi AND ship_type > 0 AND ts >= %(since)s AND ts < %(until)s
                LIMIT %(few)s
            ) AS typed))

-- name: forget_corrected
-- Drops a vessel's rows outside the period if the source no longer bears them out. The digests of their
-- hours are spoiled, so that those hours are copied in full when they are next needed.
WITH corrected AS (
    SELECT mmsi, ship_type, name, call_sign, imo, min(ts), max(ts) FROM wakewatch.identities
    WHERE mmsi = ANY(%(vessels)s::integer[]) AND (ts < %(since)s OR ts >= %(until)s)
    GROUP BY 1, 2, 3, 4, 5
    EXCEPT
    SELECT mmsi, ship_type, name, call_sign, imo, min(ts), max(ts) FROM said GROUP BY 1, 2, 3, 4, 5
), dropped AS (
    DELETE FROM wakewatch.identities
    WHERE mmsi IN (SELECT mmsi FROM corrected) AND (ts < %(since)s OR ts >= %(until)s)
    RETURNING ts
)
UPDATE wakewatch.identity_hours SET digest = 0 WHERE hour IN (SELECT date_trunc('hour', ts) FROM dropped)

-- name: newly_typed
-- The scored vessels whose first known type has come.
SELECT mmsi FROM wakewatch.vessels AS v WHERE ship_type IS NULL AND EXISTS (
    SELECT FROM {types} AS i WHERE i.mmsi = v.mmsi AND i.ship_type > 0 AND i.ship_type <> ALL(%(unknown)s::smallint[]))
