CREATE TABLE ais.rejects (
    file text NOT NULL,
    line bigint NOT NULL,
    reason text NOT NULL,
    text text NOT NULL,
    loaded_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON ais.rejects (file, line);
COMMENT ON TABLE ais.rejects IS 'Rows that ingest skipped: the first 1,000 of each file for each reason.';
