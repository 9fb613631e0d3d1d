"""`wakewatch train`."""

from typing import Annotated

import typer

from wakewatch.cli.options import Until
from wakewatch.detectors import Detector


def train(
    only: Annotated[Detector | None, typer.Option(help="Train just this model.")] = None, until: Until = None
) -> None:
    """Train the anomaly and imitation models on the latest reports."""
    from wakewatch.orchestration import prefect_server
    from wakewatch.settings import Settings

    with prefect_server(Settings().home):
        from wakewatch.flows import train as flow

        for outcome in flow.train(only, until):
            typer.echo(outcome)
