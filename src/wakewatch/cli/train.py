"""`wakewatch train`."""

from typing import Annotated

import typer

from wakewatch.cli.options import Learned, Until
from wakewatch.console import as_launched
from wakewatch.deploy.prefect_api import prefect_api


def train(
    only: Annotated[Learned | None, typer.Option(help="Train just this model.")] = None, until: Until = None
) -> None:
    """Train the anomaly and imitation models on the latest reports, and promote those that pass."""
    with prefect_api():
        from wakewatch.flows import train as flow

        for outcome in flow.train(only, until):
            typer.echo(as_launched(str(outcome)))
