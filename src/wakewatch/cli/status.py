"""`wakewatch status`."""

from typing import Annotated

import typer

from wakewatch.console import as_launched


def status(
    accept_traffic: Annotated[
        bool, typer.Option("--accept-traffic", help="Take a thin feed or a quiet area as usual from now on.")
    ] = False,
) -> None:
    """Say whether the feed, the scoring and the models are fresh. Exits with 1 if not."""
    from wakewatch.config.settings import Settings
    from wakewatch.monitoring.disks import watch_disks
    from wakewatch.monitoring.health import read_health
    from wakewatch.monitoring.runs import publish_settings
    from wakewatch.store.session import connect, run

    settings = Settings()
    with connect(settings) as connection:
        if accept_traffic:
            run(connection, "health.accept_traffic")
        # Judged by this command's settings, but only runs change what the views go by.
        with connection.begin() as trial:
            publish_settings(connection, settings)
            watch_disks(connection, settings)
            health = read_health(connection)
            trial.rollback()
    typer.echo(as_launched(str(health)))
    raise typer.Exit(int(bool(health.problems)))
