"""`wakewatch train`."""

from typing import Annotated

import typer

from wakewatch.cli.options import Until
from wakewatch.console import as_launched
from wakewatch.detectors import Detector


def train(
    only: Annotated[Detector | None, typer.Option(help="Train just this model.")] = None, until: Until = None
) -> None:
    """Train the anomaly and imitation models on the latest reports, and promote those that pass."""
    from wakewatch.orchestration import choose_orchestration

    choose_orchestration()
    from wakewatch.flows import train as flow

    for outcome in flow.train(only, until):
        typer.echo(as_launched(str(outcome)))
