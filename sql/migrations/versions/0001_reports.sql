CREATE EXTENSION IF NOT EXISTS postgis;
CREATE SCHEMA ais;

-- One partition a week, attached by `ingest` as reports need them.
CREATE TABLE ais.positions (
    ts timestamptz NOT NULL,
    mmsi integer NOT NULL,
    sog real,
    cog real,
    heading real,
    geom geometry(Point, 4326) NOT NULL,
    PRIMARY KEY (ts, mmsi, geom)
) PARTITION BY RANGE (ts);

-- What each vessel said of itself: the first and the last report of every unchanged run.
-- NULL means "not said", and never erases an earlier value: take each column's latest value that is
-- not NULL. `ship_type` keeps the raw code, so skip the unknown codes (0, reserved) there too.
CREATE TABLE ais.identities (
    mmsi integer NOT NULL,
    ts timestamptz NOT NULL,
    ship_type smallint,
    registry_type smallint,
    name text,
    call_sign text,
    imo integer,
    PRIMARY KEY (mmsi, ts)
);

-- The clock hours that `ingest` added to and `score` has yet to look at, however old they are.
CREATE TABLE ais.loaded_hours (
    hour timestamptz NOT NULL
);
