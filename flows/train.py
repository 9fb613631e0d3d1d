"""The weekly flow: train each model on the latest reports, and promote it if it passes."""

import os
from datetime import datetime

from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.tasks.periods import aware
from wakewatch.tasks.step import flow
from wakewatch.tasks.training import Trained, assign, train_model

BACKGROUND_NICENESS = 10


@flow
def train(
    only: Detector | None = None, until: datetime | None = None, background: bool = False
) -> list[Trained]:
    """In the `background`, it leaves the processor to any scoring that runs beside it."""
    if background:
        os.nice(max(0, BACKGROUND_NICENESS - os.nice(0)))
    outcomes = [
        train_model(assign(detector, aware(until))) for detector in ([Detector(only)] if only else Detector)
    ]
    if not any(outcome.in_service for outcome in outcomes):
        stage = "promoted" if any(outcome.version for outcome in outcomes) else "trained"
        raise WakewatchError("\n".join([f"No model was {stage}.", *map(str, outcomes)]))
    return outcomes
