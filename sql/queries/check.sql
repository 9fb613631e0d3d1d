-- name: index_for
-- The statement that creates an index on a schema, table and column, unless one begins with that column.
SELECT CASE WHEN c.relispartition
    THEN format('CREATE INDEX ON %%s (%%I);', pg_partition_root(c.oid), a.attname)
    ELSE format('CREATE INDEX CONCURRENTLY ON %%I.%%I (%%I);', n.nspname, c.relname, a.attname) END
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_attribute AS a ON a.attrelid = c.oid
WHERE (n.nspname, c.relname, a.attname) = (%s, %s, %s) AND NOT EXISTS (
    SELECT FROM pg_index WHERE indrelid = c.oid AND indkey[0] = a.attnum AND indisvalid AND indpred IS NULL)

-- name: rows
-- Counted up to a limit, so that a large table answers at once.
SELECT count(*) FROM (SELECT FROM {relation} AS source LIMIT %(most)s) AS some_rows

-- name: one_time
SELECT {time}::text FROM {relation} AS source WHERE {time} IS NOT NULL LIMIT 1

-- name: delays
SELECT percentile_cont(ARRAY[0.5, 0.99, 1]) WITHIN GROUP (ORDER BY date_part('epoch', {arrival} - {ts}))
FROM {relation} AS source WHERE {during}
