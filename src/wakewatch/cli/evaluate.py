"""`wakewatch evaluate`, which repeats a paper's experiments on the bureau's reports."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import Until
from wakewatch.errors import TooLittleDataError, WakewatchError


class Comparison(StrEnum):
    ANOMALY = "anomaly"
    IMITATION = "imitation"


def evaluate(
    detector: Annotated[Comparison, typer.Argument(help="Whose comparison to run.")],
    until: Until = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables and plots.")] = Path("evaluation"),
) -> None:
    """Repeat the published comparisons on your own reports. No model is stored."""
    from wakewatch.config.settings import Settings
    from wakewatch.console import console, stage_progress
    from wakewatch.periods import aware
    from wakewatch.report.evaluation import anomaly_report, imitation_report
    from wakewatch.training.sampling import pull_training_data

    settings = Settings()
    history = pull_training_data(settings, aware(until)).history
    try:
        out.mkdir(parents=True, exist_ok=True)
        with stage_progress(detector) as on_progress:
            # Imported separately, since only the anomaly comparison needs TensorFlow.
            if detector == Comparison.ANOMALY:
                from wakewatch.models.evaluation import anomaly

                report = anomaly_report(
                    anomaly.compare(history, settings.of(detector), settings.seed, on_progress)
                )
            else:
                from wakewatch.models.evaluation import imitation

                result = imitation.compare(history, settings.of(detector), settings.seed, on_progress)
                report = imitation_report(*result)
        typer.echo(report.markdown)
        report.write(out, detector)
    except TooLittleDataError as error:
        raise WakewatchError(f"Cannot evaluate the {detector} model: {error}.") from None
    except OSError as error:
        raise WakewatchError(
            f"Cannot write in {out}: {error.strerror}. Name another folder with --out."
        ) from None
    console.out(f"The tables and plots are in {out}.")
