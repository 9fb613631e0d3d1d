"""`wakewatch up`, from an empty home to a clean stop."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
import yaml

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import EmbeddedServer
from wakewatch.deploy.prefect_file import PACKAGED
from wakewatch.deploy.prefect_server import running_prefect_server
from wakewatch.errors import WakewatchError
from wakewatch.ingest.load import ingest_file
from wakewatch.sql import query
from wakewatch.store.engine import database

WAKEWATCH = Path(sys.executable).with_name("wakewatch")
STARTER = """
import os, pathlib, sys, time
from wakewatch.deploy.prefect_server import publish_address
from wakewatch.deploy.supervised import Supervised
os.environ.update(PREFECT_API_URL="address", PREFECT_API_AUTH_STRING="login")
with publish_address(pathlib.Path(sys.argv[1])):
    (program := Supervised(["sh", "-c", "(trap '' TERM; sleep 300) & sleep 300"], 2)).start()
    time.sleep(300)
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, timeout_s=240):
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError, psycopg.OperationalError):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)


def living(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found


class Up:
    """The command, in a folder of its own. Scoring is scheduled daily, so it runs only when a test asks."""

    def __init__(self, folder):
        self.folder, self.home, self.log = folder, folder / "home", folder / "up.log"
        self.port, self.database_port = free_port(), free_port()
        definition = yaml.safe_load(PACKAGED.read_text())
        hourly, weekly, *others = definition["deployments"]
        hourly["schedules"] = [{"interval": 86_400}]
        weekly["parameters"]["only"] = "imitation"
        for deployment in weekly, *others:
            deployment["schedules"] = []
        (folder / "short.yaml").write_text(yaml.safe_dump(definition))
        (folder / "wakewatch.toml").write_text("[imitation]\npopulation = 2\ngenerations = 1")
        self.environment = os.environ | {
            "WAKEWATCH_HOME": str(self.home),
            "PREFECT_SERVER_SERVICES_SCHEDULER_MIN_RUNS": "5",
            "PREFECT_WORKER_QUERY_SECONDS": "1",
        }
        self.command = [WAKEWATCH, "up", f"--port={self.port}", f"--database-port={self.database_port}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "--prefect-file=short.yaml"], cwd=folder, env=self.environment, stderr=log
            )

    def has_said(self, words):
        assert self.process.poll() is None
        return words in self.log.read_text()

    def password(self, name):
        return (self.home / "passwords" / name).read_text().strip()

    def api(self, path, method="POST", **body):
        url, login = f"http://127.0.0.1:{self.port}/api/{path}", ("wakewatch", self.password("prefect"))
        answer = httpx.request(method, url, json=body, auth=login, timeout=60, trust_env=False)
        return answer.raise_for_status().content and answer.json()

    def scorings(self, *states):
        runs = self.api("flow_runs/filter", flow_runs={"state": {"type": {"any_": [*states, "FAILED"]}}})
        assert not [run["state"]["message"] for run in runs if run["state_type"] == "FAILED"]
        return [run for run in runs if run["work_queue_name"] == "scoring"]

    def advance_schedule(self):
        """Makes one of the runs that the schedule has planned due now."""
        run, *_ = eventually(lambda: [run for run in self.scorings("SCHEDULED") if run["auto_scheduled"]])
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        self.api(f"flow_runs/{run['id']}/set_state", state=state, force=True)

    def scheduled_run_that_reached(self, frontier):
        artifacts = self.api("artifacts/filter", artifacts={"key": {"any_": ["score"]}})
        words = f"imitation windows, up to {frontier:%Y-%m-%d %H:%M:%S} UTC"
        scored = {each["flow_run_id"] for each in artifacts if words in each["data"]}
        return [run for run in self.scorings("COMPLETED") if run["auto_scheduled"] and run["id"] in scored]

    def ask(self, statement, user="reader", password=None):
        place = {"host": "127.0.0.1", "port": self.database_port, "dbname": "postgres"}
        with psycopg.connect(**place, user=user, password=password or self.password(user)) as connection:
            return connection.execute(statement).fetchone()[0]

    def postgres(self):
        return psutil.Process(int((self.home / "postgres/data/postmaster.pid").read_text().split()[0]))

    def descendants(self, words=""):
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                line = " ".join(process.cmdline())
                found += [process] * (words in line and not (words and "supervised.py" in line))
        return found


@pytest.fixture
def up(tmp_path):
    up = Up(tmp_path)
    yield up
    up.process.terminate()
    up.process.wait()
    print(up.log.read_text())


def test_it_trains_scores_on_schedule_outlives_crashes_and_stops_cleanly(up, port):
    windows = "SELECT count(*) FROM reporting.imitation_windows"

    def deliver(hours_short):
        reports = port.reports[port.reports.ts <= port.reports.ts.max() - timedelta(hours=hours_short)]
        replace(port, reports=reports).write_csv(up.folder / "reports.csv")
        with database(Settings(home=up.home)) as engine:
            ingest_file(engine, up.folder / "reports.csv")
        return reports.ts.max()

    eventually(lambda: up.has_said("There are no reports yet"))
    deliver(hours_short=2)

    assert up.has_said(f"http://127.0.0.1:{up.port}")
    assert running_prefect_server(up.home) == {
        "PREFECT_API_URL": f"http://127.0.0.1:{up.port}/api",
        "PREFECT_API_AUTH_STRING": f"wakewatch:{up.password('prefect')}",
    }
    assert (up.home / "prefect/address.json").stat().st_mode & 0o777 == 0o600
    assert httpx.get(f"http://127.0.0.1:{up.port}/api/admin/version", trust_env=False).status_code == 401
    server = up.api("admin/settings", "GET")["server"]
    assert not server["analytics_enabled"]
    assert not server["ui"]["show_promotional_content"]
    assert "flow_runs" in server["services"]["db_vacuum"]["enabled"]
    assert up.ask("SELECT pg_has_role('wakewatch_reviewer', 'USAGE')", "reviewer")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        up.ask("SELECT count(*) FROM ais.positions")
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        up.ask("SELECT 1", password="wrong")
    with pytest.raises(psycopg.OperationalError, match="rejects connection"):
        up.ask("SELECT 1", "postgres", "any")
    second = subprocess.run(up.command, env=up.environment, capture_output=True, text=True)
    assert "is already running" in second.stderr

    eventually(lambda: up.scorings("COMPLETED"))
    (training,) = up.api("artifacts/filter", artifacts={"key": {"any_": ["train"]}})
    assert "Imitation model: version 1" in training["data"]
    at_first = up.ask(windows)

    frontier = deliver(hours_short=1)
    up.advance_schedule()
    eventually(lambda: up.scheduled_run_that_reached(frontier))
    on_schedule = up.ask(windows)

    # The lock holds the next run back, so that its worker is sure to die under it.
    with database(Settings(home=up.home)) as engine, engine.connect() as connection:
        connection.exec_driver_sql(query("progress.lock"))
        frontier = deliver(hours_short=0)
        up.advance_schedule()
        victim, *_ = eventually(lambda: up.scorings("PENDING", "RUNNING"))
        run_processes = eventually(lambda: up.descendants("prefect.engine"))
        for process in up.descendants("worker start")[0], up.descendants("prefect_server")[0], up.postgres():
            process.kill()
        eventually(lambda: not living(run_processes), 10)
        connection.invalidate()
    up.advance_schedule()
    eventually(lambda: up.scheduled_run_that_reached(frontier))

    assert 0 < at_first < on_schedule < up.ask(windows)
    assert up.api(f"flow_runs/{victim['id']}", "GET")["state_type"] == "CRASHED"

    with database(Settings(home=up.home)) as engine, engine.connect() as connection:
        connection.exec_driver_sql(query("progress.lock"))
        up.advance_schedule()
        stopped = eventually(
            lambda: up.ask("SELECT max(run_id) FROM reporting.runs WHERE status = 'running'")
        )
        everything = [*up.descendants(), up.postgres(), *up.postgres().children()]
        up.process.terminate()

        assert up.process.wait(60) == 0
        last = connection.exec_driver_sql(f"SELECT status FROM reporting.runs WHERE run_id = {stopped}")
        assert last.scalar() == "cancelled"
        connection.invalidate()
    eventually(lambda: not living(everything), 10)
    assert running_prefect_server(up.home) is None
    for name in "prefect", "reader", "reviewer":
        assert (up.home / "passwords" / name).stat().st_mode & 0o777 == 0o600
        assert up.password(name) not in up.log.read_text()


def test_programs_and_their_address_end_with_a_starter_that_is_killed(tmp_path):
    assert running_prefect_server(tmp_path) is None
    (tmp_path / "prefect").mkdir()
    starter = psutil.Popen([sys.executable, "-c", STARTER, tmp_path])
    eventually(lambda: [each.name() for each in starter.children(recursive=True)].count("sleep") == 2, 30)
    programs = starter.children(recursive=True)
    assert running_prefect_server(tmp_path)["PREFECT_API_URL"] == "address"

    starter.send_signal(signal.SIGKILL)
    starter.wait()

    assert running_prefect_server(tmp_path) is None
    assert eventually(lambda: not living(programs), 15)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        taken = listener.getsockname()[1]
        done = subprocess.run([WAKEWATCH, "up", f"--port={taken}"], capture_output=True, text=True)
        with pytest.raises(WakewatchError, match="--database-port"), EmbeddedServer(tmp_path, taken):
            pass

    assert done.stderr == f"Error: Port {taken} is taken or not allowed. Choose another with --port.\n"
