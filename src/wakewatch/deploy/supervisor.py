"""`wakewatch up`: starts the database, Prefect's server and a worker, and keeps them running."""

import fcntl
import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import httpx

from wakewatch.config.settings import Settings
from wakewatch.console import console
from wakewatch.deploy import prefect_server
from wakewatch.deploy.embedded.keeper import LOOPBACK, is_vacant
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.deploy.logins import LOGINS, ensure_logins, password, password_file
from wakewatch.deploy.prefect_api import QUIET
from wakewatch.deploy.supervised import Supervised
from wakewatch.errors import WakewatchError
from wakewatch.store.session import connect, execute, run

PREFECT_USER = "wakewatch"
WATCH_S = 900
POLL_S = 0.5
# Prefect's own command gives each run a session of its own, in which it would outlive a killed worker.
RUN_COMMAND = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])


def supervise(settings: Settings, port: int, database_port: int, prefect_file: Path) -> None:
    """Returns on a signal to stop, when all has stopped. Call it before anything imports Prefect."""
    home = settings.home.expanduser().resolve()
    _stop_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            lock = running.enter_context(_sole_supervisor(home))
            _point_prefect_at(home, port)
        except OSError as error:
            raise WakewatchError(f"Cannot use {home} as the home: {error}. Check WAKEWATCH_HOME.") from None
        if not is_vacant(port):
            raise WakewatchError(f"Port {port} is taken or not allowed. Choose another with --port.")
        if not settings.database_url:
            if port == database_port:
                raise WakewatchError("--port and --database-port must differ.")
            running.enter_context(embedded_server(home, database_port))
        with connect(settings) as connection:
            if not settings.database_url:
                ensure_logins(connection, home)
                listening = execute(connection, "SHOW listen_addresses").scalar()
                _tell_of_database(home, database_port, bool(listening))

        console.out("Starting Prefect.")
        address = ("--host", LOOPBACK, "--port", str(port))
        server = Supervised([sys.executable, *prefect_server.COMMAND[1:], *address], lock)
        running.callback(server.stop)
        server.start()
        from wakewatch.deploy.registration import WORKER, register

        if not _answers(server):
            raise WakewatchError(
                f"Prefect's server stopped as it started. If its record of runs is damaged, delete "
                f"{home / 'prefect'}: it holds no reports, verdicts or models."
            )
        register(prefect_file, RUN_COMMAND)
        worker = Supervised([sys.executable, "-P", "-m", *WORKER], lock)
        running.callback(_stop_worker, settings, server, worker)
        _clear_worker(server, worker)
        worker.start()
        console.out(
            f"Prefect's UI is at http://{LOOPBACK}:{port}. Sign in with {PREFECT_USER}:PASSWORD, where the "
            f"password is in {password_file(home, 'prefect')}.\nwakewatch is up. Ctrl-C stops it."
        )
        _keep_running(settings, server, worker)
    console.out("Stopped.")


def _keep_running(settings: Settings, server: Supervised, worker: Supervised) -> NoReturn:
    from wakewatch.deploy.first_runs import FirstRuns
    from wakewatch.monitoring.notices import notify

    first_runs, watched_at = FirstRuns(settings), time.monotonic()
    while True:
        if time.monotonic() > watched_at + WATCH_S:  # a run that hangs, or never starts, tells no one
            notify(settings)
            watched_at = time.monotonic()
        if not server.alive:
            console.out("Prefect's server has stopped. Starting it again.")
            server.start()
            _answers(server)
        elif not worker.alive:
            console.out("The worker has stopped. Starting it again.")
            _clear_worker(server, worker)
            worker.start()
        else:
            first_runs.advance()
        time.sleep(POLL_S)


def _stop_worker(settings: Settings, server: Supervised, worker: Supervised) -> None:
    """The runs that this ends were stopped on request, so they are no failure."""
    run_ids = []
    with suppress(WakewatchError), connect(settings) as connection:
        run_ids = run(connection, "runs.at_work").scalar_one()
    _clear_worker(server, worker)
    if run_ids:
        time.sleep(POLL_S)  # for the database to notice that their processes are gone
        with suppress(WakewatchError), connect(settings) as connection:
            run(connection, "runs.cancel", run_ids=run_ids)


def _clear_worker(server: Supervised, worker: Supervised) -> None:
    """Ends it and its runs, and frees the slots that they held."""
    from wakewatch.deploy.registration import crash_unfinished_runs

    worker.stop()
    if server.alive:
        with suppress(httpx.HTTPError):  # the automation then does it, later
            crash_unfinished_runs()


def _answers(server: Supervised) -> bool:
    """Waits until it does, or has stopped."""
    with httpx.Client(base_url=os.environ["PREFECT_API_URL"], trust_env=False) as client:
        while server.alive:
            with suppress(httpx.HTTPError):
                client.get("health").raise_for_status()
                return True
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


@contextmanager
def _sole_supervisor(home: Path) -> Iterator[int]:
    """Gives a lock for its programs to hold, once those of a killed predecessor have let go of it."""
    home.mkdir(parents=True, exist_ok=True)
    with (home / "up.lock").open("w") as own, (home / "programs.lock").open("w") as programs:
        try:
            fcntl.flock(own, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WakewatchError(
                f"`wakewatch up` is already running on {home}. Stop it first, or set another WAKEWATCH_HOME."
            ) from None
        fcntl.flock(programs, fcntl.LOCK_EX)
        yield programs.fileno()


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


def _tell_of_database(home: Path, port: int, listening: bool) -> None:
    console.out(f"Reporting tools connect to PostgreSQL at {LOOPBACK}:{port}, database postgres, as")
    for login in LOGINS:
        console.out(f"  {login}, whose password is in {password_file(home, login)}")
    if not listening:
        console.out("That port opens once no other command is using the database.")
