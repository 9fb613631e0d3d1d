-- A short copy of what the bureau's own tables say of each vessel.
CREATE TABLE wakewatch.identities (LIKE ais.identities INCLUDING INDEXES);

-- A digest of the source's rows behind each hour of that copy.
CREATE TABLE wakewatch.identity_hours (
    hour timestamptz PRIMARY KEY,
    digest numeric
);

-- The mapping by which that copy was made.
CREATE TABLE wakewatch.identity_mapping (fingerprint text NOT NULL);

-- So that a vessel's latest value is found at once, however long it has said nothing of it.
CREATE INDEX ON ais.identities (ts);
CREATE INDEX ON ais.identities (mmsi, ts) WHERE ship_type > 0;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE name IS NOT NULL;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE call_sign IS NOT NULL;
CREATE INDEX ON ais.identities (mmsi, ts) WHERE imo IS NOT NULL;
CREATE INDEX ON wakewatch.identities (ts);
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE ship_type > 0;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE name IS NOT NULL;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE call_sign IS NOT NULL;
CREATE INDEX ON wakewatch.identities (mmsi, ts) WHERE imo IS NOT NULL;

-- Whether `reports` counts every sender, and so can be held against a later count.
ALTER TABLE wakewatch.seen_hours ADD counts_all boolean NOT NULL DEFAULT false;
CREATE INDEX ON wakewatch.seen_hours (hour);

-- The reports that an hour gained after `score` had stopped looking at it.
CREATE TABLE wakewatch.too_late (
    hour timestamptz PRIMARY KEY,
    reports bigint NOT NULL
);

-- The highest value seen in the source's arrival column.
CREATE TABLE wakewatch.arrivals (
    name text PRIMARY KEY,
    arrival text
);
