"""`wakewatch check`."""

import typer

from wakewatch.console import as_launched


def check() -> None:
    """Say what the source of reports holds, and what is wrong with the set-up."""
    from wakewatch.config.settings import Settings
    from wakewatch.source.check import check_source

    checkup = check_source(Settings())
    typer.echo(as_launched(str(checkup)))
    raise typer.Exit(int(bool(checkup.wrong)))
