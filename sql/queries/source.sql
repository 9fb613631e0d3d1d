-- Queries on the source, which need only SELECT there. {reports} are those of one period, with our columns.

-- name: begin
-- A locked table or a runaway query must fail the run, which is noticed, and not hang it.
SET TRANSACTION READ ONLY;
SET LOCAL lock_timeout = '5min';
SET LOCAL statement_timeout = '1h';
SET LOCAL idle_in_transaction_session_timeout = '5min';
SET LOCAL TimeZone = 'UTC';
SET LOCAL DateStyle = 'ISO';
SET LOCAL jit = off

-- name: relation
SELECT coalesce(to_regclass(%s), to_regclass(%s))::text

-- name: type_names
SELECT oid, typname FROM pg_type WHERE oid = ANY(%s::oid[])

-- name: any_brin
SELECT true FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE amname = 'brin' LIMIT 1

-- name: reports
-- Whole columns in PostgreSQL's binary form, which NumPy reads in place.
SELECT
    array_send(array_agg(mmsi)),
    array_send(array_agg(ts)),
    array_send(array_agg(coalesce(lon, 'NaN'))),
    array_send(array_agg(coalesce(lat, 'NaN'))),
    array_send(array_agg(coalesce(sog, 'NaN'))),
    array_send(array_agg(coalesce(cog, 'NaN')))
FROM {reports} AS reports
WHERE %(vessels)s::integer[] IS NULL OR mmsi = ANY(%(vessels)s::integer[])

-- name: digests
-- Changes when a vessel gains, loses or alters a report in the period. With it, roughly where the vessel was.
SELECT array_send(array_agg(mmsi)), array_send(array_agg(count)), array_send(array_agg(digest)),
    array_send(array_agg(coalesce(lon, 'NaN'))), array_send(array_agg(coalesce(lat, 'NaN')))
FROM (
    SELECT mmsi, count(*), min(lon) AS lon, min(lat) AS lat, coalesce(sum(hashfloat8(
        date_part('epoch', ts) + lon * 1009 + lat * 3011
        + coalesce(nullif(sog, 'NaN'), -1) * 7 + coalesce(nullif(cog, 'NaN'), -1) / 7)), 0) AS digest
    FROM {reports} AS reports
    GROUP BY mmsi
    ORDER BY mmsi
) AS vessels

-- name: count
SELECT count(*) FROM {reports} AS reports

-- name: unusable
SELECT count(*) FILTER (WHERE NOT has_mmsi), count(*) FILTER (WHERE has_mmsi AND has_position IS NOT TRUE)
FROM {reports} AS reports,
LATERAL (
    SELECT mmsi > 0 AND mmsi < %(mmsi_limit)s, abs(lon) <= 180 AND abs(lat) <= 90 AND (lon <> 0 OR lat <> 0)
) AS found (has_mmsi, has_position)

-- name: count_local
SELECT count(*) FROM {relation} AS source WHERE {clock} >= %s AND {clock} < %s

-- name: any
SELECT ts FROM {reports} AS reports WHERE mmsi <> ALL(%(ignored)s::integer[]) LIMIT 1

-- name: earliest
SELECT ts FROM {reports} AS reports WHERE mmsi <> ALL(%(ignored)s::integer[]) ORDER BY clock LIMIT 1

-- name: latest
SELECT ts FROM {reports} AS reports WHERE mmsi <> ALL(%(ignored)s::integer[]) ORDER BY clock DESC LIMIT 1

-- name: heard
SELECT ARRAY(SELECT DISTINCT mmsi FROM {reports} AS reports)

-- name: identity_digests
SELECT date_trunc('hour', ts), sum(hashtextextended(
    concat(ship_type, '|', name, '|', call_sign, '|', imo), (date_part('epoch', ts)::bigint << 30) + mmsi))
FROM {identities} AS identities
GROUP BY 1

-- name: identities
-- When each vessel first and last said each thing, within each group.
SELECT mmsi, min({ts}), max({ts}), ship_type, name, call_sign, imo
FROM {identities} AS identities
WHERE num_nonnulls(ship_type, name, call_sign, imo) > 0
GROUP BY {group}, mmsi, ship_type, name, call_sign, imo

-- name: last_arrival
SELECT max({arrival})::text FROM {relation} AS source WHERE {where}

-- name: arrived_for
-- The hours of a period that have gained rows since an arrival.
SELECT DISTINCT date_trunc('hour', ts) FROM {reports} AS reports
