"""The weekly flow: train each model on the latest reports, and store it."""

from datetime import datetime

from prefect import flow

from wakewatch.db.engine import database
from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.settings import current_settings
from wakewatch.tasks.periods import aware
from wakewatch.tasks.training import Trained, choose_periods, train_model


@flow(name="train", persist_result=False)
def train(only: Detector | None = None, until: datetime | None = None) -> list[Trained]:
    with database(current_settings()):
        periods = choose_periods(aware(until))
        outcomes = [train_model(detector, periods) for detector in ([only] if only else Detector)]
    if not any(outcome.version for outcome in outcomes):
        raise WakewatchError("\n".join(["No model was trained.", *map(str, outcomes)]))
    return outcomes
