"""The command line. Each command is a function in its own module, and imports what is heavy when it runs."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from wakewatch.cli import (
    admin,
    alerts,
    check,
    demo,
    evaluate,
    ingest,
    models,
    report,
    reviews,
    score,
    sql,
    status,
    train,
    up,
    zones,
)
from wakewatch.cli.failures import explain
from wakewatch.console import console

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(check.check)
app.command()(ingest.ingest)
app.command()(train.train)
app.command()(score.score)
app.command()(score.rescore)
app.command()(alerts.alerts)
app.command()(reviews.review)
app.command()(reviews.silence)
app.command()(zones.zones)
app.command()(report.report)
app.command()(status.status)
app.add_typer(models.app, name="models")
app.command()(up.up)
app.command()(up.deploy)
app.command()(admin.roles)
app.command()(admin.upkeep)
app.command()(admin.backup)
app.command()(admin.restore)
app.command()(evaluate.evaluate)
app.command()(sql.sql)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"wakewatch {version('wakewatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find abnormal ship behaviour and disguised fishing vessels in AIS."""


def main() -> None:
    try:
        app()
    except Exception as error:
        message = explain(error)
        if message is None:
            raise
        console.out(f"Error: {message}")
        sys.exit(1)
