-- name: all
SELECT name, kind, speed_limit_kn, first_day, last_day, ST_AsBinary(geom) FROM wakewatch.zones ORDER BY name

-- name: list
SELECT zone, kind, speed_limit_kn, season, ST_Area(geom::geography) / 1e6, latitude, longitude
FROM reporting.zones ORDER BY zone

-- name: store
INSERT INTO wakewatch.zones (name, kind, speed_limit_kn, first_day, last_day, geom)
VALUES (%(name)s, %(kind)s, %(speed_limit_kn)s, %(first_day)s, %(last_day)s, ST_GeomFromWKB(%(area)s, 4326))
ON CONFLICT (name) DO UPDATE
SET (kind, speed_limit_kn, first_day, last_day, geom)
    = (excluded.kind, excluded.speed_limit_kn, excluded.first_day, excluded.last_day, excluded.geom)

-- name: remove
DELETE FROM wakewatch.zones WHERE name = %(name)s

-- name: named
SELECT name FROM wakewatch.zones WHERE lower(name) = lower(%(name)s) ORDER BY name = %(name)s DESC LIMIT 1
