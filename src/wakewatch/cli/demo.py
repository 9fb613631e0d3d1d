"""`wakewatch demo`."""

import os
from pathlib import Path
from typing import Annotated

import typer


def demo(
    files: Annotated[
        list[Path] | None, typer.Argument(help="AIS files. Without any, traffic is simulated.")
    ] = None,
) -> None:
    """Ingest, train and score in a database of the demo's own, and show the alerts."""
    from wakewatch.orchestration import prefect_server
    from wakewatch.settings import Settings

    settings = Settings().for_demo()
    os.environ.pop("PREFECT_API_URL", None)
    with prefect_server(settings.home):
        from wakewatch.demo import run_demo

        run_demo(settings, files or [])
