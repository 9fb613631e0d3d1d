"""The weekly flow: train each model on the latest reports, and promote it if it passes."""

import os
import traceback
from datetime import datetime

from prefect import flow

from wakewatch.config.settings import current_settings
from wakewatch.console import console
from wakewatch.errors import TooLittleDataError, TooLittleTimeError, WakewatchError
from wakewatch.flows.hooks import announce
from wakewatch.models.registry import LEARNED
from wakewatch.monitoring.runs import describe, recorded
from wakewatch.periods import aware
from wakewatch.tasks.train import Trained, extract_history, promote_model, train_model
from wakewatch.training.sampling import TrainingData

BACKGROUND_NICENESS = 10


@flow(persist_result=False, on_completion=[announce], on_failure=[announce])
def train(only: str | None = None, until: datetime | None = None, background: bool = False) -> list[Trained]:
    """In the `background`, it leaves the processor to any scoring that runs beside it."""
    with recorded(current_settings(), "train") as run:
        if only and only not in LEARNED:
            raise WakewatchError(f"There is no model called {only}. Name one of {', '.join(LEARNED)}.")
        if background:
            os.nice(max(0, BACKGROUND_NICENESS - os.nice(0)))
        data = extract_history(aware(until))
        run.result = results = [_train_and_promote(name, data) for name in ([only] if only else LEARNED)]
        if any(each.failed for each in results):
            raise WakewatchError(describe(results))
        if not any(each.in_service for each in results):
            stage = "promoted" if any(each.version for each in results) else "trained"
            raise WakewatchError(f"No model was {stage}.\n{describe(results)}")
    return results


def _train_and_promote(detector: str, data: TrainingData) -> Trained:
    """Whatever goes wrong, the other detectors still get their training."""
    try:
        return promote_model(train_model(detector, data))
    except (TooLittleDataError, TooLittleTimeError) as error:
        return Trained(detector, None, f"not trained: {error}")
    except Exception as error:
        if not isinstance(error, WakewatchError):
            console.out(traceback.format_exc())
        summary = f"The training of the {detector} model failed: {describe(error)}"
        return Trained(detector, None, summary, failed=True)
