-- name: add_finding
INSERT INTO wakewatch.rule_findings
VALUES (%(mmsi)s, %(slot)s, %(rule)s, %(started_at)s, %(ended_at)s, %(key_at)s, %(score)s,
    %(longitude)s, %(latitude)s, %(reason)s, %(rule_zone)s, %(magnitude)s)

-- name: findings
-- The findings of a period, and the rest of every standing episode that reaches into it.
SELECT f.mmsi, %(kind)s::text, started_at, ended_at, key_at, score, longitude, latitude, reason, rule_zone, magnitude
FROM wakewatch.rule_findings AS f, LATERAL (
    SELECT least(min(started_at), %(since)s) AS since, greatest(max(ended_at), %(until)s) AS until
    FROM wakewatch.alerts AS a
    WHERE a.mmsi = f.mmsi AND a.rule_zone IS NOT DISTINCT FROM f.rule_zone AND detector = %(rule)s AND status <> 'withdrawn'
        AND ended_at >= %(since)s AND started_at <= %(until)s
) AS reach
WHERE f.mmsi = ANY(%(vessels)s::integer[]) AND kind = %(rule)s AND ended_at >= since AND started_at <= until

-- name: forget_overlapping
DELETE FROM wakewatch.rule_findings
WHERE mmsi = ANY(%(vessels)s::integer[]) AND kind = %(rule)s AND ended_at >= %(since)s AND started_at < %(until)s

-- name: gap_edges
-- Those in the period, with each vessel's last before it and first after it, as binary arrays.
SELECT array_send(array_agg(mmsi)), array_send(array_agg(date_part('epoch', slot))), array_send(array_agg(longitude)),
    array_send(array_agg(latitude)), array_send(array_agg(top_kn)), array_send(array_agg(after_gap))
FROM (
    SELECT edge.* FROM unnest(%(vessels)s::integer[]) AS vessel (mmsi), LATERAL (
        (SELECT * FROM wakewatch.gap_edges WHERE mmsi = vessel.mmsi AND slot < %(since)s ORDER BY slot DESC LIMIT 1)
        UNION ALL
        (SELECT * FROM wakewatch.gap_edges WHERE mmsi = vessel.mmsi AND slot >= %(since)s AND slot < %(until)s)
        UNION ALL
        (SELECT * FROM wakewatch.gap_edges WHERE mmsi = vessel.mmsi AND slot >= %(until)s ORDER BY slot LIMIT 1)
    ) AS edge
    ORDER BY mmsi, slot
) AS edges
