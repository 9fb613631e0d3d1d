"""Chooses and reads the reports to train on, so that any period fits in memory."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.models.ais.history import History
from wakewatch.periods import HOUR, INSTANT, Period, hour_of
from wakewatch.source.connections import open_connections
from wakewatch.source.frontier import find_frontier
from wakewatch.source.reader import Source, open_source
from wakewatch.store.evidence import reviewed_alerts

# A period with more reports is sampled, in blocks long enough for the longest horizon of any feature.
MOST_REPORTS, BLOCK_HOURS = 6_000_000, 8


@dataclass(frozen=True)
class Sample:
    """Says which reports to read, so that a worker can read the same."""

    periods: list[Period]
    vessel_share: float  # under 1 only where a single block is too large

    @property
    def span(self) -> Period:
        return Period(self.periods[0].since, self.periods[-1].until)


@dataclass(frozen=True)
class TrainingData:
    sample: Sample
    history: History

    def before(self, time: datetime) -> "TrainingData":
        periods = [
            Period(each.since, min(each.until, time)) for each in self.sample.periods if each.since < time
        ]
        reports = self.history.reports[self.history.reports.time_s < time.timestamp()]
        return TrainingData(replace(self.sample, periods=periods), replace(self.history, reports=reports))

    def since(self, time: datetime) -> History:
        return replace(
            self.history, reports=self.history.reports[self.history.reports.time_s >= time.timestamp()]
        )


def pull_training_data(settings: Settings, until: datetime | None) -> TrainingData:
    """The `training_days` before the frontier."""
    with open_source(settings) as source:
        if not (frontier := find_frontier(source, until)):
            before = f" up to {until.isoformat()}" if until else ""
            raise WakewatchError(
                f"There are no reports{before}. Load some with `wakewatch ingest FILE`, or, if they are in "
                "a table of your own, run `wakewatch check`."
            )
        whole = Period(frontier - timedelta(days=settings.training_days), frontier + INSTANT)
        sample = sample_of(source, whole, MOST_REPORTS, settings.seed)
    return TrainingData(sample, pull_sample(settings, sample))


def sample_of(source: Source, whole: Period, most: int, seed: int) -> Sample:
    """The newest block, and others at random while they fit."""
    blocks, last = [], hour_of(whole.until - INSTANT)
    for _, group in groupby(source.busy_hours(whole), lambda hour: (last - hour) // (BLOCK_HOURS * HOUR)):
        hours = list(group)
        blocks.append(Period(max(hours[0], whole.since), min(hours[-1] + HOUR, whole.until)))
    chosen, reports = [len(blocks) - 1], source.count(blocks[-1])
    share = min(1, most / max(reports, 1))
    for place in np.random.default_rng(seed).permutation(len(blocks) - 1):
        if (reports := reports + source.count(blocks[place])) > most:
            break
        chosen.append(place)
    return Sample([blocks[place] for place in sorted(chosen)], share)


def pull_sample(settings: Settings, sample: Sample) -> History:
    with open_connections(settings) as connections:
        history = connections.pull_history(sample.periods, sample.vessel_share)
        return replace(history, reviews=reviewed_alerts(connections.store))
