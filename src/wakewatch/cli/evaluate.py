"""`wakewatch evaluate`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import Learned, Until
from wakewatch.errors import TooLittleDataError, WakewatchError


def evaluate(
    detector: Annotated[Learned, typer.Argument(help="Whose comparison to run.")],
    until: Until = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables and plots.")] = Path("evaluation"),
) -> None:
    """Repeat the published comparisons on your own reports. No model is stored."""
    from wakewatch.config.settings import Settings
    from wakewatch.console import console, stage_progress
    from wakewatch.periods import aware
    from wakewatch.training.sampling import pull_training_data

    settings = Settings()
    history = pull_training_data(settings, aware(until)).history
    comparison = import_module(f"wakewatch.models.evaluation.{detector}")
    report = import_module(f"wakewatch.report.{detector}_evaluation")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with stage_progress(detector) as on_progress:
            result = comparison.compare(history, settings.of(detector), settings.seed, on_progress)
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
