-- name: reports
-- Whole columns in PostgreSQL's binary form, which NumPy reads in place. `since` is in, `until` out.
SELECT
    array_send(array_agg(mmsi)),
    array_send(array_agg(ts)),
    array_send(array_agg(ST_X(geom))),
    array_send(array_agg(ST_Y(geom))),
    array_send(array_agg(coalesce(sog, 'NaN'))),
    array_send(array_agg(coalesce(cog, 'NaN')))
FROM ais.positions
WHERE ts >= %(since)s AND ts < %(until)s AND NOT ST_IsEmpty(geom)
    AND (%(vessels)s::integer[] IS NULL OR mmsi + 0 = ANY(%(vessels)s::integer[]))

-- name: digests
-- Changes when a vessel gains, loses or alters a report in the period.
SELECT mmsi, count(*), bit_xor(hashfloat8extended(
    date_part('epoch', ts) + ST_X(geom) + ST_Y(geom) + coalesce(sog, -1) + coalesce(cog, -1) / 7, 0))
FROM ais.positions
WHERE ts >= %(since)s AND ts < %(until)s
GROUP BY mmsi
ORDER BY mmsi

-- name: count
SELECT count(*) FROM ais.positions WHERE ts >= %(since)s AND ts < %(until)s

-- name: earliest
SELECT min(ts) FROM ais.positions WHERE ts >= %(since)s AND ts < %(until)s

-- name: latest_hour
-- The latest report up to a time, and the vessels heard in the hour that ends with it.
SELECT latest, ARRAY(
    SELECT DISTINCT mmsi FROM ais.positions WHERE ts > latest - interval '1 hour' AND ts <= latest)
FROM (
    SELECT max(ts) FROM ais.positions WHERE ts <= %(until)s AND mmsi <> ALL(%(ignored)s::integer[])
) AS found (latest)

-- name: types
-- The known types declared in the period, with each vessel's last before it and first after it.
SELECT mmsi, floor(date_part('epoch', ts))::bigint, ship_type
FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi),
LATERAL (
    WITH known AS NOT MATERIALIZED (
        SELECT ts, ship_type FROM ais.identities AS i
        WHERE i.mmsi = vessel.mmsi AND ship_type <> ALL(%(unknown)s::smallint[]))
    (SELECT * FROM known WHERE ts < %(since)s ORDER BY ts DESC LIMIT 1)
    UNION ALL
    (SELECT * FROM known WHERE ts >= %(since)s AND ts < %(until)s)
    UNION ALL
    (SELECT * FROM known WHERE ts >= %(until)s ORDER BY ts LIMIT 1)
) AS declared
ORDER BY mmsi, ts

-- name: identities
-- The latest of each value up to a time, or failing that the first after it.
SELECT
    mmsi,
    (array_agg(name ORDER BY place) FILTER (WHERE name IS NOT NULL))[1],
    (array_agg(call_sign ORDER BY place) FILTER (WHERE call_sign IS NOT NULL))[1],
    (array_agg(imo ORDER BY place) FILTER (WHERE imo IS NOT NULL))[1],
    (array_agg(ship_type ORDER BY place) FILTER (WHERE ship_type <> ALL(%(unknown)s::smallint[])))[1]
FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi)
LEFT JOIN ais.identities USING (mmsi),
LATERAL (SELECT ROW(ts > %(until)s, abs(date_part('epoch', ts - %(until)s)))) AS nearness (place)
GROUP BY mmsi
ORDER BY mmsi

-- name: identified_since
-- What is stored of the scored vessels that have said something of themselves since a time.
SELECT mmsi, name, call_sign, imo, ship_type FROM wakewatch.vessels AS v,
LATERAL (SELECT FROM ais.identities AS i WHERE i.mmsi = v.mmsi AND ts >= %(since)s LIMIT 1) AS said

-- name: take_loaded_hours
DELETE FROM ais.loaded_hours RETURNING hour
