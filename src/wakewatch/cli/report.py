"""`wakewatch report`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import time_option
from wakewatch.console import as_launched, printable

DEMO_REMARK = "From the demo, whose traffic is SIMULATED unless it was given files."


def report(
    since: Annotated[datetime | None, time_option("The start; by default a day before the end.")] = None,
    until: Annotated[datetime | None, time_option("The end; by default the last report scored.")] = None,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A .html, .csv, .xlsx or .geojson file to write; by default report.html. Can be repeated.",
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=0, max=200, help="How many alerts get a map and plots.")] = 10,
    demo: Annotated[bool, typer.Option("--demo", help="On what `demo` left.")] = False,
) -> None:
    """Write the report on a period: a page that needs no network, or its alerts as a table or layer."""
    from wakewatch.config.settings import Settings
    from wakewatch.report.files import write_report

    settings = Settings().for_demo() if demo else Settings()
    paths = out or [Path("report.html")]
    summary = write_report(settings, paths, since, until, top, DEMO_REMARK if demo else None)
    print(printable(as_launched(summary)))
