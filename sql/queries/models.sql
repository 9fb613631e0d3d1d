-- name: take_turn
-- The lock lets trainings that end together take turns.
LOCK TABLE wakewatch.models IN SHARE ROW EXCLUSIVE MODE;

-- name: store
WITH retired AS (
    UPDATE wakewatch.models SET is_current = false WHERE detector = %(detector)s AND is_current RETURNING 1)
INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics)
SELECT %(detector)s, %(format)s, true, %(since)s, %(until)s, %(metrics)s FROM (SELECT count(*) FROM retired) AS first
RETURNING version

-- name: store_file
INSERT INTO wakewatch.model_files (version, name, content) VALUES (%s, %s, %b)

-- name: current
SELECT detector, version, metrics FROM wakewatch.models WHERE is_current ORDER BY detector

-- name: files
SELECT format, name, content FROM wakewatch.models JOIN wakewatch.model_files USING (version) WHERE version = %s

-- name: identity
-- A worker may serve several databases, whose version numbers overlap.
SELECT concat_ws(' ', version, format, trained_at) FROM wakewatch.models WHERE version = %s
