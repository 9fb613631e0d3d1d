-- name: view
SELECT * FROM reporting.health

-- name: failed_flows
SELECT flow, started_at, status, message FROM wakewatch.failed_flows

-- name: problems
SELECT problem, subject, detail, is_fault FROM wakewatch.problems ORDER BY problem, subject

-- name: record_problems
WITH mended AS (DELETE FROM wakewatch.problems WHERE problem = %(problem)s AND subject <> ALL(%(subjects)s::text[]))
INSERT INTO wakewatch.problems
SELECT %(problem)s::text, subject, detail, subject <> ALL(%(minor)s::text[])
FROM unnest(%(subjects)s::text[], %(details)s::text[]) AS found (subject, detail)
EXCEPT TABLE wakewatch.problems
ON CONFLICT (problem, subject) DO UPDATE SET detail = excluded.detail, is_fault = excluded.is_fault

-- name: note_backlog
-- A backlog that an earlier run left keeps its start.
WITH due AS (SELECT count(DISTINCT hour) AS hours FROM wakewatch.scored_hours WHERE due IS NOT NULL),
    cleared AS (DELETE FROM wakewatch.backlog USING due WHERE due.hours = 0),
    moved AS (UPDATE wakewatch.backlog SET progressed_at = clock_timestamp() FROM due WHERE due.hours > 0)
INSERT INTO wakewatch.backlog
SELECT hours, clock_timestamp(), clock_timestamp() FROM due WHERE hours > 0 AND NOT EXISTS (TABLE wakewatch.backlog)

-- name: remember_traffic
INSERT INTO wakewatch.traffic_hours
SELECT %(hour)s, %(reports)s, %(cells)s::integer[]
WHERE %(anew)s OR NOT EXISTS (SELECT FROM wakewatch.traffic_hours WHERE hour = %(hour)s)
ON CONFLICT (hour) DO UPDATE SET reports = excluded.reports, cells = excluded.cells

-- name: traffic_hours
-- Those that an hour can be compared with: the weeks before it, or before an outage that still goes on.
WITH usual AS (
    SELECT least(min(hour), %(hour)s) AS until FROM wakewatch.traffic_hours WHERE begins_outage
), old AS (
    DELETE FROM wakewatch.traffic_hours USING usual
    WHERE hour < %(hour)s - %(span)s AND hour NOT BETWEEN until - %(span)s AND until
)
SELECT hour FROM wakewatch.traffic_hours, usual WHERE hour >= until - %(span)s AND hour < until AND reports > 0

-- name: note_outage
UPDATE wakewatch.traffic_hours SET begins_outage = %(goes_on)s
WHERE CASE WHEN %(goes_on)s THEN hour = %(hour)s AND NOT EXISTS (SELECT FROM wakewatch.traffic_hours WHERE begins_outage)
    ELSE begins_outage END

-- name: accept_traffic
-- The hours before the outage are emptied, so that no later run takes them in again.
WITH accepted AS (DELETE FROM wakewatch.problems WHERE problem = 'thin feed')
UPDATE wakewatch.traffic_hours SET reports = 0, cells = '{}', begins_outage = false
WHERE hour <= (SELECT min(hour) FROM wakewatch.traffic_hours WHERE begins_outage)

-- name: traffic
SELECT hour, reports, array_send(cells) FROM wakewatch.traffic_hours WHERE hour = ANY(%(hours)s)

-- name: zone_in
-- A port for choice.
SELECT name FROM wakewatch.zones WHERE ST_Intersects(geom, ST_MakeEnvelope(%(west)s, %(south)s, %(east)s, %(north)s, 4326))
ORDER BY kind <> 'port', ST_Area(geom) DESC, name LIMIT 1

-- name: database_size
SELECT pg_database_size(current_database())

-- name: note_disk
WITH old AS (DELETE FROM wakewatch.disks WHERE day < current_date - 14)
INSERT INTO wakewatch.disks VALUES (%(place)s, %(size_bytes)s, current_date, %(now)s, %(free_bytes)s, %(days_left)s)
ON CONFLICT (place, size_bytes, day) DO UPDATE
SET (measured_at, free_bytes, days_left) = (excluded.measured_at, excluded.free_bytes, excluded.days_left)

-- name: disk_days
-- Each earlier day's last measurement, with its time in days.
SELECT date_part('epoch', measured_at) / 86400, free_bytes FROM wakewatch.disks
WHERE place = %(place)s AND size_bytes = %(size_bytes)s AND day < current_date ORDER BY day

-- name: daily_reports
-- Of a feed that is live.
SELECT coalesce(avg(reports) * 24, 0)::double precision FROM wakewatch.traffic_hours WHERE hour > now() - interval '25 hours'

-- name: lock_holders
-- The sessions of other programs that hold or await a lock on our tables, and those that write first.
SELECT usename, application_name, pid, bool_or(mode <> 'AccessShareLock') AS writes
FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_class ON pg_class.oid = relation
WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND granted
    AND relnamespace::regnamespace::text IN ('ais', 'wakewatch', 'reporting')
    AND usename IS NOT NULL AND pid <> pg_backend_pid()
GROUP BY 1, 2, 3 ORDER BY writes DESC, application_name = current_setting('application_name'), pid LIMIT 3
