"""Whether a flow started from the command line runs under Prefect."""

import os
import sys

from wakewatch.errors import WakewatchError

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    # The command line words failures itself.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}

uses_prefect = True


def choose_orchestration() -> None:
    """Under the server in `PREFECT_API_URL`, if there is one. Call it before importing a flow.

    Without one the same steps run as plain functions, since starting a server takes longer than a small run.
    """
    global uses_prefect
    os.environ.update(QUIET | os.environ)
    if os.environ.get("PREFECT_API_URL"):
        _check_reachable()
    elif "prefect" not in sys.modules:
        uses_prefect = False


def _check_reachable() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise WakewatchError(
                f"The Prefect server in PREFECT_API_URL does not answer ({type(error).__name__}). "
                "Start it, or unset the variable."
            )
