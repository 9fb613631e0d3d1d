"""Databases that the released versions made meet today's code. tests/released/README.md describes them."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from outcomes import execute, read
from pandas.testing import assert_frame_equal
from sqlalchemy import NullPool, create_engine

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score
from wakewatch.ingest.load import ingest_file
from wakewatch.store.backup import restore
from wakewatch.store.engine import database
from wakewatch.store.models import UnusableModelError, load_model
from wakewatch.store.session import connect

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("released/*/backup.dump"))
SIMULATED_DAY = datetime(2024, 6, 1, tzinfo=UTC), datetime(2024, 6, 2, tzinfo=UTC)
# Each table and view with the columns that it had in the release, so that later ones do not count.
RELATIONS = """SELECT format('%I.%I', table_schema, table_name),
        string_agg(quote_ident(column_name), ',' ORDER BY ordinal_position)
    FROM information_schema.columns
    WHERE table_schema IN ('ais', 'reporting', 'wakewatch')
        AND table_name NOT IN ('schema_version', 'last_reports', 'unjudged_hours')
        AND (table_name, column_name) <> ('models', 'format') GROUP BY 1"""
# Converting an anomaly model raises its format and adds files. The rule `dark` had two working tables.
ADDED_ROWS = {
    "wakewatch.model_files": "name IN ('network.keras', 'network.onnx')",
    "wakewatch.rule_findings": "kind = 'dark'",
}
# Its values follow the clock, and the problems that today's version knows of.
OF_THE_MOMENT = "reporting.health"
CUSTOMERS_VIEW = """CREATE VIEW public.briefing AS SELECT a.*, v.window_id, v.verdict, v.p_speed
    FROM reporting.alerts AS a JOIN reporting.anomaly_verdicts AS v USING (mmsi)"""
# The windows that today's version judges differently on purpose. Each has its row in CHANGELOG.md.
CHANGED_SINCE = {("8387d3b", "anomaly_verdicts"): "declared_class = 'passenger'"}
DECISIONS = """SELECT alert_id, status FROM reporting.alerts
    WHERE status IN ('confirmed', 'dismissed', 'silenced') ORDER BY alert_id"""

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.fixture
def release():
    """For the tests that need only one."""
    return RELEASES[-1]


@pytest.fixture
def template(monkeypatch):
    monkeypatch.setenv("PATH", f"{programs()}{os.pathsep}{os.environ['PATH']}")
    return "template0"


@pytest.fixture
def as_released(server, template, release):
    """A database as the release left it, which only PostgreSQL's own program has touched."""
    execute(server, f"CREATE DATABASE released TEMPLATE {template}")
    engine = create_engine(server.url.set(database="released"), poolclass=NullPool)
    execute(engine, "CREATE EXTENSION postgis")
    address = engine.url.set(drivername="postgresql")
    subprocess.run(["pg_restore", "-1Ox", f"--dbname={address}", release / "backup.dump"], check=True)
    yield engine
    execute(server, "DROP DATABASE released WITH (FORCE)")


def rows(engine, relations):
    query = "SELECT ROW({1})::text AS row FROM {0} WHERE '{0}' <> '{2}' AND NOT ({3}) ORDER BY 1"
    return {
        name: read(engine, query.format(name, columns, OF_THE_MOMENT, ADDED_ROWS.get(name, "false")))
        for name, columns in relations
    }


def assert_same_verdicts(engine, release):
    for view in "anomaly_verdicts", "imitation_windows":
        expected = pd.read_csv(release / f"{view}.csv.gz", true_values=["t"], false_values=["f"])
        changed = CHANGED_SINCE.get((release.name, view), "false")
        query = f"SELECT {', '.join(expected)}, {changed} AS changed FROM reporting.{view} ORDER BY window_id"
        found = read(engine, query)
        assert found.window_id.tolist() == expected.window_id.tolist()
        same = ~found.pop("changed")
        found, expected = found[same], expected[same]
        probabilities = list(expected.select_dtypes(float))
        assert_frame_equal(found.drop(columns=probabilities), expected.drop(columns=probabilities), obj=view)
        # Other processors round differently, and a release may refine a few without changing a verdict.
        off_by = (found[probabilities] - expected[probabilities]).abs().max(axis=1)
        assert off_by.quantile(0.99) < 0.001


@each_release
def test_a_restore_and_an_upgrade_in_place_keep_every_row_and_the_customers_view(
    settings, release, as_released
):
    relations = read(as_released, RELATIONS).to_numpy()
    before = rows(as_released, relations)
    execute(as_released, CUSTOMERS_VIEW)
    briefing = read(as_released, "TABLE briefing ORDER BY alert_id, window_id")
    in_place = Settings(database_url=str(as_released.url))

    restore(settings, release / "backup.dump")

    for each in settings, in_place:
        with database(each) as engine:
            for name, after in rows(engine, relations).items():
                assert_frame_equal(after, before[name], obj=name)
    assert len(briefing)
    assert_frame_equal(read(as_released, "TABLE briefing ORDER BY alert_id, window_id"), briefing)


def test_an_alert_on_going_dark_becomes_a_finding_so_that_later_runs_keep_it(as_released):
    execute(as_released, "DELETE FROM wakewatch.model_files")  # which are slow to convert
    execute(
        as_released,
        """INSERT INTO wakewatch.alerts
            (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
        VALUES ('dark', 7, 'dark', '2024-06-01 09:40Z', '2024-06-01 10:40Z', now(), 0.7,
            ST_Point(3, 4, 4326), '')""",
    )

    with database(Settings(database_url=str(as_released.url))) as engine:
        (found,) = read(engine, "SELECT * FROM wakewatch.rule_findings WHERE mmsi = 7").itertuples()

    assert (found.kind, f"{found.slot:%H:%M}", found.longitude, found.latitude) == ("dark", "09:00", 3, 4)


def test_a_damaged_model_keeps_its_files_and_the_others_are_converted(as_released):
    execute(
        as_released,
        """INSERT INTO wakewatch.models
            (version, detector, format, is_current, data_since, data_until, metrics)
            OVERRIDING SYSTEM VALUE VALUES (0, 'anomaly', 1, false, now(), now(), '{}');
        INSERT INTO wakewatch.model_files
            SELECT 0, name, substr(content, 1, 999) FROM wakewatch.model_files WHERE version = 1""",
    )
    files = "SELECT name, md5(content) FROM wakewatch.model_files WHERE version = 0 ORDER BY name"
    before = read(as_released, files)

    with connect(Settings(database_url=str(as_released.url))) as connection:
        assert len(load_model(connection, "anomaly", 1).lanes)
        with pytest.raises(UnusableModelError, match=r"Model 0 is in format 1.*`wakewatch train`"):
            load_model(connection, "anomaly", 0)

    assert len(before)
    assert_frame_equal(read(as_released, files), before)


def test_an_upgrade_with_no_model_to_convert_does_not_load_tensorflow(as_released, monkeypatch):
    execute(as_released, "DELETE FROM wakewatch.model_files WHERE version = 1")
    monkeypatch.setenv("WAKEWATCH_DATABASE_URL", str(as_released.url))
    command = [sys.executable, "-X", "importtime", "-c", "from wakewatch.cli import main; main()", "models"]

    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()

    assert "alembic" in loaded
    assert "tensorflow" not in loaded


@each_release
def test_the_stored_models_score_later_traffic_as_the_release_did(prefect, settings, release):
    restore(settings, release / "backup.dump")
    with database(settings) as engine:
        decisions = read(engine, DECISIONS)
        ingest_file(engine, release / "later.csv.gz")

        score()
        assert_same_verdicts(engine, release)
        assert sum(rescore(*SIMULATED_DAY).windows.values())
        assert_same_verdicts(engine, release)

        after = read(engine, DECISIONS)
        assert_frame_equal(after[after.alert_id.isin(decisions.alert_id)], decisions)
