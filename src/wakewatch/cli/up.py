"""`wakewatch up` and `wakewatch deploy`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.console import console
from wakewatch.errors import WakewatchError

PrefectFile = Annotated[
    Path | None, typer.Option(help="Deploy this copy of prefect.yaml, for example with other schedules.")
]


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Of Prefect's UI and API.")] = 4200,
    database_port: Annotated[
        int, typer.Option(min=1024, max=65535, help="Of the embedded database, for reporting tools.")
    ] = 15432,
    prefect_file: PrefectFile = None,
) -> None:
    """Run the database, a Prefect server, a worker and the schedules, until Ctrl-C."""
    from wakewatch.config.settings import Settings
    from wakewatch.deploy.prefect_file import checked_file
    from wakewatch.deploy.supervisor import supervise

    supervise(Settings(), port, database_port, checked_file(prefect_file))


def deploy(
    prefect_file: PrefectFile = None,
    first_model: Annotated[
        bool, typer.Option("--first-model", help="Then stay until a worker has trained a first model.")
    ] = False,
) -> None:
    """Register the work pool and the schedules with the Prefect server in PREFECT_API_URL."""
    from wakewatch.config.settings import Settings
    from wakewatch.deploy.prefect_api import check_configured_server
    from wakewatch.deploy.prefect_file import checked_file

    settings, path = Settings(), checked_file(prefect_file)
    if not os.environ.get("PREFECT_API_URL"):
        raise WakewatchError(
            "Set PREFECT_API_URL to your Prefect server, as in http://127.0.0.1:4200/api. "
            "`wakewatch up` needs none."
        )
    check_configured_server()
    from wakewatch.deploy.registration import WORKER, register

    register(path)
    console.out(f"Deployed {path}. A worker runs it: {' '.join(WORKER)}")
    if first_model:
        from wakewatch.deploy.first_runs import start_first_runs

        start_first_runs(settings)
