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
    from wakewatch.config.settings import Settings
    from wakewatch.console import console, stage_progress
    from wakewatch.periods import aware
    from wakewatch.source.reader import open_source
    from wakewatch.training.sampling import MOST_REPORTS, pull_sample, sample_of, training_period

    settings = Settings()
    with open_source(settings) as source:
        period = training_period(source, settings, aware(until))
        history = pull_sample(settings, sample_of(source, period, MOST_REPORTS, settings.seed))
    comparison = import_module(f"wakewatch.models.evaluation.{detector}")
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
