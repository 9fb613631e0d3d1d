"""`status`, `reporting.health`, notices and retries."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from outcomes import execute, read
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.flows.score import score
from wakewatch.tasks.runs import recorded
from wakewatch.tasks.step import flow


@pytest.fixture
def template(trained):
    return "trained"


def status():
    result = CliRunner().invoke(app, ["status"], catch_exceptions=False)
    return result.exit_code, result.stdout


def bring_up_to_date(bureau):
    hours = (datetime.now(UTC) - datetime(2024, 6, 1, 12, tzinfo=UTC)) // timedelta(hours=1)
    execute(bureau, f"UPDATE voyages SET ts = ts + interval '{hours} hours'")


def problems(engine):
    return read(engine, "SELECT problems FROM reporting.health").problems.item()


@pytest.fixture
def inbox(monkeypatch):
    """The bodies posted to a webhook. While it holds None, the webhook fails."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(500 if None in bodies else 200)
            bodies.append(body)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("WAKEWATCH_NOTIFY__URL", f"http://127.0.0.1:{server.server_port}/hook")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield bodies
        server.shutdown()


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


def test_notices_tell_once_of_staleness_alerts_and_failure(bureau, engine, inbox, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_NOTIFY__LEAST_SCORE", "0.7")
    execute(bureau, "UPDATE voyages SET name = '<!channel>'")
    inbox.append(None)
    score()
    inbox.clear()

    score()
    score()

    (notice,) = inbox
    high = read(engine, "SELECT * FROM reporting.alerts WHERE score >= 0.7")
    assert 0 < notice["text"].count("(!channel)") == len(high) < len(read(engine, "TABLE reporting.alerts"))
    assert "No new reports" in notice["text"]

    execute(bureau, "DROP TABLE voyages")
    for _ in range(2):
        with pytest.raises(WakewatchError):
            score()
    assert len(inbox) == 2
    assert "failed: Database" in inbox[1]["text"]


@pytest.mark.parametrize(("fault", "calls"), [(UnreachableError, 3), (WakewatchError, 1)])
def test_only_passing_faults_are_tried_again(engine, monkeypatch, fault, calls):
    monkeypatch.setenv("WAKEWATCH_RETRY_AFTER_S", "[0, 0.1]")
    made = []

    @flow
    def flaky():
        made.append(1)
        raise fault("away")

    with pytest.raises(fault):
        flaky()

    assert len(made) == calls
    assert read(engine, "SELECT status FROM reporting.runs WHERE flow = 'flaky'").status.item() == "failed"
