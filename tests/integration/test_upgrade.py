"""A database of the released revision, in use and with a customer's view on top, meets today's code."""

import pytest
from alembic import command
from alembic.config import Config
from outcomes import execute, read
from pandas.testing import assert_frame_equal
from sqlalchemy import NullPool, create_engine

from wakewatch.db.engine import driver
from wakewatch.db.schema import MIGRATIONS
from wakewatch.db.session import connect
from wakewatch.detectors import Detector
from wakewatch.tasks.model_store import current_models, load_files

RELEASED = "0002"
MODELS = (
    "wakewatch.models (version, detector, format, is_current, trained_at, data_since, data_until, metrics)"
)
IN_USE = """
CREATE TABLE ais.positions_2024_01_01 PARTITION OF ais.positions
FOR VALUES FROM ('2024-01-01') TO ('2024-01-08');
INSERT INTO ais.positions
SELECT ts, 367000001, 9, 90, 90, ST_Point(-74, 40, 4326)
FROM generate_series(timestamptz '2024-01-01 10:00', '2024-01-01 10:30', '1 min') AS ts;
INSERT INTO ais.identities VALUES (367000001, '2024-01-01 10:00', 70, NULL, 'PETREL', 'WDA1234', NULL);
INSERT INTO wakewatch.vessels VALUES (367000001, 'PETREL', 'WDA1234', NULL, 70, 'cargo');
INSERT INTO wakewatch.progress VALUES ('anomaly', '2023-12-25 10:00', '2024-01-01 10:30');
INSERT INTO wakewatch.seen_hours VALUES ('anomaly', '2024-01-01 10:00', 31, '{367000001}', '{1}');
INSERT INTO wakewatch.scored_hours VALUES ('anomaly', '2024-01-01 10:00', 1, NULL);
INSERT INTO wakewatch.anomaly_windows
SELECT slot, slot, slot + interval '19 min', -74, 40, 367000001, 1, 0.1, 0, 0, 0.9, 3
FROM generate_series(timestamptz '2024-01-01 10:00', '2024-01-01 10:10', '10 min') AS slot;
INSERT INTO wakewatch.findings
SELECT mmsi, slot, 3, 0.9, started_at, ended_at, slot, -74, 40, 'Stopped.' FROM wakewatch.anomaly_windows;
INSERT INTO wakewatch.imitation_verdicts VALUES (367000001, 'cargo', 'consistent', 0.01, 0.5, 2);
INSERT INTO wakewatch.alerts (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
VALUES ('anomaly', 367000001, 'speed', '2024-01-01 10:00', '2024-01-01 10:29', '2024-01-01 10:00', 0.9,
    ST_Point(-74, 40, 4326), 'Stopped.');

CREATE VIEW public.briefing AS
SELECT a.*, v.window_id, v.verdict, v.p_speed
FROM reporting.alerts AS a JOIN reporting.anomaly_verdicts AS v USING (mmsi);
"""
RELATIONS = """SELECT table_schema || '.' || table_name AS name,
    string_agg(quote_ident(column_name), ',') AS columns
    FROM information_schema.columns
    WHERE table_schema IN ('ais', 'reporting', 'wakewatch') AND table_name <> 'schema_version' GROUP BY 1"""


@pytest.fixture
def template():
    return "template0"


def test_an_upgrade_keeps_every_row_and_the_customers_view(trained, server, settings):
    engine = create_engine(
        settings.database_url.get_secret_value().replace("://", "+psycopg://"), poolclass=NullPool
    )
    source = create_engine(server.url.set(database="trained"), poolclass=NullPool)
    with engine.begin() as connection, source.connect() as models:
        driver(connection).execute("CREATE SCHEMA wakewatch")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, RELEASED)
        for table in MODELS, "wakewatch.model_files (version, name, content)":
            with (
                driver(models).cursor().copy(f"COPY {table} TO STDOUT") as rows,
                driver(connection).cursor().copy(f"COPY {table} FROM STDIN") as copy,
            ):
                copy.write(b"".join(rows))
        files = load_files(driver(models), 1)
    execute(engine, IN_USE)
    queries = [
        f"SELECT ROW({columns})::text FROM {name} ORDER BY 1"
        for name, columns in read(engine, RELATIONS).to_numpy()
    ]
    before = [read(engine, query) for query in queries]

    with connect(settings) as connection:
        assert current_models(connection).keys() >= {Detector.ANOMALY, Detector.IMITATION}
        assert load_files(connection, 1) == files

    assert read(engine, "TABLE wakewatch.schema_version").iloc[0, 0] > RELEASED
    for query, rows in zip(queries, before, strict=True):
        assert_frame_equal(read(engine, query), rows, obj=query)
    briefing = read(engine, "SELECT alert_id, name, status, verdict FROM briefing")
    assert briefing.to_numpy().tolist() == [[1, "PETREL", "open", "speed"]] * 2
    assert (
        read(engine, "SELECT newest_verdict_at::text FROM reporting.health")
        .iloc[0, 0]
        .startswith("2024-01-01 10:29")
    )
