"""An alert, as a detector raises it."""

from dataclasses import dataclass
from datetime import UTC, datetime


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


def time_of(minute: int) -> datetime:
    return datetime.fromtimestamp(int(minute) * 60, UTC)
