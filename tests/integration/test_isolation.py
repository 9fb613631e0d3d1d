"""A detector that is down, or an alert that is locked, holds up nothing else."""

from datetime import timedelta

import pytest
from outcomes import assert_as_if_scored_at_once, execute, problems, read, status
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.models.registry import RULES
from wakewatch.store import models as model_store
from wakewatch.store.engine import database

# One vessel jumps 111 km across a gap, and another drops its fishing type.
OFFENDERS = """INSERT INTO voyages (mmsi, ts, lon, lat, sog, cog, ship_type)
    SELECT 201000000 + k, '2024-06-01 09:00Z'::timestamptz + n * interval '1m', 20 + k,
        n / 300.0 + (k = 1 AND n > 30)::integer, 12, 0, CASE WHEN k = 2 AND n < 30 THEN 30 ELSE 70 END
    FROM generate_series(0, 70) AS n, generate_series(1, 2) AS k WHERE n NOT BETWEEN 31 AND 40"""
RULE_ALERTS = (
    "SELECT kind FROM reporting.alerts WHERE model_version IS NULL AND mmsi > 201000000 ORDER BY mmsi"
)


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture(autouse=True)
def _offenders(bureau, monkeypatch):
    monkeypatch.setattr(model_store, "_loaded", {})
    execute(bureau, OFFENDERS)


def count(engine, view):
    return read(engine, f"SELECT count(*) FROM reporting.{view}")["count"].item()


def damage(engine, version):
    execute(
        engine,
        f"""CREATE TABLE sound AS TABLE wakewatch.model_files;
        UPDATE wakewatch.model_files SET content = substr(content, 1, 99) WHERE version = {version}""",
    )
    model_store._loaded.clear()


def test_rules_run_before_any_model_and_the_models_catch_up(engine):
    execute(engine, "UPDATE wakewatch.models SET is_current = false")

    assert "with the rules alone" in str(score())

    assert read(engine, RULE_ALERTS).kind.tolist() == ["position", "type_change"]
    assert "no model" in problems(engine)
    execute(engine, "UPDATE wakewatch.models SET is_current = true")
    score()
    assert_as_if_scored_at_once(engine)


@pytest.mark.parametrize(
    ("version", "down", "own", "other"),
    [
        (1, "anomaly", "anomaly_verdicts", "imitation_windows"),
        (2, "imitation", "imitation_windows", "anomaly_verdicts"),
    ],
)
def test_a_damaged_model_stops_only_its_detector_which_then_catches_up(
    engine, port, version, down, own, other
):
    damage(engine, version)

    for until in port.history_until, None:
        with pytest.raises(WakewatchError, match=f"The {down} detector is down.* Model {version} "):
            score(until)

    assert count(engine, own) == 0 < count(engine, other)
    assert read(engine, RULE_ALERTS).kind.tolist() == ["position", "type_change"]
    assert problems(engine) == "stale feed, detector down, backlog"
    assert f"Problem: The {down} detector is down" in status()[1]
    execute(engine, "TRUNCATE wakewatch.model_files; INSERT INTO wakewatch.model_files TABLE sound")
    score()
    assert problems(engine) == "stale feed"
    assert_as_if_scored_at_once(engine)


def test_a_new_model_takes_over_the_hours_that_a_damaged_one_left(engine):
    damage(engine, 1)
    with pytest.raises(WakewatchError):
        score()
    execute(
        engine,
        """UPDATE wakewatch.models SET is_current = false WHERE version = 1;
        INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics)
        SELECT detector, format, true, data_since, data_until, metrics
        FROM wakewatch.models WHERE version = 1;
        INSERT INTO wakewatch.model_files SELECT 3, name, content FROM sound WHERE version = 1""",
    )

    score()

    assert problems(engine) == "stale feed"
    assert_as_if_scored_at_once(engine)


def test_a_rule_that_fails_catches_up_alone(engine, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RULES["type_change"], "find", lambda given: 1 / 0)
        with pytest.raises(WakewatchError, match=r"The type_change rule is down.*ZeroDivisionError"):
            score()
    assert read(engine, RULE_ALERTS).kind.tolist() == ["position"]

    assert score().windows == {}

    assert read(engine, RULE_ALERTS).kind.tolist() == ["position", "type_change"]
    assert problems(engine) == "stale feed"


def test_an_uncommitted_review_holds_up_only_its_alert_and_its_login_is_named(bureau, engine, port):
    case = next(case for case in port.cases if case.kind == "course")
    own = f"SELECT * FROM reporting.alerts WHERE mmsi = {case.mmsi} AND kind <> 'imitation' ORDER BY alert_id"
    score(until=case.ended_at - (case.ended_at - case.started_at) / 4)
    (early,) = read(engine, own).itertuples()
    later = f"mmsi = {case.mmsi} AND ts > '{case.ended_at + timedelta(minutes=15)}'"
    execute(bureau, f"UPDATE voyages SET lat = lat + 0.4 WHERE {later}")

    with engine.connect() as officer:
        officer.exec_driver_sql("SET LOCAL application_name = 'DBeaver'")
        officer.exec_driver_sql(f"SELECT reporting.review({early.alert_id}, 'dismiss')")

        assert "the login postgres (DBeaver" in str(score())

        held, jump = read(engine, own).itertuples()
        assert (held.ended_at, jump.kind, jump.status) == (early.ended_at, "position", "open")
        assert read(engine, "SELECT max(ended_at) FROM reporting.anomaly_verdicts")["max"].item().hour == 11
        assert "locked" in problems(engine)
        assert "the login postgres (DBeaver" in status()[1]
        officer.commit()

    score()
    assert problems(engine) == "stale feed"
    assert read(engine, own).status.tolist() == ["dismissed", "open"]
    assert read(engine, own).ended_at[0] > early.ended_at


def test_a_command_that_waits_for_an_uncommitted_review_gives_up_and_names_the_login(settings, monkeypatch):
    monkeypatch.setattr("wakewatch.store.engine.LOCK_TIMEOUT", "200ms")
    score()

    with database(settings) as engine, engine.connect() as officer:
        officer.exec_driver_sql("SET LOCAL application_name = 'DBeaver'")
        officer.exec_driver_sql("SELECT reporting.review(1, 'dismiss')")

        with pytest.raises(WakewatchError, match=r"waited too long.*the login postgres \(DBeaver"):
            CliRunner().invoke(app, ["review", "1", "confirm"], catch_exceptions=False)


def test_score_says_how_many_new_rows_it_could_not_use(bureau):
    execute(bureau, "UPDATE voyages SET lat = NULL WHERE mmsi = 201000002 AND ts < '2024-06-01 09:07Z'")

    assert "Rows of the source were left out: 7 with no usable position." in str(score())
    assert "left out" not in str(score())


def test_a_lock_in_our_database_is_not_looked_for_on_the_bureaus_server(settings, monkeypatch):
    monkeypatch.setattr("wakewatch.store.engine.LOCK_TIMEOUT", "200ms")

    with database(settings) as engine, engine.connect() as other:
        other.exec_driver_sql("SET LOCAL application_name = 'DBeaver'; LOCK wakewatch.progress IN SHARE MODE")

        with pytest.raises(WakewatchError, match=r"the login postgres \(DBeaver"):
            score()
