"""`wakewatch roles`, `upkeep`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from wakewatch.console import as_launched
from wakewatch.deploy.prefect_api import prefect_api


def roles() -> None:
    """Set up the groups that may read the reporting views, and that may also review."""
    from wakewatch.config.settings import Settings
    from wakewatch.store.roles import READER, REVIEWER, ensure_roles
    from wakewatch.store.session import connect

    with connect(Settings()) as connection:
        ensure_roles(connection)
    typer.echo(
        f"{READER} may read the schema reporting, and {REVIEWER} may also review. To add a login:\n"
        f"    CREATE ROLE ann LOGIN IN ROLE {READER};"
    )


def upkeep() -> None:
    """Remove the reports, verdicts and model files that the retention settings no longer keep."""
    with prefect_api():
        from wakewatch.flows import upkeep as flow

        typer.echo(as_launched(flow.upkeep()))


def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Write reports, models, verdicts, alerts and reviews to a file, in pg_dump's custom format."""
    from wakewatch.config.settings import Settings
    from wakewatch.store.backup import back_up

    back_up(Settings(), file)
    typer.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


def restore(file: Annotated[Path, typer.Argument(help="As `backup` wrote it.")]) -> None:
    """Load a backup into a database that holds no wakewatch data."""
    from wakewatch.config.settings import Settings
    from wakewatch.store import backup

    backup.restore(Settings(), file)
    typer.echo(as_launched(f"Restored {file}. To let readers and reviewers in again, run `wakewatch roles`."))
