-- name: take_turn
-- The lock lets trainings that end together take turns.
LOCK TABLE wakewatch.models IN SHARE ROW EXCLUSIVE MODE;

-- name: store
INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics, decision)
VALUES (%(detector)s, %(format)s, false, %(since)s, %(until)s, %(metrics)s, %(decision)s)
RETURNING version

-- name: retire
UPDATE wakewatch.models SET is_current = false WHERE detector = %(detector)s AND is_current

-- name: promote
UPDATE wakewatch.models SET is_current = true, promoted_at = now(), decision = decision || %(note)s WHERE version = %(version)s

-- name: detector
SELECT detector FROM wakewatch.models WHERE version = %(version)s

-- name: previous
SELECT max(version) FROM wakewatch.models
WHERE detector = %(detector)s AND promoted_at IS NOT NULL
    AND version < (SELECT version FROM wakewatch.models WHERE detector = %(detector)s AND is_current)

-- name: list
SELECT model_version, detector, is_current, trained_at, data_since, data_until, macro_f1, alert_rate, auc, decision
FROM reporting.models ORDER BY model_version

-- name: store_file
INSERT INTO wakewatch.model_files (version, name, content) VALUES (%(version)s, %(name)s, %(content)b)

-- name: current
SELECT detector, version, metrics, data_until, trained_at FROM wakewatch.models WHERE is_current ORDER BY detector

-- name: files
SELECT format, name, content FROM wakewatch.models JOIN wakewatch.model_files USING (version) WHERE version = %(version)s

-- name: identity
-- A worker may serve several databases, whose version numbers overlap. A file that changes gets a new xmin.
SELECT version, format, trained_at, ARRAY(
    SELECT name || ' ' || f.xmin FROM wakewatch.model_files AS f WHERE f.version = m.version ORDER BY name)
FROM wakewatch.models AS m WHERE version = %(version)s
