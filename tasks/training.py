"""The steps of training: choose the period, then train and store each model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

import numpy as np

from wakewatch.console import stage_progress
from wakewatch.db.session import connect
from wakewatch.detectors import Detector
from wakewatch.errors import TooLittleDataError, TooLittleTimeError, WakewatchError
from wakewatch.settings import current_settings
from wakewatch.tasks.frontier import find_frontier
from wakewatch.tasks.identities import Identities, pull_history
from wakewatch.tasks.model_store import current_models, store_model
from wakewatch.tasks.periods import HOUR, INSTANT, Period
from wakewatch.tasks.source import open_source
from wakewatch.tasks.step import step

# A period with more reports is sampled, in blocks long enough for the longest horizon of any feature.
MOST_REPORTS = 8_000_000
BLOCK_HOURS = 8


@dataclass(frozen=True)
class Trained:
    detector: Detector
    version: int | None  # None where the data cannot support the model
    summary: str

    def __str__(self) -> str:
        return f"{self.detector.capitalize()} model: {self.summary}"


@step
def choose_periods(until: datetime | None) -> list[Period]:
    """The training days before the frontier, or as many blocks of them as fit in memory."""
    settings = current_settings()
    with open_source(settings) as source:
        frontier = find_frontier(source, until)
        if frontier is None:
            before = f" up to {until.isoformat()}" if until else ""
            raise WakewatchError(
                f"There are no reports{before}. Load some with `wakewatch ingest FILE`, or, if they are in "
                "a table of your own, run `wakewatch check`."
            )
        whole = Period(frontier - timedelta(days=settings.training_days), frontier + INSTANT)
        blocks = []
        for _, group in groupby(
            source.busy_hours(whole), lambda hour: (frontier - hour) // (BLOCK_HOURS * HOUR)
        ):
            hours = list(group)
            blocks.append(Period(max(hours[0], whole.since), min(hours[-1] + HOUR, whole.until)))
        chosen, reports = list[int](), 0
        # The newest block first, then the others at random.
        for place in [len(blocks) - 1, *np.random.default_rng(settings.seed).permutation(len(blocks) - 1)]:
            reports += source.count(blocks[place])
            if chosen and reports > MOST_REPORTS:
                break
            chosen.append(place)
    return [blocks[place] for place in sorted(chosen)]


@step
def train_model(detector: Detector, periods: list[Period]) -> Trained:
    settings = current_settings()
    with connect(settings) as connection, open_source(settings) as source:
        history = pull_history(Identities(connection, source), periods)
        current = current_models(connection).get(detector)
    winners = [tuple(current.metrics["chromosome"])] if current else []
    try:
        with stage_progress(detector) as on_progress:
            model, metrics = _trainer(detector)(
                history, getattr(settings, detector), settings.seed, winners, on_progress
            )
    except (TooLittleDataError, TooLittleTimeError) as error:
        return Trained(detector, None, f"not trained: {error}")
    with connect(settings) as connection:
        whole = Period(periods[0].since, periods[-1].until)
        version = store_model(connection, detector, whole, model.files(), asdict(metrics))
    return Trained(detector, version, f"version {version}, from {len(history.reports):,} reports. {metrics}")


def _trainer(detector: Detector) -> Callable[..., Any]:
    """Imported late, since only one of them needs TensorFlow."""
    if detector == Detector.ANOMALY:
        from wakewatch.models.anomaly import training as anomaly

        return anomaly.train
    from wakewatch.models.imitation import training as imitation

    return imitation.train
