-- name: begin
-- Demos take turns, and each starts from nothing.
SELECT pg_advisory_lock(hashtext('wakewatch.demo'));
DROP SCHEMA IF EXISTS reporting, wakewatch, ais CASCADE
