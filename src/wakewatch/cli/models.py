"""`wakewatch models`."""

from typing import Annotated

import typer

from wakewatch.cli.options import Learned
from wakewatch.errors import WakewatchError

app = typer.Typer(invoke_without_command=True)


@app.callback()
def models(context: typer.Context) -> None:
    """List the models, with their metrics and why each was or was not promoted, or go back to one."""
    if context.invoked_subcommand:
        return
    from wakewatch.config.settings import Settings
    from wakewatch.store.session import connect, run

    with connect(Settings()) as connection:
        rows = run(connection, "models.list").all()
    for version, detector, current, trained_at, since, until, f1, rate, auc, decision in rows:
        figures = ("AUC {:.3f}", auc), ("macro-F1 {:.3f}", f1), ("{:.1f} alerts per 1,000 hours", rate)
        metrics = (
            ", ".join(text.format(value) for text, value in figures if value is not None) or "no metrics"
        )
        typer.echo(
            f"{version}  {detector}{' (current)' * current}, trained {trained_at:%Y-%m-%d %H:%M} on "
            f"{since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} UTC: {metrics}\n    {decision}"
        )
    if not rows:
        typer.echo("There is no model yet.")


@app.command()
def rollback(detector: Annotated[Learned, typer.Argument(help="Whose model.")]) -> None:
    """Make the promoted model before the current one current again."""
    _make_current(detector)


@app.command()
def use(version: Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="As `models` lists it.")]) -> None:
    """Make any stored model the current one, if it can be loaded."""
    _make_current(version)


def _make_current(which: str | int) -> None:
    from wakewatch.config.settings import Settings
    from wakewatch.console import as_launched
    from wakewatch.store.models import make_current, previous_version
    from wakewatch.store.session import connect

    with connect(Settings()) as connection:
        if not (version := previous_version(connection, which) if isinstance(which, str) else which):
            raise WakewatchError(f"No {which} model was promoted before the current one.")
        detector = make_current(connection, version)
    text = (
        f"Version {version} is now the {detector} model. Scored hours keep theirs until `wakewatch rescore`."
    )
    typer.echo(as_launched(text))
