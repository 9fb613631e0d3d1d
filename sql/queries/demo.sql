-- name: begin
-- Demos take turns, and each starts from nothing.
SET LOCAL lock_timeout = '6h';
SELECT pg_advisory_lock(hashtext('wakewatch.demo'));
DROP SCHEMA IF EXISTS reporting, wakewatch, ais CASCADE
