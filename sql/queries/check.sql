-- name: indexes
-- For each schema, table and column: the methods of the indexes that can search by it, and the statement
-- that creates one. Only in a BRIN index does every column serve as well as the first.
SELECT
    ARRAY(
        SELECT amname::text FROM pg_index
        JOIN pg_class AS i ON i.oid = indexrelid
        JOIN pg_am ON pg_am.oid = i.relam
        WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL
            AND (indkey[0] = a.attnum OR amname = 'brin' AND a.attnum = ANY(indkey))),
    CASE WHEN c.relispartition
        THEN format('CREATE INDEX ON %%s (%%I);', pg_partition_root(c.oid), a.attname)
        ELSE format('CREATE INDEX CONCURRENTLY ON %%I.%%I (%%I);', n.nspname, c.relname, a.attname) END
FROM unnest(%s::name[], %s::name[], %s::name[]) AS asked (nspname, relname, attname)
JOIN pg_namespace AS n USING (nspname)
JOIN pg_class AS c ON (c.relnamespace, c.relname) = (n.oid, asked.relname)
JOIN pg_attribute AS a ON (a.attrelid, a.attname) = (c.oid, asked.attname)

-- name: rows
-- Counted up to a limit, so that a large table answers at once.
SELECT count(*) FROM (SELECT FROM {relation} AS source LIMIT %(most)s) AS some_rows

-- name: undated
SELECT count(*) FROM (
    SELECT FROM {relation} AS source WHERE {time} IS NULL OR {time} < %(clock_since)s LIMIT %(most)s
) AS some_rows

-- name: one_time
SELECT {time}::text FROM {relation} AS source WHERE {time} IS NOT NULL LIMIT 1

-- name: delays
SELECT percentile_cont(ARRAY[0.5, 0.99, 1]) WITHIN GROUP (ORDER BY date_part('epoch', {arrival} - {ts}))
FROM {relation} AS source WHERE {during}
