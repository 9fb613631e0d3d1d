"""Prefect's server as wakewatch runs it, and how other commands find the one that `wakewatch up` runs.

Run as a program, it takes the options of `prefect server start`.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wakewatch.deploy.locks import file_lock, is_locked

COMMAND = ("python", "-P", "-m", "wakewatch.deploy.prefect_server")
ADDRESS_FILE = "prefect/address.json"
DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Wherever the browser found the UI, be it through a tunnel.
    "PREFECT_SERVER_UI_API_URL": "/api",
    # Without it, runs and their logs and artifacts are kept for good.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": "P90D",
}


def running_prefect_server(home: Path) -> dict[str, str] | None:
    """The variables that point Prefect at the server of the `up` that is running on `home`, if any."""
    path = home.expanduser() / ADDRESS_FILE
    with suppress(OSError, ValueError):  # no `up` has run there, or one is just starting or stopping
        if path.exists() and is_locked(path, shared=True):
            return json.loads(path.read_text())
    return None


@contextmanager
def publish_address(home: Path) -> Iterator[None]:
    """Lets `running_prefect_server` find this process's server. The lock on the file shows that it lives."""
    (path := home / ADDRESS_FILE).unlink(missing_ok=True)
    path.touch(0o600)
    with file_lock(path) as file:
        variables = {name: os.environ[name] for name in ("PREFECT_API_URL", "PREFECT_API_AUTH_STRING")}
        print(json.dumps(variables), file=file, flush=True)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def main() -> None:
    os.environ.update(DEFAULTS | os.environ)
    from prefect.cli import app
    from prefect.server.api.collections import KNOWN_VIEWS

    # The UI has the server fetch these from GitHub, and no setting stops it. Without an address, it
    # falls back on the copy in its package.
    KNOWN_VIEWS.update(dict.fromkeys(KNOWN_VIEWS, ""))
    sys.argv[:1] = ["prefect", "--no-prompt", "server", "start"]
    app()


if __name__ == "__main__":
    main()
