"""Finds the latest time that the feed as a whole has reached, whatever a few vessels' clocks say."""

from datetime import UTC, datetime

from wakewatch.periods import HOUR, INSTANT, LONG_AGO, Period
from wakewatch.source.reader import Source

QUORUM = 2  # one vessel alone is never the feed, where there are others
CROWD = 200  # so many vessels in an hour are the feed, which spares a large one any further look
# After a pause, an hour needs this share of the vessels in the busiest of the hours last heard.
SHARE, HOURS_COMPARED = 0.1, 24
MOST_STRAY_HOURS = 200


def find_frontier(source: Source, until: datetime | None = None) -> datetime | None:
    """Not past `until` or the wall clock. None where there are no reports up to then."""
    now = datetime.now(UTC)
    newest, heard = _latest_hour(source, min(until or now, now), [])
    latest, strays = newest, list[int]()
    for _ in range(MOST_STRAY_HOURS):
        if latest is None:
            break
        if _is_the_feed(source, latest, len(heard)):
            return latest
        strays += heard
        latest, heard = _latest_hour(source, latest, strays)
    return newest  # a feed of single vessels has no strays


def _is_the_feed(source: Source, latest: datetime, vessels: int) -> bool:
    """A few vessels are, if they carry on from a busier feed without a pause, or have outlasted it."""
    if not QUORUM <= vessels < CROWD:
        return vessels >= CROWD
    paused = False
    for _ in range(HOURS_COMPARED):
        earlier, heard = _latest_hour(source, latest - HOUR, [])
        if earlier is None:
            break
        paused |= earlier < latest - 2 * HOUR
        if vessels < SHARE * len(heard):
            return not paused
        latest = earlier
    return True


def _latest_hour(source: Source, until: datetime, ignored: list[int]) -> tuple[datetime | None, list[int]]:
    """The latest report up to a time, and the vessels heard in the hour that ends with it."""
    found = source.latest(Period(LONG_AGO, until + INSTANT), ignored)
    if found is None:
        return None, []
    end = found + INSTANT
    return found, next(source.ask("source.heard", Period(end - HOUR, end)))[0]
