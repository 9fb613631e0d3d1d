"""What upkeep removes, and that scoring never notices."""

from dataclasses import replace
from datetime import timedelta

import pytest
from outcomes import execute, read
from pandas.testing import assert_frame_equal
from sqlalchemy import text

from wakewatch.config.settings import Settings, using
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.flows.upkeep import upkeep
from wakewatch.ingest.load import ingest_file
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.store.engine import database
from wakewatch.store.models import make_current, previous_version
from wakewatch.store.session import connect

LATER = timedelta(days=21)
ALERTS = "SELECT * FROM reporting.alerts ORDER BY alert_id"
JUDGED = "SELECT * FROM reporting.imitation_verdicts ORDER BY mmsi"
WINDOWS = "SELECT * FROM reporting.anomaly_verdicts ORDER BY window_id"


@pytest.fixture(scope="module")
def aged(trained, server, port, evening, tmp_path_factory):
    """A scored database: the evening, and three weeks later the same without its impostors."""
    execute(server, "CREATE DATABASE aged TEMPLATE trained")
    settings = Settings(
        database_url=str(server.url.set(database="aged")), imitation=ImitationSettings(evidence_hours=1)
    )
    again = evening[~evening.mmsi.isin([case.mmsi for case in port.cases if case.kind == "imitation"])]
    with using(settings), database(settings) as engine:
        for reports in evening, again.assign(ts=again.ts + LATER):
            replace(port, reports=reports).write_csv(path := tmp_path_factory.mktemp("aged") / "reports.csv")
            ingest_file(engine, path)
            score()
    return "aged"


@pytest.fixture
def template(aged, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_IMITATION__EVIDENCE_HOURS", "1")
    return aged


@pytest.fixture
def keep(monkeypatch):
    """Runs upkeep with these retention settings."""

    def run(**days):
        for name, value in days.items():
            monkeypatch.setenv(f"WAKEWATCH_RETENTION__{name.upper()}_DAYS", str(value))
        return upkeep()

    return run


@pytest.fixture
def straggler(evening):
    """One more report from the middle of the first evening."""
    return evening.iloc[[len(evening) // 2]].assign(ts=lambda row: row.ts + timedelta(seconds=1))


def count(engine, rows):
    return read(engine, f"SELECT count(*) FROM {rows}").iloc[0, 0]


def test_by_default_only_old_runs_go(engine):
    execute(engine, "UPDATE wakewatch.runs SET started_at = now() - (402 - run_id) * interval '24h' + '1h'")
    kept = ["ais.positions", "wakewatch.anomaly_windows", "wakewatch.model_files"]
    before = [count(engine, table) for table in kept]

    assert "removed 1 record older than 400 days" in upkeep()

    assert [count(engine, table) for table in kept] == before
    assert read(engine, "SELECT min(run_id) FROM wakewatch.runs").iloc[0, 0] == 2


def test_old_reports_go_and_their_verdicts_and_identities_stay(engine, keep, load, evening, straggler):
    gone = f"ts <= '{evening.ts.max()}'"
    execute(
        engine,
        "INSERT INTO ais.rejects VALUES ('a', 1, '', '', now() - interval '11d'), ('b', 1, '', '', now())",
    )
    execute(
        engine,
        """INSERT INTO ais.identities (mmsi, ts, ship_type, name) VALUES
        (1, '2001-01-01', 30, 'FIRST'), (1, '2001-01-02', 70, 'SECOND'), (1, '2001-01-03', 0, 'THIRD')""",
    )
    before = {query: read(engine, query) for query in (ALERTS, JUDGED, WINDOWS)}
    recent = count(engine, f"ais.positions WHERE NOT {gone}")

    assert "Reports: removed 1 week and 1 rejected row." in keep(reports=10)

    assert count(engine, "ais.positions") == recent > 0
    assert read(engine, "SELECT file FROM ais.rejects").file.tolist() == ["b"]
    names = read(engine, "SELECT name FROM ais.identities WHERE mmsi = 1 ORDER BY ts")
    assert names.name.tolist() == ["SECOND", "THIRD"]
    load(straggler)
    scored = score()
    assert (scored.windows, "too late" in str(scored)) == ({}, False)
    for query, rows in before.items():
        assert_frame_equal(read(engine, query), rows)


def test_old_verdicts_go_and_the_next_scoring_changes_nothing(engine, keep, load, evening, straggler):
    end = evening.ts.max()
    execute(engine, f"INSERT INTO wakewatch.too_late VALUES (date_trunc('hour', timestamptz '{end}'), 5)")
    alerts, judged, windows = (read(engine, query) for query in (ALERTS, JUDGED, WINDOWS))
    assert {"imitation", "speed"} <= set(alerts.kind[(alerts.ended_at <= end) & (alerts.status == "open")])
    hours, imitation = count(engine, "wakewatch.watched_hours"), count(engine, "wakewatch.imitation_windows")

    keep(verdicts=10)

    for table in (
        "findings WHERE slot",
        "seen_hours WHERE hour",
        "scored_hours WHERE hour",
        "too_late WHERE hour",
    ):
        assert count(engine, f"wakewatch.{table} <= '{end}'") == 0
    assert count(engine, "wakewatch.watched_hours") == hours
    assert count(engine, "wakewatch.imitation_windows") < imitation
    load(straggler)
    scored = score()
    assert (scored.windows, "too late" in str(scored)) == ({}, False)
    assert_frame_equal(read(engine, WINDOWS), windows[windows.started_at > end].reset_index(drop=True))

    # Every vessel is judged again, even an impostor that has not been heard for three weeks.
    execute(
        engine,
        """UPDATE wakewatch.scored_hours SET due = ARRAY(SELECT mmsi FROM wakewatch.vessels)
        WHERE hour = (SELECT max(hour) FROM wakewatch.scored_hours)""",
    )
    assert score().windows
    assert_frame_equal(read(engine, ALERTS), alerts)
    assert_frame_equal(read(engine, JUDGED), judged)


@pytest.mark.parametrize(("setting", "value"), [("first_score_days", 25), ("late_hours", 600)])
def test_nothing_goes_that_the_scorer_still_looks_at(engine, keep, monkeypatch, setting, value):
    monkeypatch.setenv(f"WAKEWATCH_{setting.upper()}", str(value))

    said = keep(reports=1, verdicts=1)

    assert "removed 0 weeks" in said
    assert "removed 0 windows" in said
    assert said.count(f"is 1, but {setting} needs 25 days") == 2


def test_hours_that_await_scoring_stay(engine, keep, load, straggler):
    load(straggler)

    said = keep(reports=10, verdicts=10)

    assert "removed 0 weeks" in said
    assert "removed 0 windows" in said
    assert "stay until `wakewatch score`" in said


def test_a_week_that_is_being_read_waits_for_the_next_run(engine, keep):
    with engine.connect() as reader:
        reports = reader.scalar(text("SELECT count(*) FROM ais.positions"))

        assert "waits for the next run" in keep(reports=10)

    assert count(engine, "ais.positions") == reports
    assert "removed 1 week" in keep(reports=10)


def test_only_the_files_of_models_out_of_use_go(engine, settings, keep):
    """1 and 2 scored hours. Then came 3 (replaced), 4 (to go back to), 5 (current), 6 (refused), 7 (new)."""
    execute(
        engine,
        """UPDATE wakewatch.models SET is_current = false;
        INSERT INTO wakewatch.models
            (detector, format, is_current, data_since, data_until, metrics, promoted_at)
        SELECT 'anomaly', 2, n = 5, now(), now(), '{}', CASE WHEN n < 6 THEN now() END
        FROM generate_series(3, 7) AS n;
        INSERT INTO wakewatch.model_files SELECT n, name, content
        FROM wakewatch.model_files, generate_series(3, 7) AS n WHERE version = 1;
        UPDATE wakewatch.models SET trained_at = trained_at - interval '40d',
            promoted_at = promoted_at - interval '40d' WHERE version < 7""",
    )

    assert "the files of 2 models (version 3, 6)" in keep(models=30)

    assert set(read(engine, "SELECT version FROM wakewatch.model_files").version) == {1, 2, 4, 5, 7}
    assert count(engine, "reporting.models") == 7
    with connect(settings) as connection:
        assert make_current(connection, previous_version(connection, "anomaly")) == "anomaly"
        with pytest.raises(WakewatchError, match="No usable model"):
            make_current(connection, 3)
