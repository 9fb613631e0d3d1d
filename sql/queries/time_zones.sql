-- name: nearest_disagreement
SELECT at FROM unnest(%(times)s::timestamptz[], %(offsets)s::interval[]) AS expected (at, utc_offset)
WHERE (at AT TIME ZONE %(zone)s::text) - (at AT TIME ZONE 'UTC') <> utc_offset
ORDER BY abs(date_part('epoch', at - now()))
LIMIT 1
