-- name: begin
-- Loads take turns, so what one finds missing stays missing until it commits. Readers are not held up.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT pg_advisory_xact_lock(hashtext('wakewatch.ingest'));
SET LOCAL jit = off;
SET LOCAL work_mem = '64MB';
CREATE TEMPORARY TABLE staged_positions (LIKE ais.positions) ON COMMIT DROP;
CREATE TEMPORARY TABLE staged_identities (LIKE ais.identities) ON COMMIT DROP;

-- name: has_partition
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'ais' AND tablename = %(name)s);

-- name: add_partition
-- CREATE TABLE ... PARTITION OF would lock readers out until the load commits. ATTACH does not.
CREATE TABLE {partition} (LIKE ais.positions INCLUDING DEFAULTS INCLUDING CONSTRAINTS);
ALTER TABLE ais.positions ATTACH PARTITION {partition} FOR VALUES FROM ({start}) TO ({stop});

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
-- otherwise the greater stays. Gives the hours that changed.
WITH merged AS (
    SELECT mmsi, ts,
        CASE
            WHEN (s.ship_type = ANY(%(known)s)) = (i.ship_type = ANY(%(known)s)) IS NOT FALSE
                THEN greatest(s.ship_type, i.ship_type)
            WHEN s.ship_type = ANY(%(known)s) THEN s.ship_type
            ELSE i.ship_type
        END AS ship_type,
        greatest(s.registry_type, i.registry_type) AS registry_type,
        greatest(s.name COLLATE "C", i.name) AS name,
        greatest(s.call_sign COLLATE "C", i.call_sign) AS call_sign,
        greatest(s.imo, i.imo) AS imo
    FROM staged_identities AS s LEFT JOIN ais.identities AS i USING (mmsi, ts)
), changed AS (
    INSERT INTO ais.identities AS i (mmsi, ts, ship_type, registry_type, name, call_sign, imo)
    TABLE merged
    ON CONFLICT (mmsi, ts) DO UPDATE
    SET ship_type = excluded.ship_type, registry_type = excluded.registry_type, name = excluded.name,
        call_sign = excluded.call_sign, imo = excluded.imo
    WHERE i IS DISTINCT FROM excluded
    RETURNING ts
)
SELECT DISTINCT date_trunc('hour', ts) FROM changed;

-- name: mark_hours
INSERT INTO ais.loaded_hours (hour) SELECT unnest(%(hours)s::timestamptz[]);
