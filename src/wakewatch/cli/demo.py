"""`wakewatch demo`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer


def demo(
    files: Annotated[
        list[Path] | None, typer.Argument(help="AIS files. Without any, traffic is simulated.")
    ] = None,
) -> None:
    """Ingest, train and score in a database of the demo's own, and show the alerts."""
    from wakewatch.config.settings import Settings
    from wakewatch.deploy.prefect_api import temporary_server

    settings = Settings().for_demo()
    for path in files or []:
        _check_readable(path)
    with temporary_server():
        from wakewatch.cli.demo_run import run_demo

        run_demo(settings, files or [])


def _check_readable(path: Path) -> None:
    """Fails before the previous demo is emptied. A pipe can be read only once, so it is taken on trust."""
    from wakewatch.ingest.files import ReportFile

    with suppress(OSError):  # the reader words it
        if path.is_fifo():
            return
    with closing(ReportFile(path).batches()) as batches:
        next(batches)
