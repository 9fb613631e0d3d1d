"""Spans of time, and the clock hours by which work is counted."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from wakewatch.errors import WakewatchError

HOUR, INSTANT = timedelta(hours=1), timedelta(microseconds=1)
# No AIS archive is older. Earlier times come from receivers whose clock was never set.
LONG_AGO, FAR_AHEAD = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime  # not included

    def hours(self) -> Iterator[datetime]:
        """The clock hours that it touches."""
        first = hour_of(self.since)
        return (first + n * HOUR for n in range(-((first - self.until) // HOUR)))

    def whole_hours(self) -> "Period":
        return Period(hour_of(self.since), hour_of(self.until - INSTANT) + HOUR)


ALL_TIME = Period(LONG_AGO, FAR_AHEAD)


def aware(time: datetime | None) -> datetime | None:
    """A time given without a zone is in UTC."""
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


def hour_of(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def period_between(since: datetime, until: datetime) -> Period:
    """As a user gave it."""
    period = Period(aware(since) or since, aware(until) or until)
    if period.until <= period.since:
        raise WakewatchError(f"--since {since.isoformat()} must be before --until {until.isoformat()}.")
    return period
