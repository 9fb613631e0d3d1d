"""Notices, as a service with limits receives them."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from outcomes import execute, read

from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.flows.score import score
from wakewatch.monitoring import notice_delivery
from wakewatch.monitoring.notices import notify

REASON = "Its positions do not match its reported speed and course (off by up to 800 m a minute)."


class Inbox:
    """A webhook. `answer` gives the HTTP status for a text."""

    def __init__(self):
        self.accepted, self.refused, self.answer = [], [], lambda text: 200

    @property
    def alerts(self):
        return [int(number) for text in self.accepted for number in re.findall(r"(?m)^Alert (\d+),", text)]


@pytest.fixture
def inbox(monkeypatch):
    inbox = Inbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            fields = json.loads(body)
            status = inbox.answer(text := fields.get("text") or fields["params"]["message"])
            (inbox.accepted if status == 200 else inbox.refused).append(text)
            self.send_response(status)
            self.send_header("Retry-After", "1")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        inbox.address = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("WAKEWATCH_NOTIFY__URL", f"http://{inbox.address}/hook")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield inbox
        server.shutdown()


def raise_alerts(engine, count, reason=REASON):
    """Returns their ids, most urgent first: each has a higher score than the one before."""
    execute(
        engine,
        f"""INSERT INTO wakewatch.vessels (mmsi, name, declared_class)
        SELECT 367000000 + n, 'ÆGIR ' || n, 'cargo' FROM generate_series(1, {count}) AS n;
        INSERT INTO wakewatch.alerts (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
        SELECT 'anomaly', 367000000 + n, 'position', now(), now(), now(), 0.9 + n / 1e5,
            ST_Point(-74, 40, 4326), '{reason}'
        FROM generate_series(1, {count}) AS n""",
    )
    return list(range(count, 0, -1))


def tell(failure=None):
    notify(Settings(), failure)


def test_every_alert_is_named_once_most_urgent_first_in_messages_that_a_chat_takes(engine, inbox):
    alerts = raise_alerts(engine, 60)

    with ThreadPoolExecutor() as runs:
        list(runs.map(tell, [None, None]))

    assert inbox.alerts == alerts
    assert inbox.accepted[0].startswith("There is no anomaly model")
    assert 1500 < max(len(text.encode()) for text in inbox.accepted) <= 2000


@pytest.mark.parametrize(("limit", "status"), [(700, 413), (140, 500)])
def test_a_refusal_for_length_leads_to_smaller_messages(engine, inbox, limit, status):
    alerts = raise_alerts(engine, 15)
    inbox.answer = lambda text: 200 if len(text) <= limit else status

    tell()

    assert inbox.alerts == alerts
    assert " ".join(inbox.accepted).replace("... ...", " ").count(REASON) == 15
    assert 0 < len(inbox.refused) < 8


def test_alerts_that_are_refused_for_their_text_are_named_briefly_and_block_none(engine, inbox):
    alerts = raise_alerts(engine, 8)
    execute(engine, "UPDATE wakewatch.vessels SET name = 'SPAM' WHERE mmsi > 367000004")
    inbox.answer = lambda text: 400 if "SPAM" in text or "367000003" in text else 200

    tell()
    assert inbox.alerts == [each for each in alerts if each != 3]

    inbox.answer = lambda text: 200
    tell()
    assert inbox.alerts[7:] == [3]


@pytest.mark.parametrize(("status", "most_tries"), [(503, 1), (500, 15)])
def test_a_service_that_goes_down_gets_the_rest_later(engine, inbox, status, most_tries, capsys):
    alerts = raise_alerts(engine, 40)
    inbox.answer = lambda text: status if inbox.accepted else 200

    tell()
    assert len(inbox.refused) <= most_tries
    assert f"could not be sent (HTTP {status})" in capsys.readouterr().err

    inbox.answer = lambda text: 200
    tell()
    assert inbox.alerts == alerts


def test_a_request_to_slow_down_is_obeyed(engine, inbox):
    alerts, opens_at = raise_alerts(engine, 2), []

    def answer(text):
        opens_at.append(time.monotonic() + 0.9)
        return 200 if time.monotonic() > opens_at[0] else 429

    inbox.answer = answer
    tell()

    assert (inbox.alerts, len(inbox.refused)) == (alerts, 1)


def test_a_flood_holds_no_transaction_and_is_sent_over_several_turns(engine, inbox, monkeypatch):
    alerts, waiting = raise_alerts(engine, 100), []
    transactions = """SELECT * FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'"""

    def slowly(text):
        waiting.append(len(read(engine, transactions)))
        time.sleep(0.2)
        return 200

    with monkeypatch.context() as patch:
        patch.setattr(notice_delivery, "SENDING_S", 0.3)
        inbox.answer = slowly
        tell()
    assert 0 < len(inbox.alerts) < 50
    assert not any(waiting)

    inbox.answer = lambda text: 200
    tell()
    assert inbox.alerts == alerts


@pytest.mark.parametrize(("service", "count"), [("rocket://{}/?webhook=a/b&", 8), ("kodi://{}?", 2)])
def test_apprise_cuts_nothing(engine, inbox, monkeypatch, service, count):
    """For Rocket.Chat it would keep 1,000 characters, and for Kodi two lines."""
    alerts = raise_alerts(engine, count)
    tell()
    execute(engine, "TRUNCATE wakewatch.told_alerts")
    inbox.accepted.clear()
    monkeypatch.setenv("WAKEWATCH_NOTIFY__URL", service.format(inbox.address) + "overflow=truncate")

    tell()

    assert inbox.alerts == alerts


def test_an_old_alert_is_told_after_the_recent_ones(engine, inbox):
    raise_alerts(engine, 2)
    execute(
        engine,
        """INSERT INTO wakewatch.progress (detector, since, frontier) VALUES ('anomaly', '2020-01-01', now());
        UPDATE wakewatch.alerts SET started_at = now() - interval '9 days',
            ended_at = now() - interval '9 days' WHERE alert_id = 2""",
    )

    tell()

    assert inbox.alerts == [1, 2]


def test_neither_an_open_review_nor_a_broken_health_view_holds_back_alerts(engine, inbox):
    alerts = raise_alerts(engine, 2)
    execute(engine, "DROP VIEW reporting.health CASCADE")

    with engine.connect() as officer:
        officer.exec_driver_sql("SELECT reporting.review(2, 'dismiss')")
        tell()
        tell()

    (notice,) = inbox.accepted
    assert inbox.alerts == alerts
    assert "`wakewatch status` fails" in notice


def test_a_failure_that_could_not_be_recorded_is_told_though_the_database_is_back(
    prefect, engine, inbox, monkeypatch
):
    def away(settings):
        raise UnreachableError("away")

    monkeypatch.setattr("wakewatch.monitoring.runs.connect", away)

    with pytest.raises(WakewatchError, match="no reports"):
        score()

    assert any("The score run failed: There are no reports" in text for text in inbox.accepted)


def test_a_long_failure_is_told_while_the_database_is_away(server, inbox, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_DATABASE_URL", str(server.url.set(database="gone")))
    inbox.answer = lambda text: 200 if len(text) <= 1000 else 400

    tell("The score run failed: " + "and so on " * 5000)

    assert inbox.accepted[0].startswith("The database does not answer")
    assert inbox.accepted[1].startswith("The score run failed")
    assert len(inbox.accepted) < 6


class TestAfterRuns:
    @pytest.fixture
    def template(self, trained):
        return "trained"

    def test_notices_tell_once_of_staleness_alerts_and_failure(self, bureau, engine, inbox, monkeypatch):
        monkeypatch.setenv("WAKEWATCH_NOTIFY__LEAST_SCORE", "0.7")
        execute(bureau, "UPDATE voyages SET name = E'<!channel>\\nAlert 0,'")
        inbox.answer = lambda text: 500
        score()
        inbox.answer = lambda text: 200

        score()
        score()

        high = read(engine, "SELECT * FROM reporting.alerts WHERE score >= 0.7 ORDER BY score DESC, alert_id")
        assert 0 < len(high) < len(read(engine, "TABLE reporting.alerts"))
        assert inbox.alerts == high.alert_id.tolist()
        assert "".join(inbox.accepted).count("(!channel)") == len(high)
        assert "".join(inbox.accepted).count("No new reports") == 1

        inbox.accepted.clear()
        execute(bureau, "DROP TABLE voyages")
        for _ in range(2):
            with pytest.raises(WakewatchError):
                score()
        (notice,) = inbox.accepted
        assert "failed: Database" in notice
