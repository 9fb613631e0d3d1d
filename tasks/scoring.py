"""The steps of scoring: plan what is due, then drain it in batches that each commit whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import numpy as np

from wakewatch.detectors import Detector
from wakewatch.errors import WakewatchError
from wakewatch.models.columns import Ints, vessel_time_key
from wakewatch.models.history import History
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.due import Due
from wakewatch.tasks.frontier import find_frontier
from wakewatch.tasks.model_store import current_models, load_files
from wakewatch.tasks.planning import Plan, context_of, plan
from wakewatch.tasks.source import HOUR, INSTANT, Connection, Period, pull_history
from wakewatch.tasks.step import connect, step
from wakewatch.tasks.vessels import Vessels, refresh_vessels

BATCH_REPORTS, BATCH_HOURS = 5_000_000, 72
LONGEST_PAUSE = 6 * HOUR  # between due hours of one batch; any longer costs more than a new batch's context


class Scorer:
    """Holds the one connection on which the lock is held and all is written, and the models loaded."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self.connection, self.settings = connection, settings
        self._models: dict[Detector, tuple[int, Any]] = {}

    def write(self, detector: Detector, history: History, vessels: Vessels, due: Due) -> int:
        """Each detector is imported only when it has work, since TensorFlow takes seconds to load."""
        if detector == Detector.ANOMALY:
            from wakewatch.models.anomaly.model import AnomalyModel
            from wakewatch.tasks.anomaly_verdicts import write_verdicts

            return write_verdicts(self.connection, self._model(detector, due, AnomalyModel), history, due)
        from wakewatch.models.imitation.model import ImitationModel
        from wakewatch.tasks import imitation_verdicts as imitation

        model = self._model(detector, due, ImitationModel)
        windows = imitation.write_scores(self.connection, model, history, due)
        evidence_windows = self.settings.imitation.evidence_hours * 60 // model.preset.windowing.stride_min
        imitation.write_verdicts(self.connection, vessels, due, evidence_windows)
        return windows

    def _model(self, detector: Detector, due: Due, kind: Any) -> Any:
        if detector not in self._models or self._models[detector][0] != due.version:
            self._models[detector] = due.version, kind.from_files(load_files(self.connection, due.version))
        return self._models[detector][1]


@contextmanager
def sole_scorer(settings: Settings) -> Iterator[Scorer]:
    """Waits for any other scorer. The lock ends with the connection, so a killed scorer holds up no one."""
    with connect(settings) as connection:
        connection.execute(query("progress.lock"))
        try:
            yield Scorer(connection, settings)
        finally:
            if not connection.closed:
                connection.execute(query("progress.unlock"))


@step
def plan_work(scorer: Scorer, until: datetime | None) -> Plan | None:
    """None where there are no reports yet."""
    models = current_models(scorer.connection)
    if not models:
        raise WakewatchError(
            "There is no model yet. Load reports with `wakewatch ingest FILE`, then run `wakewatch train`."
        )
    frontier = find_frontier(scorer.connection, until)
    return plan(scorer.connection, scorer.settings, models, frontier) if frontier else None


def next_batch(scorer: Scorer) -> Period | None:
    """The oldest due hours, as many as fit in memory."""
    connection, batch = scorer.connection, None
    for (hour,) in connection.execute(query("progress.due_hours"), {"most": BATCH_HOURS}).fetchall():
        longer = Period(batch.since if batch else hour, hour + HOUR)
        read = {
            "detectors": [each.value for each in Detector],
            **vars(context_of(Detector.IMITATION, longer)),
        }
        (reports,) = next(connection.execute(query("progress.reports_seen"), read))
        if batch and (reports > BATCH_REPORTS or hour - batch.until > LONGEST_PAUSE):
            break
        batch = longer
    return batch


@step
def score_batch(scorer: Scorer, batch: Period, frontier: datetime) -> Counter[Detector]:
    """Returns the number of windows written."""
    connection = scorer.connection
    keys: dict[tuple[Detector, int], list[Ints]] = defaultdict(list)
    for detector, version, hour, due in connection.execute(query("progress.due"), vars(batch), binary=True):
        keys[Detector(detector), version].append(
            vessel_time_key(np.array(due), np.array(int(hour.timestamp()) // 3600))
        )
    contexts = [context_of(detector, batch) for detector, _ in keys]
    context = Period(min(c.since for c in contexts), min(max(c.until for c in contexts), frontier + INSTANT))
    work = [
        (detector, Due(version, np.sort(np.concatenate(parts)), batch, min(batch.until, frontier)))
        for (detector, version), parts in keys.items()
    ]
    mmsi = np.unique(np.concatenate([due.vessels for _, due in work]))
    history = pull_history(connection, [context], mmsi)
    windows: Counter[Detector] = Counter()
    with connection.transaction():
        vessels = refresh_vessels(connection, mmsi, frontier)
        for detector, due in work:
            windows[detector] += scorer.write(detector, history, vessels, due)
        connection.execute(query("progress.done"), vars(batch))
    return windows
