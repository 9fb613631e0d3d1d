-- name: lock
-- Another command's migration or restore may take long. Then the connection's usual limit holds again.
SELECT set_config('wakewatch.usual_wait', current_setting('lock_timeout'), true);
SET LOCAL lock_timeout = '6h';
SELECT pg_advisory_xact_lock(hashtext('wakewatch.migrate'));
SELECT set_config('lock_timeout', current_setting('wakewatch.usual_wait'), true);

-- name: has_version
-- Not to_regclass, whose cache can miss a table that was made while this transaction waited.
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'wakewatch' AND tablename = 'schema_version');

-- name: version
SELECT version_num FROM wakewatch.schema_version;

-- name: prepare
-- For a role named wakewatch, "$user" would put PostGIS in our schema, where other roles do not look.
CREATE SCHEMA IF NOT EXISTS wakewatch;
SELECT set_config('search_path', string_agg(quote_ident(name), ','), true)
FROM unnest(current_schemas(false)) AS name
WHERE name <> 'wakewatch';
