"""The moments at which a time zone changes its clocks, which `zoneinfo` knows but does not list.

With them SQL can convert local times by this machine's rules. The server's own may differ: it takes CET for
a fixed offset, may not know a newer name, and has its own edition of tzdata.
"""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

DAY_S = 86_400  # no zone changes its clocks twice in a day


@dataclass(frozen=True)
class ClockChange:
    at: datetime
    offset_before: timedelta
    offset_after: timedelta

    @property
    def unclear(self) -> tuple[datetime, datetime]:
        """From and until which local time the clocks repeat or skip."""
        first, last = sorted(wall_clock(self.at, each) for each in (self.offset_before, self.offset_after))
        return first, last


def wall_clock(time: datetime, offset: timedelta) -> datetime:
    """What a clock with this offset shows, without a zone."""
    return time.astimezone(UTC).replace(tzinfo=None) + offset


def offset_at(zone: ZoneInfo, time: datetime) -> timedelta:
    return time.astimezone(zone).utcoffset() or timedelta()


def clock_changes(zone: ZoneInfo, since: datetime, until: datetime) -> list[ClockChange]:
    years = range(since.astimezone(UTC).year - 1, until.astimezone(UTC).year + 1)
    return [change for year in years for change in _changes_in(zone, year) if since <= change.at <= until]


@cache
def _changes_in(zone: ZoneInfo, year: int) -> list[ClockChange]:
    def offset(time_s: int) -> timedelta:
        return offset_at(zone, datetime.fromtimestamp(time_s, UTC))

    first_s, last_s = (int(datetime(each, 1, 1, tzinfo=UTC).timestamp()) for each in (year, year + 1))
    changes, before = [], offset(first_s)
    for day_s in range(first_s, last_s, DAY_S):
        if (after := offset(day_s + DAY_S)) != before:
            at_s = day_s + bisect_left(range(day_s, day_s + DAY_S), True, key=lambda s: offset(s) == after)
            changes.append(ClockChange(datetime.fromtimestamp(at_s, UTC), before, after))
        before = after
    return changes
