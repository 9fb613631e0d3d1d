"""The scoring flow, with models trained on the simulated port."""

import re
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest
from outcomes import OUTCOME, assert_as_if_scored_at_once, read
from pandas.testing import assert_frame_equal
from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter, LogFilter
from prefect.logging.handlers import APILogWorker

from wakewatch.cli.demo_run import tally
from wakewatch.flows.score import score
from wakewatch.scoring import batch

HOUR = timedelta(hours=1)


@pytest.fixture
def template(trained):
    return "trained"


def test_the_command_scores_without_the_libraries_that_only_train(load, evening):
    load(evening)
    command = [sys.executable, "-X", "importtime", "-c", "from wakewatch.cli import main; main()", "score"]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "imitation windows" in done.stdout
    assert "xgboost" in (loaded := set(done.stderr.split()))
    assert not {"tensorflow", "sklearn.base", "scipy.stats"} & loaded


def test_every_planted_case_has_one_alert(engine, load, port):
    load(port.reports)

    score()

    alerts = read(engine, OUTCOME["alerts"])
    assert "found 6 of 6 planted anomalies and 2 of 2 planted impostors" in tally(
        port.cases, list(alerts.itertuples())
    )
    for case in port.cases:
        own = alerts[
            (alerts.mmsi == case.mmsi) & ((alerts.kind == "imitation") == (case.kind == "imitation"))
        ]
        assert ((own.ended_at >= case.started_at) & (own.started_at <= case.ended_at)).sum() == 1
    assert len(alerts) <= len(port.cases) + 12

    windows = read(engine, OUTCOME["anomaly_verdicts"])
    assert windows.filter(like="p_").sum(axis=1).sub(1).abs().max() < 1e-5
    assert ((windows.label == 0) == (windows.p_normal >= 0.5)).all()
    assert windows.name.notna().all()

    vessels = read(engine, OUTCOME["imitation_verdicts"])
    assert set(vessels.mmsi) == set(port.reports.mmsi)
    assert set(vessels.verdict[vessels.name.str.contains("NET BUOY")]) == {"likely_gear"}
    assert set(vessels.verdict[vessels.declared_class == "unknown"]) <= {"type_unknown", "likely_gear"}


def test_a_run_leaves_its_log_and_its_summary_with_prefect(load, evening):
    load(evening)

    state = score(return_state=True)

    APILogWorker.drain_all()
    this_run = {"flow_run_id": {"any_": [state.state_details.flow_run_id]}}
    with get_client(sync_client=True) as client:
        log = " ".join(entry.message for entry in client.read_logs(LogFilter(**this_run)))
        (summary,) = client.read_artifacts(artifact_filter=ArtifactFilter(**this_run))
    windows = sum(state.result().windows.values())
    reports = re.search(f"read ([0-9,]+) reports, scored {windows:,} windows and raised [1-9]", log)[1]
    assert 0.99 * len(evening) < int(reports.replace(",", "")) <= len(evening)  # repeats count once
    assert str(state.result()) in summary.data


def test_a_second_run_writes_nothing(engine, load, port):
    load(port.reports)
    score()
    tables = read(
        engine,
        "SELECT schemaname || '.' || tablename AS name FROM pg_tables WHERE schemaname = 'wakewatch'"
        " AND tablename NOT IN ('runs', 'disks', 'problems')",
    )
    versions = " UNION ALL ".join(f"SELECT xmin::text, ctid::text FROM {name}" for name in tables.name)
    before = read(engine, versions)

    assert score().windows == {}
    assert_frame_equal(read(engine, versions), before)


def test_scoring_in_pieces_gives_what_scoring_at_once_does(engine, load, port):
    load(port.reports)
    for minutes in (200, 485, 540, 547, 610, 660):
        score(until=port.reports.ts.min() + timedelta(minutes=minutes))
    score()

    assert_as_if_scored_at_once(engine)


def test_small_batches_give_what_one_does(engine, load, port, monkeypatch):
    load(port.reports)
    with monkeypatch.context() as patch:
        patch.setattr(batch, "BATCH_REPORTS", 1)
        score()

    assert_as_if_scored_at_once(engine)


def test_late_reports_give_what_punctual_ones_do(engine, load, port):
    late = port.reports.ts.dt.minute.between(20, 45) & (port.reports.mmsi % 2 == 0)
    load(port.reports[~late])
    score()
    load(port.reports[late])
    score()

    assert_as_if_scored_at_once(engine)


def test_an_episode_keeps_its_alert_as_it_grows(engine, load, port):
    case = next(case for case in port.cases if case.kind == "course")
    own = f"SELECT alert_id, ended_at FROM reporting.alerts WHERE mmsi = {case.mmsi} AND kind <> 'imitation'"
    load(port.reports)
    score(until=case.ended_at - timedelta(minutes=5))
    early = read(engine, own)

    score()

    assert read(engine, own).alert_id.tolist() == early.alert_id.tolist()
    assert read(engine, own).ended_at.item() > early.ended_at.item()


def test_one_vessels_stray_date_does_not_move_the_frontier(load, port):
    stray = port.reports.tail(1)
    load(
        pd.concat(
            [port.reports, stray.assign(ts=stray.ts + 500 * HOUR), stray.assign(ts=stray.ts + 900 * HOUR)]
        )
    )

    assert score().plan.frontier == port.reports.ts.max()


def test_a_feed_that_resumes_after_a_pause_moves_the_frontier(load, port):
    start = port.reports[port.reports.ts < port.reports.ts.min() + HOUR]
    load(start)
    score()
    load(start.assign(ts=start.ts + 2000 * HOUR))

    scored = score()

    assert scored.plan.frontier == start.ts.max() + 2000 * HOUR
    assert scored.windows["anomaly"] > 0


def test_models_without_reports_score_nothing(settings):
    assert str(score()) == "There are no reports to score."


def test_vessels_that_never_move_are_too_thin_to_judge(engine, load, port):
    load(port.reports[port.reports.ship_type == 70].assign(lon=-42.0, lat=34.0, sog=0.0))

    assert score().windows == {"anomaly": 0, "imitation": 0}
    assert set(read(engine, OUTCOME["imitation_verdicts"]).verdict) == {"insufficient_data"}


def test_every_reporting_column_has_a_comment(engine):
    bare = """SELECT attname FROM pg_attribute JOIN pg_class ON attrelid = oid
        WHERE relnamespace = 'reporting'::regnamespace AND col_description(oid, attnum) IS NULL"""

    assert read(engine, bare).empty
