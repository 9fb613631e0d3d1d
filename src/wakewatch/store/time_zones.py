"""Finds the spelling of a time zone that PostgreSQL reads as Python does, by trying it on the server.

The name itself will not always do: `AT TIME ZONE 'CET'` has no summer time, a server may not know a newer
name, and its tzdata may be older or newer than this machine's.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any
from zoneinfo import TZPATH, ZoneInfo

import psycopg
from sqlalchemy import Connection

from wakewatch.clock_changes import clock_changes, offset_at
from wakewatch.store.session import run, transaction

WEEK, SECOND = timedelta(weeks=1), timedelta(seconds=1)
COMPARED_WEEKS = range(-52 * 10, 52)  # from now


def zone_for_sql(connection: Connection, zone: ZoneInfo) -> str:
    """For `AT TIME ZONE` and the setting `TimeZone`. It is right now, and for as long round now as any is."""
    now, offsets, agreed_for = datetime.now(UTC), offsets_to_compare(zone), {}
    for spelling in _spellings(zone):
        try:
            with transaction(connection):
                time = run(connection, "time_zones.nearest_disagreement", zone=spelling, **offsets).scalar()
        except psycopg.errors.InvalidParameterValue:  # the server does not know it
            continue
        if time is None:
            return spelling
        agreed_for[spelling] = abs(time - now) // SECOND
    return max(agreed_for, key=agreed_for.__getitem__)


def offsets_to_compare(zone: ZoneInfo) -> dict[str, Any]:
    """The times and offsets for the query `time_zones.nearest_disagreement`."""
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    times = [now + weeks * WEEK for weeks in COMPARED_WEEKS]
    for change in clock_changes(zone, times[0], times[-1]):
        times += [change.at - SECOND, change.at]
    return {"times": times, "offsets": [offset_at(zone, time) for time in times]}


def _spellings(zone: ZoneInfo) -> Iterator[str]:
    yield zone.key
    yield f":{zone.key}"  # the zone of that name, and not the abbreviation
    # The last line of a zone's file is its present rule, such as CET-1CEST,M3.5.0,M10.5.0/3.
    found = (path for folder in TZPATH if (path := Path(folder, zone.key)).is_file())
    rule = (next(found, None) or files("tzdata.zoneinfo") / zone.key).read_bytes().splitlines()[-1]
    yield rule.decode("ascii", "replace")
    offset = offset_at(zone, datetime.now(UTC))
    yield f"LOCAL{'-' if offset > timedelta() else '+'}{abs(offset)}"  # POSIX counts westwards
