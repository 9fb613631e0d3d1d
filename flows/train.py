"""The weekly flow: train each model on the latest reports, and promote it if it passes."""

import os
import traceback
from datetime import datetime
from typing import NoReturn

import psycopg

from wakewatch.console import console
from wakewatch.detectors import Detector
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.periods import aware
from wakewatch.tasks.step import PASSING_FAULTS, flow
from wakewatch.tasks.training import Trained, assign, train_model

BACKGROUND_NICENESS = 10
NO_BUG = WakewatchError, psycopg.Error, *PASSING_FAULTS


@flow
def train(
    only: Detector | None = None, until: datetime | None = None, background: bool = False
) -> list[Trained]:
    """In the `background`, it leaves the processor to any scoring that runs beside it."""
    if background:
        os.nice(max(0, BACKGROUND_NICENESS - os.nice(0)))
    outcomes, failures = [], {}
    for detector in [Detector(only)] if only else Detector:
        try:
            outcomes.append(train_model(assign(detector, aware(until))))
        except Exception as error:  # the other detector still gets its training
            failures[detector] = error
    if failures:
        _fail(failures, outcomes)
    if not any(outcome.in_service for outcome in outcomes):
        stage = "promoted" if any(outcome.version for outcome in outcomes) else "trained"
        raise WakewatchError("\n".join([f"No model was {stage}.", *map(str, outcomes)]))
    return outcomes


def _fail(failures: dict[Detector, Exception], outcomes: list[Trained]) -> NoReturn:
    """Names each detector that failed, unless one fault, such as having no reports, stopped them all."""
    first, *others = errors = failures.values()
    if not outcomes and isinstance(first, NO_BUG) and all(str(each) == str(first) for each in others):
        raise first
    lines = []
    for detector, error in failures.items():
        if not isinstance(error, NO_BUG):
            console.out("".join(traceback.format_exception(error)))
        name = f"{type(error).__name__}: " * (not isinstance(error, WakewatchError))
        lines.append(f"The training of the {detector} model failed: {name}{error}")
    may_pass = any(isinstance(each, PASSING_FAULTS) for each in errors)  # so Prefect tries the flow again
    raise (UnreachableError if may_pass else WakewatchError)(
        "\n".join([*lines, *map(str, outcomes)])
    ) from first
