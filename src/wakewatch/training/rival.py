"""The current model as a new one's rival: whether it can be loaded, and the hours to compare the two on."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.alerts import time_of
from wakewatch.models.genetic import Genome
from wakewatch.models.promotion import Metrics
from wakewatch.models.registry import LEARNED
from wakewatch.store.models import StoredModel, UnusableModelError, load_model
from wakewatch.training.sampling import TrainingData

TEST_SHARE, LEAST_TEST_HOURS, MOST_TEST_HOURS = 0.1, 3, 48  # to begin with
MOST_HELD_OUT_SHARE = 0.5  # of the hours, so that the new model has the rest to train on


@dataclass(frozen=True)
class Comparison:
    since: datetime  # the hours from then on are the test
    rival_metrics: Metrics
    held_out: bool  # whether the new model's training must leave them out


def load_rival(connection: Connection, detector: str, current: StoredModel) -> Any:
    """Raises `UnusableModelError`, also where the search could not start from its chromosome."""
    model = load_model(connection, detector, current.version)
    genes = current.metrics.get("chromosome") if isinstance(current.metrics, dict) else None
    if not _belongs_to(LEARNED[detector].genome(), genes):
        raise UnusableModelError(current.version, "has no usable chromosome in its metrics")
    return model


def _belongs_to(genome: Genome, genes: object) -> bool:
    """An unused gene is 0, so it is raised to its least value and then blanked again."""
    if not (isinstance(genes, list) and [type(gene) for gene in genes] == [int] * len(genome.low)):
        return False
    in_range = tuple(map(min, map(max, genes, genome.low), genome.high))
    return genome.blank_unused(in_range) == tuple(genes)


def find_comparison(
    settings: Settings,
    detector: str,
    data: TrainingData,
    rival: Any,
    seen_until: datetime,
    may_hold_out: bool,
) -> Comparison | None:
    """The fewest newest hours that have enough cases, or else the most cases. None if none can tell."""
    learned, best = LEARNED[detector], None
    fair = learned.is_fair_on_seen_hours(rival, settings.of(detector))
    share = 1 if fair else MOST_HELD_OUT_SHARE * may_hold_out
    for widenings, since in enumerate(_test_starts(data, seen_until, share)):
        metrics = learned.validate(rival, data.since(since), settings.of(detector))
        if metrics.cases > (best.rival_metrics.cases if best else 0):
            best = Comparison(since, metrics, held_out=may_hold_out and not (fair and widenings))
        if metrics.cases >= learned.enough_cases:
            break
    return best


def _test_starts(data: TrainingData, seen_until: datetime, most_share: float) -> Iterator[datetime]:
    """Each leaves twice as many of the newest hours as the last, up to a share of all.

    Where possible, the first leaves only hours that the current model never saw.
    """
    hours = [time_of(hour * 60) for hour in np.unique(data.history.reports.time_s // 3600)]
    count = min(max(round(TEST_SHARE * len(hours)), LEAST_TEST_HOURS), MOST_TEST_HOURS)
    if (unseen := sum(hour >= seen_until for hour in hours)) >= LEAST_TEST_HOURS:
        count = min(count, unseen)
    most = int(most_share * len(hours))
    while count < most:
        yield hours[-count]
        count *= 2
    if most:
        yield hours[-most]
