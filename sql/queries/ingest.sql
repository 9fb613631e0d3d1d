-- name: begin
-- Loads take turns, so what one finds missing stays missing until it commits. Readers are not held up.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT wakewatch.wait_turn('wakewatch.ingest');
SET LOCAL jit = off;
SET LOCAL work_mem = '64MB';
CREATE TEMPORARY TABLE staged_positions (LIKE ais.positions) ON COMMIT DROP;
CREATE TEMPORARY TABLE staged_identities (LIKE ais.identities) ON COMMIT DROP;
CREATE TEMPORARY TABLE new_types (mmsi integer, ts timestamptz, ship_type smallint, replaces boolean) ON COMMIT DROP;

-- name: has_partition
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'ais' AND tablename = %(name)s);

-- name: add_partition
-- CREATE TABLE ... PARTITION OF would lock readers out until the load commits. ATTACH does not.
CREATE TABLE ais.{partition} (LIKE ais.positions INCLUDING DEFAULTS INCLUDING CONSTRAINTS);
ALTER TABLE ais.positions ATTACH PARTITION ais.{partition} FOR VALUES FROM ('{monday} 00:00Z') TO ('{next_monday} 00:00Z');

-- name: latest_between
SELECT max(ts) FROM ais.positions WHERE ts BETWEEN %(first)s AND %(last)s;

-- name: merge_positions
-- Of two reports with one key, the one with the lower speed, then course, then heading stays, where NULL
-- counts as highest. Gives the number of new reports in each hour that changed.
WITH best AS (
    SELECT DISTINCT ON (ts, mmsi, geom) *
    FROM staged_positions
    ORDER BY ts, mmsi, geom, sog, cog, heading
), replaced AS (
    UPDATE ais.positions AS p
    SET sog = b.sog, cog = b.cog, heading = b.heading
    FROM best AS b
    WHERE (p.ts, p.mmsi, p.geom) = (b.ts, b.mmsi, b.geom)
        AND ARRAY[b.sog, b.cog, b.heading] < ARRAY[p.sog, p.cog, p.heading]
    RETURNING p.ts, 0 AS added
), inserted AS (
    INSERT INTO ais.positions
    SELECT * FROM best AS b
    WHERE NOT EXISTS (SELECT FROM ais.positions AS p WHERE (p.ts, p.mmsi, p.geom) = (b.ts, b.mmsi, b.geom))
    RETURNING ts, 1 AS added
)
SELECT date_trunc('hour', ts), sum(added) FROM (TABLE replaced UNION ALL TABLE inserted) AS changed GROUP BY 1;

-- name: merge_identities
-- Where two files speak of one instant, a value beats NULL, a known type beats an unknown one, and
-- otherwise the greater stays. Of two undated rows, the newer stays. Gives the hours that changed.
WITH merged AS (
    SELECT mmsi, ts,
        CASE
            WHEN (s.ship_type = ANY(%(unknown)s)) = (i.ship_type = ANY(%(unknown)s)) IS NOT FALSE
                THEN coalesce(newer.ship_type, greatest(s.ship_type, i.ship_type))
            WHEN s.ship_type = ANY(%(unknown)s) THEN i.ship_type
            ELSE s.ship_type
        END AS ship_type,
        coalesce(newer.registry_type, greatest(s.registry_type, i.registry_type)) AS registry_type,
        coalesce(newer.name, greatest(s.name COLLATE "C", i.name)) AS name,
        coalesce(newer.call_sign, greatest(s.call_sign COLLATE "C", i.call_sign)) AS call_sign,
        coalesce(newer.imo, greatest(s.imo, i.imo)) AS imo,
        i.ship_type AS old_type
    FROM staged_identities AS s
    LEFT JOIN ais.identities AS i USING (mmsi, ts)
    LEFT JOIN (SELECT * FROM staged_identities WHERE ts = %(undated)s) AS newer USING (mmsi, ts)
), retyped AS (
    INSERT INTO new_types
    SELECT mmsi, ts, ship_type, old_type IS NOT NULL FROM merged
    WHERE ship_type IS DISTINCT FROM old_type AND ship_type <> ALL(%(unknown)s)
), changed AS (
    INSERT INTO ais.identities AS i (mmsi, ts, ship_type, registry_type, name, call_sign, imo)
    SELECT mmsi, ts, ship_type, registry_type, name, call_sign, imo FROM merged
    ON CONFLICT (mmsi, ts) DO UPDATE
    SET ship_type = excluded.ship_type, registry_type = excluded.registry_type, name = excluded.name,
        call_sign = excluded.call_sign, imo = excluded.imo
    WHERE i IS DISTINCT FROM excluded
    RETURNING ts
)
SELECT DISTINCT date_trunc('hour', ts) FROM changed;

-- name: retyped_hours
-- A new type holds until the vessel declares another, and a vessel's first type holds before it too. One
-- that only repeats the type before it changes nothing. Each hour is searched only until a report is found.
WITH spans AS MATERIALIZED (
    SELECT n.mmsi, min(CASE WHEN previous.ship_type IS NULL THEN '-infinity' ELSE n.ts END) AS since,
        max(coalesce(other.ts, 'infinity')) AS until
    FROM new_types AS n
    LEFT JOIN LATERAL (
        SELECT ship_type FROM ais.identities AS i
        WHERE i.mmsi = n.mmsi AND i.ts < n.ts AND i.ship_type <> ALL(%(unknown)s)
        ORDER BY i.ts DESC LIMIT 1
    ) AS previous ON true
    LEFT JOIN LATERAL (
        SELECT ts FROM ais.identities AS i
        WHERE i.mmsi = n.mmsi AND i.ts > n.ts AND i.ship_type <> ALL(%(unknown)s) AND i.ship_type <> n.ship_type
        ORDER BY i.ts LIMIT 1
    ) AS other ON true
    WHERE n.replaces OR previous.ship_type IS DISTINCT FROM n.ship_type
    GROUP BY n.mmsi
), hours AS MATERIALIZED (
    SELECT hour
    FROM generate_series(
        date_trunc('hour', greatest((SELECT min(since) FROM spans), (SELECT min(ts) FROM ais.positions))),
        least((SELECT max(until) FROM spans), (SELECT max(ts) FROM ais.positions)),
        '1 hour'
    ) AS hour
    WHERE EXISTS (TABLE spans) AND EXISTS (TABLE ais.positions) AND hour <> ALL(%(marked)s::timestamptz[])
)
SELECT hour FROM hours, LATERAL (
    SELECT FROM ais.positions
    WHERE ts >= hour AND ts < hour + interval '1 hour'
        AND mmsi + 0 IN (SELECT mmsi FROM spans WHERE since < hour + interval '1 hour' AND until > hour)
    LIMIT 1
) AS found;

-- name: forget_rejects
DELETE FROM ais.rejects WHERE file = %(file)s OR starts_with(file, %(file)s || '/');

-- name: mark_hours
INSERT INTO ais.loaded_hours (hour) SELECT unnest(%(hours)s::timestamptz[]);
