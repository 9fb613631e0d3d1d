INSERT INTO wakewatch.rule_findings
SELECT mmsi, date_trunc('hour', started_at), detector, started_at, ended_at, key_at, score, ST_X(geom), ST_Y(geom), reason
FROM wakewatch.alerts WHERE detector = 'dark' AND status <> 'withdrawn';

INSERT INTO wakewatch.scored_hours (detector, hour, due)
SELECT 'dark', hour, vessels FROM wakewatch.seen_hours
WHERE detector = 'rules' AND cardinality(vessels) > 0 AND hour IN (TABLE wakewatch.unjudged_hours)
ON CONFLICT (detector, hour) DO UPDATE SET due = excluded.due;

DROP TABLE wakewatch.last_reports, wakewatch.unjudged_hours;
