"""Chooses the Prefect server that a command's flow reports to, and starts one where there is none.

Prefect reads its settings when it is imported, so all of this comes before a flow is imported.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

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
    """It runs in this process, so it cannot outlive the command. Prefect's own ephemeral server can."""
    with TemporaryDirectory(prefix="prefect-") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        os.environ.update(QUIET | os.environ | NO_RETRIES | LEAN_SERVER | variables_for(listener, folder))
        with serving(listener):
            yield


def variables_for(listener: socket.socket, folder: str) -> dict[str, str]:
    """They outrank `.env`, `prefect.toml` and profiles, which may name a real server and its database."""
    password = f"wakewatch:{secrets.token_hex()}"
    database = {"CONNECTION_URL": f"sqlite+aiosqlite:///{folder}/prefect.db", "MIGRATE_ON_START": "true"}
    return {
        "PREFECT_HOME": folder,
        "PREFECT_API_URL": f"http://127.0.0.1:{listener.getsockname()[1]}/api",
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "no_proxy": f"{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')},127.0.0.1",
        **{
            f"PREFECT_{old}_DATABASE_{key}": value
            for old in ("SERVER", "API")
            for key, value in database.items()
        },
    }


@contextmanager
def serving(listener: socket.socket) -> Iterator[None]:
    import uvicorn
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True), log_config=None, access_log=False))
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    while not server.started:
        if not thread.is_alive():
            raise WakewatchError("Prefect's server did not start. Check the PREFECT_* variables and TMPDIR.")
        time.sleep(0.01)
    try:
        yield
    finally:
        APILogWorker.drain_all()
        EventsWorker.drain_all()
        server.should_exit = True
        thread.join(timeout=10)
