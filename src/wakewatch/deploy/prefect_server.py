"""Prefect's server as wakewatch runs it. It takes the options of `prefect server start`."""

import os
import sys

COMMAND = ("python", "-P", "-m", "wakewatch.deploy.prefect_server")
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
