"""An alert, as a detector raises it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

DURATION = "{duration}"  # in a finding's reason, it becomes the length of the whole episode

Found = TypeVar("Found", bound=Any)


@dataclass(frozen=True)
class Alert:
    mmsi: int
    kind: str
    started_at: datetime
    ended_at: datetime
    key_at: datetime  # the moment to look at first, and the time of the position
    score: float  # 0.5 at the threshold, towards 1 for the clearest
    longitude: float
    latitude: float
    reason: str
    rule_zone: str | None = None  # whose rule was broken. Each zone has episodes of its own
    magnitude: float = 0.0  # how bad it is, in the detector's own unit, to compare with what a review saw


def chains(findings: Iterable[Found], gap: timedelta) -> Iterator[list[Found]]:
    """Each vessel's findings in order, split where more than the gap lies between them."""
    chain: list[Found] = []
    reach = None
    for found in sorted(
        findings, key=lambda f: (f.mmsi, f.started_at, f.ended_at, f.score, f.key_at, f.reason)
    ):
        if reach and (found.mmsi, found.started_at) > reach:
            yield chain
            chain = []
        chain.append(found)
        own_reach = found.mmsi, found.ended_at + gap
        reach = max(reach or own_reach, own_reach)
    if chain:
        yield chain


def time_of(minute: int) -> datetime:
    return datetime.fromtimestamp(int(minute) * 60, UTC)
