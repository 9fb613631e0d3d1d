"""Compares the last whole hour of the feed with the usual traffic, and records the areas that are quiet."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Connection

from wakewatch.models.ais.quiet_areas import (
    COMPARED_DAYS,
    HourOfTraffic,
    QuietArea,
    comparable_hours,
    low_traffic_share,
    quiet_areas,
)
from wakewatch.periods import HOUR, hour_of
from wakewatch.store.copy import unpack_array
from wakewatch.store.problems import Problem, record_problems
from wakewatch.store.session import run

NEARLY_WHOLE = timedelta(minutes=5)
# A nation's coast always has some quiet creek. An area is a fault when it lacks this share of the feed's
# vessels, or this number of them.
FAULT_SHARE, FAULT_VESSELS = 0.01, 50
MOST_NAMED = 10


def last_whole_hour(frontier: datetime) -> datetime:
    return hour_of(frontier + NEARLY_WHOLE) - HOUR


def remember_traffic(
    connection: Connection, hours: Iterable[HourOfTraffic], frontier: datetime, anew: bool = False
) -> None:
    """An hour stays as first seen, since the hour that it is compared with also lacks its late reports."""
    for each in hours:
        if each.hour <= last_whole_hour(frontier):
            run(connection, "health.remember_traffic", anew=anew, **vars(each))


def watch_feed(connection: Connection, frontier: datetime, fresh: HourOfTraffic | None) -> None:
    """`fresh` is the last whole hour, if this run has read it."""
    hour = last_whole_hour(frontier)
    known = run(connection, "health.traffic_hours", hour=hour, span=timedelta(COMPARED_DAYS)).scalars()
    compared = comparable_hours(hour, list(known))
    stored = {
        start: HourOfTraffic(start, reports, unpack_array(cells, "i4"))
        for start, reports, cells in run(connection, "health.traffic", hours=[hour, *compared])
    }
    now, details, minor = fresh or stored.get(hour, HourOfTraffic(hour, 0, np.zeros(0, np.int32))), {}, []
    if earlier := [stored[each] for each in compared]:
        if (share := low_traffic_share(now, earlier)) is not None:
            details["all"] = (
                f"The feed has {share:.0%} of its usual traffic for the hour. A provider may be down."
            )
        least = min(FAULT_SHARE * max(len(each.cells) for each in earlier), FAULT_VESSELS)
        for area in quiet_areas(now, earlier)[:MOST_NAMED]:
            # To the degree, so that an area whose edge shifts is not told of again.
            subject = f"{(area.south + area.north) // 2:.0f} {(area.west + area.east) // 2:.0f}"
            if subject not in details:
                details[subject] = _describe(connection, area)
                minor += [subject] * (area.usual_vessels - area.vessels < least)
    run(connection, "health.note_outage", hour=hour, goes_on=len(details) > len(minor))
    record_problems(connection, Problem.THIN_FEED, details, minor)


def _describe(connection: Connection, area: QuietArea) -> str:
    zone = run(connection, "health.zone_in", **vars(area)).scalar()
    return (
        f"The area {area}{f' (around {zone})' if zone else ''} has gone quiet: {area.vessels:,} vessels "
        f"heard in the last whole hour, where {area.usual_vessels:,.0f} are usual. Its receiver may be down."
    )
