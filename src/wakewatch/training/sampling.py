"""Chooses the reports to train on, and those to test a new model on, so that any period fits in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

import numpy as np

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.models.ais.history import History
from wakewatch.periods import HOUR, INSTANT, Period, hour_of
from wakewatch.scoring.evidence import reviewed
from wakewatch.source.frontier import find_frontier
from wakewatch.source.identities import Identities, pull_history
from wakewatch.source.reader import Source, open_source
from wakewatch.store.session import connect

# A period with more reports is sampled, in blocks long enough for the longest horizon of any feature.
MOST_REPORTS, MOST_TEST_REPORTS = 6_000_000, 2_000_000
BLOCK_HOURS = 8
TEST_SHARE, LEAST_TEST_HOURS, MOST_TEST_HOURS = 0.1, 3, 48


@dataclass(frozen=True)
class Sample:
    periods: list[Period]
    vessel_share: float  # under 1 only where a single block is too large


def training_period(source: Source, settings: Settings, until: datetime | None) -> Period:
    frontier = find_frontier(source, until)
    if frontier is None:
        before = f" up to {until.isoformat()}" if until else ""
        raise WakewatchError(
            f"There are no reports{before}. Load some with `wakewatch ingest FILE`, or, if they are in "
            "a table of your own, run `wakewatch check`."
        )
    return Period(frontier - timedelta(days=settings.training_days), frontier + INSTANT)


def newest_slices(source: Source, whole: Period, seen_until: datetime, most_share: float) -> Iterator[Period]:
    """What a retrained model can be tested on, each twice as long as the last, up to a share of the hours.

    Where possible, the first has only hours that the current model never saw.
    """
    hours = list(source.busy_hours(whole))
    count = min(max(round(TEST_SHARE * len(hours)), LEAST_TEST_HOURS), MOST_TEST_HOURS)
    if (unseen := sum(hour >= seen_until for hour in hours)) >= LEAST_TEST_HOURS:
        count = min(count, unseen)
    most = int(most_share * len(hours))
    while count < most:
        yield Period(hours[-count], whole.until)
        count *= 2
    if most:
        yield Period(max(hours[-most], whole.since), whole.until)


def sample_of(source: Source, whole: Period, most: int, seed: int) -> Sample:
    """The newest block, and others at random while they fit."""
    blocks, last = [], hour_of(whole.until - INSTANT)
    for _, group in groupby(source.busy_hours(whole), lambda hour: (last - hour) // (BLOCK_HOURS * HOUR)):
        hours = list(group)
        blocks.append(Period(max(hours[0], whole.since), min(hours[-1] + HOUR, whole.until)))
    if not blocks:
        return Sample([whole], 1)
    chosen, reports = [len(blocks) - 1], source.count(blocks[-1])
    share = min(1, most / max(reports, 1))
    for place in np.random.default_rng(seed).permutation(len(blocks) - 1):
        if (reports := reports + source.count(blocks[place])) > most:
            break
        chosen.append(place)
    return Sample([blocks[place] for place in sorted(chosen)], share)


def pull_sample(settings: Settings, sample: Sample) -> History:
    with connect(settings) as connection, open_source(settings) as source:
        history = pull_history(Identities(connection, source), sample.periods, share=sample.vessel_share)
        return replace(history, reviews=reviewed(connection))
