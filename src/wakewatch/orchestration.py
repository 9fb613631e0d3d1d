"""The Prefect server that a flow started from the command line reports to."""

import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from wakewatch.errors import WakewatchError

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # The command line words failures itself.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
DATABASE_PREFIXES = ("PREFECT_SERVER_DATABASE_", "PREFECT_API_DATABASE_")


@contextmanager
def prefect_server(home: Path) -> Iterator[None]:
    """The server in `PREFECT_API_URL`, or else one in this process, which so cannot outlive the command.

    Prefect reads its settings as it is imported, so enter this before importing a flow.
    """
    os.environ.update(QUIET | os.environ)
    if os.environ.get("PREFECT_API_URL"):
        _check_reachable()
        yield
        return
    assert "prefect" not in sys.modules
    folder = home.expanduser().resolve() / "prefect"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise WakewatchError(f"Cannot use {folder}: {error.strerror}. Set WAKEWATCH_HOME.") from None
    _use_own_database(folder)
    password = f"wakewatch:{secrets.token_hex()}"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ.update(
            PREFECT_HOME=str(folder),
            PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
            PREFECT_API_AUTH_STRING=password,
            PREFECT_SERVER_API_AUTH_STRING=password,
            no_proxy=",".join(
                filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])
            ),
        )
        import uvicorn
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.server.api.server import create_app

        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        with FileLock(folder / "start.lock"):  # starting migrates its database
            thread.start()
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
        if not server.started:
            raise WakewatchError(
                f"Prefect's server did not start. Its record of runs, {folder}, is safe to delete."
            )
        try:
            yield
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()
            server.should_exit = True
            thread.join(timeout=10)


def _use_own_database(folder: Path) -> None:
    """Variables outrank `.env`, `prefect.toml` and profiles, which may name a real server's database."""
    for name in list(os.environ):
        if name.upper().startswith(DATABASE_PREFIXES):
            del os.environ[name]
    own = {"CONNECTION_URL": f"sqlite+aiosqlite:///{folder}/prefect.db", "MIGRATE_ON_START": "true"}
    os.environ.update({prefix + key: value for prefix in DATABASE_PREFIXES for key, value in own.items()})


def _check_reachable() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise WakewatchError(
                f"The Prefect server in PREFECT_API_URL does not answer ({type(error).__name__}). "
                "Start it, or unset the variable."
            )
