"""`wakewatch score`."""

import typer

from wakewatch.cli.options import End, Start, Until
from wakewatch.console import as_launched


def score(until: Until = None) -> None:
    """Score the reports that are new, and write verdicts and alerts."""
    from wakewatch.orchestration import choose_orchestration

    choose_orchestration()
    from wakewatch.flows import score as flow

    typer.echo(as_launched(str(flow.score(until))))


def rescore(since: Start, until: End) -> None:
    """Score a period again, with the current models and any reports that came too late."""
    from wakewatch.orchestration import choose_orchestration

    choose_orchestration()
    from wakewatch.flows import rescore as flow

    typer.echo(as_launched(str(flow.rescore(since, until))))
