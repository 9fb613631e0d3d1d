-- name: make_room
-- Any command creates the schemas, so they may be there, with rows in the tables named here.
DO $$
DECLARE
    ours oid[] := ARRAY(SELECT oid FROM pg_namespace WHERE nspname IN ('ais', 'reporting', 'wakewatch'));
    relation regclass;
    has_rows boolean;
BEGIN
    FOR relation IN
        SELECT oid FROM pg_class WHERE relnamespace = ANY(ours) AND relkind IN ('r', 'p')
            AND relname NOT IN ('schema_version', 'settings', 'runs', 'problems', 'disks', 'told_problems')
        ORDER BY oid
    LOOP
        EXECUTE format('LOCK TABLE %s IN SHARE MODE', relation);
        EXECUTE format('SELECT EXISTS (TABLE %s)', relation) INTO has_rows;
        IF has_rows THEN
            RAISE 'It already holds wakewatch data, in %. Restore into a new database or home.', relation;
        END IF;
    END LOOP;
    FOR relation IN
        SELECT dependent.oid FROM pg_depend
        JOIN pg_rewrite AS rule ON (classid, objid) = ('pg_rewrite'::regclass, rule.oid)
        JOIN pg_class AS dependent ON dependent.oid = rule.ev_class
        JOIN pg_class AS base ON (refclassid, refobjid) = ('pg_class'::regclass, base.oid)
        WHERE base.relnamespace = ANY(ours) AND dependent.relnamespace <> ALL(ours)
    LOOP
        RAISE 'Its view % would be lost. Drop that view, or restore into a new database.', relation;
    END LOOP;
END
$$;
DROP SCHEMA IF EXISTS ais, reporting, wakewatch CASCADE;
CREATE EXTENSION IF NOT EXISTS postgis;
