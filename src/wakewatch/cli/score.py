"""`wakewatch score`."""

import sys
from typing import Annotated

import typer

from wakewatch.cli.options import End, Start, Until
from wakewatch.console import as_launched
from wakewatch.deploy.prefect_api import prefect_api


def score(until: Until = None) -> None:
    """Score the reports that are new, and write verdicts and alerts."""
    # XGBoost loads scikit-learn if it can, which slows a small run and does nothing for scoring.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    with prefect_api():
        from wakewatch.flows import score as flow

        typer.echo(as_launched(str(flow.score(until))))


def rescore(
    since: Start,
    until: End,
    drop_empty: Annotated[
        bool,
        typer.Option("--drop-empty", help="Take back the verdicts of hours that have lost their reports."),
    ] = False,
) -> None:
    """Score a period again, with the current models and any reports that came too late."""
    with prefect_api():
        from wakewatch.flows import rescore as flow

        typer.echo(as_launched(str(flow.rescore(since, until, drop_empty))))
