"""`wakewatch score`."""

import typer

from wakewatch.cli.options import Until


def score(until: Until = None) -> None:
    """Score the reports that are new, and write verdicts and alerts."""
    from wakewatch.orchestration import prefect_server
    from wakewatch.settings import Settings

    with prefect_server(Settings().home):
        from wakewatch.flows import score as flow

        typer.echo(flow.score(until))
