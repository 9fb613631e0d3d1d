"""`status`, `reporting.health`, the record of runs, and retries."""

import re
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from outcomes import execute, problems, read, status, waiting_backend
from prefect import task
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.flows.score import score
from wakewatch.flows.upkeep import upkeep
from wakewatch.monitoring.runs import recorded
from wakewatch.store.engine import database
from wakewatch.tasks import TASK_OPTIONS


@pytest.fixture
def template(trained):
    return "trained"


def bring_up_to_date(bureau):
    hours = (datetime.now(UTC) - datetime(2024, 6, 1, 12, tzinfo=UTC)) // timedelta(hours=1)
    execute(bureau, f"UPDATE voyages SET ts = ts + interval '{hours} hours'")


def test_a_live_feed_is_healthy_and_a_crashed_run_is_not(bureau, engine, settings, evening):
    assert status()[0] == 1
    bring_up_to_date(bureau)
    score()

    code, text = status()

    assert (code, text.splitlines()[-1]) == (0, "Healthy.")
    health = read(engine, "SELECT * FROM reporting.health").iloc[0]
    assert health.verdict_age_hours == pytest.approx(health.report_age_hours, abs=0.1)
    assert 0.5 < health.judged_share <= 1
    minutes_under_way = evening[evening.sog > 2].groupby(["mmsi", evening.ts.dt.floor("3min")]).ngroups * 3
    alerts = len(read(engine, "SELECT * FROM wakewatch.alerts WHERE detector = 'anomaly'"))
    assert health.alert_rate == pytest.approx(alerts / minutes_under_way * 60_000, rel=0.1)

    with recorded(settings, "train"):
        assert problems(engine) is None
    execute(engine, "INSERT INTO wakewatch.runs (flow) VALUES ('train')")
    assert problems(engine) == "failed run"
    assert "UTC crashed" in status()[1]


def test_a_dead_or_thin_feed_is_no_calm_sea(bureau, engine):
    execute(bureau, "DELETE FROM voyages WHERE ts > '2024-06-01 10:00Z' AND mod(mmsi, 24) > 0")

    score()

    assert problems(engine) == "stale feed, thin feed"
    assert status()[0] == 1


def test_the_area_of_a_dead_receiver_is_named_until_it_is_heard_again(bureau, engine):
    execute(
        bureau,
        """CREATE TABLE north AS SELECT mmsi + 1000000 * n AS mmsi, ts, lon + 20 AS lon, lat + 20 AS lat
        FROM voyages, generate_series(1, 3) AS n WHERE mod(date_part('minute', ts)::integer, 20) < 3;
        INSERT INTO voyages SELECT * FROM north WHERE ts < '2024-06-01 10:00Z'""",
    )
    execute(engine, "UPDATE wakewatch.models SET is_current = false")
    score()

    assert "thin feed" in problems(engine)
    assert re.search(
        r"Problem: The area 5[34][\d.]*°N to .*2[12][\d.]*°W.* has gone quiet: 0 vessels", status()[1]
    )
    assert "gone quiet" in read(engine, "SELECT details FROM reporting.health").details.item()
    execute(bureau, "INSERT INTO voyages SELECT * FROM north WHERE ts >= '2024-06-01 10:00Z'")
    score()
    assert "thin feed" not in problems(engine)


def test_an_outage_stays_a_problem_until_the_operator_accepts_it(bureau, engine):
    execute(engine, "UPDATE wakewatch.models SET is_current = false")
    execute(
        bureau,
        """TRUNCATE voyages; INSERT INTO voyages (mmsi, ts, lon, lat)
        SELECT 201000000 + n, '2024-06-03Z'::timestamptz + hour * interval '1h', 10, 55 + n / 20
        FROM generate_series(0, 39) AS n, generate_series(0, 120) AS hour WHERE n < 20 OR hour < 24""",
    )
    for day in 4, 5, 7:
        score(until=datetime(2024, 6, day, 1, tzinfo=UTC))
        assert "thin feed" in problems(engine)

    CliRunner().invoke(app, ["status", "--accept-traffic"], catch_exceptions=False)

    score()
    assert "thin feed" not in problems(engine)


@pytest.mark.parametrize(
    ("flow_name", "hours_at_first", "since", "progressed", "is_problem"),
    [
        pytest.param("score", 5, "10 min", "10 min", False, id="at work"),
        pytest.param("score", 90, "3 h", "1 min", False, id="catching up"),
        pytest.param("score", 6, "3 h", "1 min", True, id="slower than the clock"),
        pytest.param("score", 90, "3 h", "40 min", True, id="stuck"),
        pytest.param("train", 5, "10 min", "10 min", True, id="another flow at work"),
    ],
)
def test_a_backlog_is_a_problem_unless_a_scorer_is_clearing_it(
    engine, settings, flow_name, hours_at_first, since, progressed, is_problem
):
    execute(
        engine,
        f"""INSERT INTO wakewatch.scored_hours
        SELECT 'rules', now() - n * interval '1h', NULL, '{{1}}' FROM generate_series(1, 5) AS n;
        INSERT INTO wakewatch.backlog
        VALUES ({hours_at_first}, now() - interval '{since}', now() - interval '{progressed}')""",
    )

    with recorded(settings, flow_name):
        assert ("backlog" in problems(engine)) == is_problem


@pytest.mark.parametrize(
    ("free_gb_by_day", "days_left"),
    [([90, 85, 80, 75], 10), ([54, 53, 52, 51], 50), ([400, 53, 52, 51], 50), ([53, 52, 51, 53], None)],
    ids=["filling fast", "filling slowly", "one large load", "kept level by retention"],
)
def test_the_days_left_on_a_disk_are_given_and_turn_red_in_time(
    engine, monkeypatch, free_gb_by_day, days_left
):
    room_gb = 50 + read(engine, "SELECT pg_database_size(current_database()) AS size")["size"].item() / 1e9
    monkeypatch.setenv("WAKEWATCH_HEALTH__DATABASE_GB", str(room_gb))
    execute(
        engine,
        f"""INSERT INTO wakewatch.disks
        SELECT 'The database''s room', {int(room_gb * 10**9)}, current_date - 5 + n::integer,
            now() - (5 - n) * interval '24h', free * 1e9
        FROM unnest(ARRAY{free_gb_by_day}) WITH ORDINALITY AS days (free, n)""",
    )

    upkeep()

    health = read(engine, "SELECT disk_days_left, details FROM reporting.health").iloc[0]
    assert health.disk_days_left == (days_left and pytest.approx(days_left, rel=0.01))
    assert ("database's room" in (health.details or "")) == (days_left == 10)
    assert (
        "room has 50.0 GB free" + (f", enough for about {days_left} days" if days_left else ".")
        in status()[1]
    )


def test_only_old_daily_reports_are_removed_and_only_when_asked(settings, monkeypatch):
    (folder := settings.home / "reports").mkdir(parents=True)
    names = ["2020-01-01.html", f"{datetime.now(UTC):%Y-%m-%d}.html", "june.html"]
    for name in names:
        (folder / name).touch()
    upkeep()
    assert len(list(folder.iterdir())) == 3

    monkeypatch.setenv("WAKEWATCH_RETENTION__DAILY_REPORTS_DAYS", "30")
    upkeep()

    assert sorted(path.name for path in folder.iterdir()) == names[1:]


def test_ctrl_c_cancels_a_run_and_is_no_failure(bureau, engine):
    with engine.begin() as obstacle:
        obstacle.exec_driver_sql("LOCK wakewatch.progress IN SHARE MODE")
        command = [Path(sys.executable).with_name("wakewatch"), "score"]
        # A shell starts background jobs with Ctrl-C ignored.
        with subprocess.Popen(
            command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as scorer:
            waiting_backend(engine)
            scorer.send_signal(signal.SIGINT)

    assert read(engine, "SELECT status FROM reporting.runs WHERE flow = 'score'").status.item() == "cancelled"
    assert "failed run" not in problems(engine)


def test_a_read_replica_tells_a_live_run_from_a_crashed_one(tmp_path, settings, monkeypatch):
    monkeypatch.setattr("wakewatch.monitoring.runs.HEARTBEAT_S", 0.05)
    primary = Settings(database_url=None, home=tmp_path / "primary")
    with database(primary) as engine, recorded(primary, "score"):
        execute(engine, "INSERT INTO wakewatch.runs (flow) VALUES ('train')")
        execute(engine, "UPDATE wakewatch.runs SET alive_at = now() - interval '6 min'")
        time.sleep(0.3)
        data = tmp_path / "replica" / "postgres" / "data"
        source = "-U", "postgres", "-h", engine.url.query["host"]
        subprocess.run([programs() / "pg_basebackup", *source, "-c", "fast", "-N", "-D", data], check=True)
    (data / "standby.signal").touch()

    with database(Settings(database_url=None, home=tmp_path / "replica")) as replica:
        runs = read(replica, "SELECT status, pg_is_in_recovery() FROM reporting.runs ORDER BY run_id")

    assert runs.to_numpy().tolist() == [["running", True], ["crashed", True]]


@pytest.mark.parametrize(("fault", "calls"), [(UnreachableError, 3), (WakewatchError, 1)])
def test_only_passing_faults_are_tried_again(engine, settings, fault, calls):
    made = []

    @task(**TASK_OPTIONS | {"retries": 2})
    def flaky():
        made.append(1)
        raise fault("away")

    with pytest.raises(fault), recorded(settings, "flaky"):
        flaky()

    assert len(made) == calls
    assert read(engine, "SELECT status FROM reporting.runs WHERE flow = 'flaky'").status.item() == "failed"
