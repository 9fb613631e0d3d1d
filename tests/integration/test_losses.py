"""Reports that vanish in bulk take no verdict with them, until the operator asks."""

import re
import shlex
from datetime import UTC, datetime

import pytest
from outcomes import assert_as_if_scored_at_once, execute, outcome, problems, read, status
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score
from wakewatch.scoring import batch, losses, planning
from wakewatch.source import frontier


@pytest.fixture
def template(trained):
    return "trained"


def remove(bureau, condition):
    execute(bureau, f"CREATE TABLE gone AS SELECT * FROM voyages WHERE {condition}")
    execute(bureau, f"DELETE FROM voyages WHERE {condition}")


def assert_unchanged(engine, before):
    for name, rows in outcome(engine).items():
        assert_frame_equal(rows, before[name], obj=name)


def run_the_command_in(message):
    arguments = shlex.split(re.search("`wakewatch (rescore.*?)`", str(message))[1])
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize(
    "missing",
    ["true", "ts > '2024-06-01 08:00Z'", "mod(mmsi, 5) = 0", "mod(mmsi, 5) > 0", "hashtext(ts::text) > 0"],
    ids=["empty", "loaded by time", "most vessels loaded", "few vessels loaded", "loaded at random"],
)
def test_a_table_that_is_being_reloaded_stops_scoring_until_it_is_whole(bureau, engine, missing):
    score()
    before = outcome(engine)
    remove(bureau, missing)

    with pytest.raises(WakewatchError, match="nothing was taken back"):
        score()

    assert_unchanged(engine, before)
    assert "may be being reloaded" in status()[1]
    execute(bureau, "INSERT INTO voyages TABLE gone")
    assert score().windows == {}
    assert problems(engine) == "stale feed"


def test_the_command_in_the_message_takes_deleted_reports_verdicts_back(bureau, engine):
    score()
    remove(bureau, "ts > '2024-06-01 09:00Z' AND mod(mmsi, 2) = 0")
    with pytest.raises(WakewatchError):
        rescore(datetime(2024, 6, 1, 9, tzinfo=UTC), datetime(2024, 6, 1, 12, tzinfo=UTC))
    with pytest.raises(WakewatchError) as refusal:
        score()

    run_the_command_in(refusal.value)

    assert "failed run" not in problems(engine)
    late = "SELECT mmsi FROM reporting.anomaly_verdicts WHERE started_at > '2024-06-01 09:00Z'"
    assert set(read(engine, late).mmsi % 2) == {1}
    assert score().windows == {}


def test_a_clock_that_is_set_back_takes_nothing_back(bureau, engine, monkeypatch):
    class SetBack(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2024, 6, 1, 8, tzinfo=UTC)

    score()
    before = outcome(engine)

    with monkeypatch.context() as patch:
        for module in frontier, losses, planning:
            patch.setattr(module, "datetime", SetBack)
        with pytest.raises(WakewatchError, match="clock says 2024-06-01 08:00"):
            score()

    assert_unchanged(engine, before)
    assert score().windows == {}


def test_ship_types_that_vanish_withdraw_no_alert(bureau, engine, configure):
    execute(bureau, "CREATE TABLE types AS SELECT mmsi, min(ts) AS ts, ship_type FROM voyages GROUP BY 1, 3")
    configure('source.identities = "types"')
    score()
    before = outcome(engine)
    execute(bureau, "TRUNCATE types")

    with pytest.raises(WakewatchError, match="lost the ship types") as refusal:
        score()

    assert_unchanged(engine, before)
    run_the_command_in(refusal.value)
    assert score().windows == {}


def test_reports_that_vanish_during_a_run_leave_their_hours_due(bureau, engine, monkeypatch):
    pull = batch._read
    with monkeypatch.context() as patch:
        patch.setattr(batch, "_read", lambda *arguments: (remove(bureau, "true"), pull(*arguments))[1])
        with pytest.raises(WakewatchError, match="Reports have vanished"):
            score()
    assert "missing reports" in problems(engine)

    execute(bureau, "INSERT INTO voyages TABLE gone")
    score()

    assert_as_if_scored_at_once(engine)


def test_new_reports_in_an_emptied_table_leave_the_earlier_verdicts(bureau, engine):
    remove(bureau, "ts >= '2024-06-01 11:00Z'")
    score()
    early = "SELECT * FROM reporting.anomaly_verdicts WHERE started_at < '2024-06-01 11:00Z' ORDER BY 1"
    before = read(engine, early)
    execute(bureau, "CREATE TABLE old AS TABLE voyages; TRUNCATE voyages; INSERT INTO voyages TABLE gone")

    assert score().windows["anomaly"] > 0

    assert_frame_equal(read(engine, early), before)
    execute(bureau, "INSERT INTO voyages TABLE old")
    score()
    assert_as_if_scored_at_once(engine)


def test_one_vessel_deleted_from_every_hour_loses_its_verdicts(bureau, engine, port):
    mmsi = next(case.mmsi for case in port.cases if case.kind == "speed")
    score()
    remove(bureau, f"mmsi = {mmsi}")

    score()

    assert read(engine, f"SELECT status FROM reporting.alerts WHERE mmsi = {mmsi}").status.tolist() == [
        "withdrawn"
    ]
