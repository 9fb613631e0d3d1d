"""Chooses the Prefect server that a command's flow reports to, and starts one where there is none.

Prefect reads its settings when it is imported, so all of this comes before a flow is imported.
"""

import os
import secrets
import shutil
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from wakewatch.errors import WakewatchError

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the command line words failures itself
}
# Someone is waiting at the terminal, so a database that is away is an error at once.
NO_RETRIES = {"WAKEWATCH_RETRY_AFTER_S": "[]"}
# Nobody can look at a temporary server, so it keeps no logs and no events.
LEAN_SERVER = {
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


@contextmanager
def prefect_api() -> Iterator[None]:
    """The server in `PREFECT_API_URL`, or that of a running `up`, or else a temporary one."""
    from wakewatch.config.settings import Settings
    from wakewatch.deploy.prefect_server import running_prefect_server

    if os.environ.get("PREFECT_API_URL"):
        check_configured_server()
        yield
    elif variables := running_prefect_server(Settings().home):
        os.environ.update(QUIET | os.environ | NO_RETRIES | variables)
        yield
    else:
        with temporary_server():
            yield


def check_configured_server() -> None:
    os.environ.update(QUIET | os.environ)
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise WakewatchError(
                f"The Prefect server in PREFECT_API_URL does not answer ({type(error).__name__}). "
                "Start it, or unset the variable."
            )


@contextmanager
def temporary_server() -> Iterator[None]:
    """It runs in this process. Prefect's own ephemeral server is slower, and outlives a killed command."""
    with TemporaryDirectory(prefix="prefect-") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        own = _variables_for(listener.getsockname()[1], folder)
        os.environ.update(QUIET | os.environ | NO_RETRIES | LEAN_SERVER | own)
        import uvicorn
        from prefect.events.worker import EventsWorker
        from prefect.server.api.server import create_app

        # Prefect's migrations take longer than all the rest of its start-up, so their result is kept.
        migrated = user_cache_path("wakewatch") / f"prefect-{version('prefect')}.db"
        with suppress(OSError):
            shutil.copy(migrated, Path(folder, "prefect.db"))
        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_config=None, access_log=False))
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        while not server.started:
            if not thread.is_alive():
                raise WakewatchError(
                    f"Prefect's server did not start. Check the PREFECT_* variables, or delete {migrated}."
                )
            time.sleep(0.01)
        _keep_copy(Path(folder, "prefect.db"), migrated)
        try:
            yield
        finally:
            EventsWorker.drain_all()
            server.should_exit = True
            thread.join(timeout=10)


def _variables_for(port: int, folder: str) -> dict[str, str]:
    """They outrank `.env`, `prefect.toml` and profiles, which may name a real server and its database."""
    password = f"wakewatch:{secrets.token_hex()}"
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    variables = {
        "PREFECT_HOME": folder,
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "no_proxy": no_proxy if no_proxy == "*" else f"{no_proxy},127.0.0.1",
    }
    for prefix in "PREFECT_SERVER_DATABASE", "PREFECT_API_DATABASE":
        variables[f"{prefix}_CONNECTION_URL"] = f"sqlite+aiosqlite:///{folder}/prefect.db"
        variables[f"{prefix}_MIGRATE_ON_START"] = "true"
    return variables


def _keep_copy(database: Path, copy: Path) -> None:
    """Unless there is one already, or the cache cannot be written."""
    with suppress(OSError, sqlite3.Error), closing(sqlite3.connect(database)) as connection:
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            connection.execute("VACUUM INTO ?", [str(draft := copy.with_suffix(f".{os.getpid()}"))])
            draft.replace(copy)
