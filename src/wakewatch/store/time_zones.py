"""Finds the spelling of a time zone that PostgreSQL reads as Python does, by trying it on the server.

The name itself will not always do: `AT TIME ZONE 'CET'` has no summer time, a server may not know a newer
name, and its tzdata may be older or newer than this machine's.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from zoneinfo import TZPATH, ZoneInfo

import psycopg

from wakewatch.clock_changes import clock_changes, offset_at
from wakewatch.source.connection import SourceReader
from wakewatch.sql import query
from wakewatch.store.session import Connection

WEEK, SECOND = timedelta(weeks=1), timedelta(seconds=1)
COMPARED_WEEKS = range(-52 * 10, 52)  # from now


def zone_for_sql(connection: Connection, zone: ZoneInfo) -> str:
    """For `AT TIME ZONE` and the setting `TimeZone`. It is right now, and for as long round now as any is."""
    now, agreed_for = datetime.now(UTC), {}
    for spelling in _spellings(zone):
        try:
            with connection.transaction():
                time = nearest_disagreement(connection, zone, spelling)
        except psycopg.errors.InvalidParameterValue:  # the server does not know it
            continue
        if time is None:
            return spelling
        agreed_for[spelling] = abs(time - now) // SECOND
    return max(agreed_for, key=agreed_for.__getitem__)


def nearest_disagreement(server: Connection | SourceReader, zone: ZoneInfo, spelling: str) -> datetime | None:
    """The time nearest to now at which the server's offset for the spelling is not the zone's."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    times = [now + weeks * WEEK for weeks in COMPARED_WEEKS]
    for change in clock_changes(zone, times[0], times[-1]):
        times += [change.at - SECOND, change.at]
    values = {"zone": spelling, "times": times, "offsets": [offset_at(zone, time) for time in times]}
    found = server.execute(query("time_zones.nearest_disagreement"), values).fetchone()
    return found[0] if found else None


def _spellings(zone: ZoneInfo) -> Iterator[str]:
    yield zone.key
    yield f":{zone.key}"  # the zone of that name, and not the abbreviation
    # The last line of a zone's file is its present rule, such as CET-1CEST,M3.5.0,M10.5.0/3.
    found = (path for folder in TZPATH if (path := Path(folder, zone.key)).is_file())
    rule = (next(found, None) or files("tzdata.zoneinfo") / zone.key).read_bytes().splitlines()[-1]
    yield rule.decode("ascii", "replace")
    offset = offset_at(zone, datetime.now(UTC))
    yield f"LOCAL{'-' if offset > timedelta() else '+'}{abs(offset)}"  # POSIX counts westwards
