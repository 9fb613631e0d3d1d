"""`wakewatch up`: starts the database, Prefect's server and a worker, and keeps them running."""

import os
import shlex
import signal
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import httpx

from wakewatch.config.settings import Settings
from wakewatch.console import console
from wakewatch.deploy import prefect_server
from wakewatch.deploy.embedded.server import LOOPBACK, EmbeddedServer, is_vacant
from wakewatch.deploy.locks import file_lock
from wakewatch.deploy.logins import LOGINS, ensure_logins, password, password_file
from wakewatch.deploy.prefect_api import QUIET
from wakewatch.deploy.supervised import Supervised
from wakewatch.errors import WakewatchError
from wakewatch.store.session import connect, run

PREFECT_USER = "wakewatch"
NOTIFY_EVERY_S, POLL_S = 900, 0.5
# Prefect's own command gives each run a session of its own, in which it would outlive a killed worker.
RUN_COMMAND = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])


def supervise(settings: Settings, port: int, database_port: int, prefect_file: Path) -> None:
    """Returns on a signal to stop, when all has stopped. Call it before anything imports Prefect."""
    home = settings.home.expanduser().resolve()
    _stop_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            home.mkdir(parents=True, exist_ok=True)
            running.enter_context(file_lock(home / "up.lock", wait=False))
            # The programs of an `up` that was killed hold this one until they have ended.
            lock = running.enter_context(file_lock(home / "programs.lock")).fileno()
            _point_prefect_at(home, port)
        except BlockingIOError:
            raise WakewatchError(
                f"`wakewatch up` is already running on {home}. Stop it first, or set another WAKEWATCH_HOME."
            ) from None
        except OSError as error:
            raise WakewatchError(f"Cannot use {home} as the home: {error}. Check WAKEWATCH_HOME.") from None
        if not is_vacant(port):
            raise WakewatchError(f"Port {port} is taken or not allowed. Choose another with --port.")
        embedded = None
        if not settings.database_url:
            if port == database_port:
                raise WakewatchError("--port and --database-port must differ.")
            embedded = running.enter_context(EmbeddedServer(home, database_port))
        with connect(settings) as connection:
            if embedded:
                ensure_logins(connection, home)
                _tell_of_database(home, database_port)

        console.out("Starting Prefect.")
        address = ("--host", LOOPBACK, "--port", str(port))
        server = Supervised([sys.executable, *prefect_server.COMMAND[1:], *address], lock)
        running.callback(server.stop)
        server.start()
        from wakewatch.deploy.first_runs import start_first_runs
        from wakewatch.deploy.registration import WORKER, register

        if not _wait_until_ready(server):
            raise WakewatchError(
                f"Prefect's server stopped as it started. If its record of runs is damaged, delete "
                f"{home / 'prefect'}: it holds no reports, verdicts or models."
            )
        register(prefect_file, RUN_COMMAND)
        worker = Supervised([sys.executable, "-P", "-m", *WORKER], lock)
        supervisor = Supervisor(settings, embedded, server, worker)
        running.callback(supervisor.cancel_runs)
        supervisor.stop_worker()
        worker.start()
        running.enter_context(prefect_server.publish_address(home))
        console.out(
            f"Prefect's UI is at http://{LOOPBACK}:{port}. Sign in with {PREFECT_USER}:PASSWORD, where the "
            f"password is in {password_file(home, 'prefect')}.\nwakewatch is up. Ctrl-C stops it."
        )
        start_first_runs(settings, sleep=supervisor.keep_running)
        supervisor.keep_running(float("inf"))
    console.out("Stopped.")


@dataclass
class Supervisor:
    settings: Settings
    embedded: EmbeddedServer | None
    server: Supervised
    worker: Supervised
    notified_at: float = field(default_factory=time.monotonic)

    def keep_running(self, duration_s: float) -> None:
        """Restarts whatever stops. It also sends notices, since a run that hangs or never starts cannot."""
        from wakewatch.monitoring.notices import notify

        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline:
            if self.embedded:
                self.embedded.keep_running()
            if time.monotonic() > self.notified_at + NOTIFY_EVERY_S:
                notify(self.settings)
                self.notified_at = time.monotonic()
            if not self.server.alive:
                console.out("Prefect's server has stopped. Starting it again.")
                self.server.start()
                _wait_until_ready(self.server)
            elif not self.worker.alive:
                console.out("The worker has stopped. Starting it again.")
                self.stop_worker()
                self.worker.start()
            time.sleep(POLL_S)

    def stop_worker(self) -> None:
        """Ends it and its runs, and frees the slots that they held."""
        from wakewatch.deploy.registration import crash_unfinished_runs

        self.worker.stop()
        if self.server.alive:
            with suppress(httpx.HTTPError):  # the automation then does it, later
                crash_unfinished_runs()

    def cancel_runs(self) -> None:
        """Stops the worker. The runs that this ends were stopped on request, so they are no failure."""
        run_ids = []
        with suppress(WakewatchError), connect(self.settings) as connection:
            run_ids = run(connection, "runs.at_work").scalar_one()
        self.stop_worker()
        if run_ids:
            time.sleep(POLL_S)  # for the database to notice that their processes are gone
            with suppress(WakewatchError), connect(self.settings) as connection:
                run(connection, "runs.cancel", run_ids=run_ids)


def _wait_until_ready(server: Supervised) -> bool:
    """False if it has stopped."""
    with httpx.Client(base_url=os.environ["PREFECT_API_URL"], trust_env=False) as client:
        while server.alive:
            with suppress(httpx.HTTPError):
                return client.get("health").raise_for_status().is_success
            time.sleep(POLL_S)
    return False


def _stop_on_signals() -> None:
    stops = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        stops.append(signal.SIGHUP)

    def stop(*_: object) -> NoReturn:
        for number in stops:  # a second one must not cut the stopping short
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in stops:
        signal.signal(number, stop)


def _point_prefect_at(home: Path, port: int) -> None:
    """Whatever server, database and profile the caller's own Prefect settings name."""
    (folder := home / "prefect").mkdir(mode=0o700, exist_ok=True)
    login = f"{PREFECT_USER}:{password(home, 'prefect')}"
    record = f"sqlite+aiosqlite:///{folder / 'prefect.db'}"
    for name in ("PREFECT_API_KEY", "PREFECT_PROFILE", "PREFECT_PROFILES_PATH"):
        os.environ.pop(name, None)
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    os.environ.update(
        QUIET | os.environ,
        PREFECT_HOME=str(folder),
        PREFECT_API_URL=f"http://{LOOPBACK}:{port}/api",
        PREFECT_API_AUTH_STRING=login,
        PREFECT_SERVER_API_AUTH_STRING=login,
        PREFECT_API_DATABASE_CONNECTION_URL=record,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=record,
        # Otherwise it writes into its package, which may be read-only.
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
        NO_PROXY=direct,
        no_proxy=direct,
    )


def _tell_of_database(home: Path, port: int) -> None:
    console.out(f"Reporting tools connect to PostgreSQL at {LOOPBACK}:{port}, database postgres, as")
    for login in LOGINS:
        console.out(f"  {login}, whose password is in {password_file(home, login)}")
    if is_vacant(port):
        console.out("That port opens once no other command is using the database.")
