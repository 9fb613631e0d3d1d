"""`wakewatch evaluate`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import Until
from wakewatch.detectors import Detector
from wakewatch.errors import TooLittleDataError, WakewatchError


def evaluate(
    detector: Annotated[Detector, typer.Argument(help="Whose comparison to run.")],
    until: Until = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables and plots.")] = Path("evaluation"),
) -> None:
    """Repeat the published comparisons on your own reports. No model is stored."""
    from wakewatch.console import console, stage_progress
    from wakewatch.db.session import connect
    from wakewatch.settings import Settings
    from wakewatch.tasks.identities import Identities, pull_history
    from wakewatch.tasks.periods import aware
    from wakewatch.tasks.source import open_source
    from wakewatch.tasks.training import choose_periods

    settings = Settings()
    with connect(settings) as connection, open_source(settings) as source:
        history = pull_history(Identities(connection, source), choose_periods.fn(aware(until)))
    comparison = import_module(f"wakewatch.models.{detector}.comparison")
    report = import_module(f"wakewatch.report.{detector}_evaluation")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with stage_progress(detector) as on_progress:
            result = comparison.compare(history, getattr(settings, detector), settings.seed, on_progress)
        text = "\n".join(report.tables(result))
        typer.echo(text)
        (out / f"{detector}.md").write_text(text, encoding="utf-8")
        report.plot(result).savefig(out / f"{detector}.png", dpi=90)
    except TooLittleDataError as error:
        raise WakewatchError(f"Cannot evaluate the {detector} model: {error}.") from None
    except OSError as error:
        raise WakewatchError(
            f"Cannot write in {out}: {error.strerror}. Name another folder with --out."
        ) from None
    console.out(f"The tables and plots are in {out}.")
