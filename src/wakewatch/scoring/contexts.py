"""Which hours of reports bear on which hours of verdicts, from the contexts that the detectors declare.

Each learned detector has a record of progress of its own. The rules share one, under the name `ALL_RULES`.
"""

import math
from collections.abc import Iterable
from datetime import timedelta
from functools import cache

from wakewatch.models.registry import DETECTORS, RULES
from wakewatch.periods import Period

ALL_RULES = "rules"


def context_of(detectors: Iterable[str], period: Period) -> Period:
    """The reports on which these detectors' findings in a period depend."""
    before_min, after_min = map(max, zip(*map(_reach_min, detectors), strict=True))
    return Period(period.since - timedelta(minutes=before_min), period.until + timedelta(minutes=after_min))


def hours_reached(detector: str) -> range:
    """The hours whose findings depend on an hour of reports, counted from that hour."""
    before_min, after_min = _reach_min(detector)
    return range(-math.ceil(after_min / 60), math.ceil(before_min / 60) + 1)


@cache
def _reach_min(detector: str) -> tuple[int, int]:
    contexts = [each.context for each in (RULES.values() if detector == ALL_RULES else [DETECTORS[detector]])]
    return max(each.before_min for each in contexts), max(each.after_min for each in contexts)
