"""Compares each hour's reports with what was seen before, and makes due the windows that they bear on.

No cursor moves through the reports, so it does not matter when or in what order they arrived.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from wakewatch.models.ais.quiet_areas import HourOfTraffic, cells_of
from wakewatch.models.columns import Ints
from wakewatch.periods import HOUR, INSTANT, Period
from wakewatch.scoring.contexts import hours_reached
from wakewatch.scoring.losses import Counts
from wakewatch.source.identities import Identities
from wakewatch.source.reader import is_scored
from wakewatch.store.copy import unpack_array
from wakewatch.store.progress import add_due
from wakewatch.store.session import run

CLASS_MARKS_MIN = np.arange(0, 60, 5)  # the times in an hour at which any window reads a vessel's class
CHUNK_HOURS = 24


@dataclass(frozen=True)
class Digest:
    hour: datetime
    reports: int  # of any sender
    vessels: Ints
    digests: Ints
    cells: Ints  # where the vessels were

    @property
    def counts(self) -> Counts:
        return Counts(self.reports, len(self.vessels))

    @property
    def traffic(self) -> HourOfTraffic:
        return HourOfTraffic(self.hour, self.reports, self.cells)


def read_digests(identities: Identities, hours: list[datetime], frontier: datetime) -> Iterator[list[Digest]]:
    """Of these hours, which are in order, a bounded number at a time."""
    for start in range(0, len(hours), CHUNK_HOURS):
        chunk, found, cells = hours[start : start + CHUNK_HOURS], [], {}
        for hour in chunk:
            period = Period(hour, min(hour + HOUR, frontier + INSTANT))
            columns = next(identities.source.ask("source.digests", period, binary=True))
            *senders, lon, lat = map(unpack_array, columns, ("i4", "i8", "i8", "f8", "f8"))
            found.append(np.array(senders, np.int64))
            cells[hour] = cells_of(lon, lat)
        heard = np.unique(np.concatenate([vessels for vessels, _, _ in found]))
        identities.complete(Period(hours[0], hours[-1] + HOUR), heard)
        declarations = identities.declarations(Period(chunk[0], chunk[-1] + HOUR), heard)
        digests = []
        for hour, heard_in_hour in zip(chunk, found, strict=True):
            vessels, counts, hashes = heard_in_hour[:, is_scored(heard_in_hour[0])]
            marks = np.tile(int(hour.timestamp()) // 60 + CLASS_MARKS_MIN, len(vessels))
            classes = declarations.at(vessels.repeat(len(CLASS_MARKS_MIN)), marks)
            declared = classes.reshape(-1, len(CLASS_MARKS_MIN)) @ 16 ** np.arange(len(CLASS_MARKS_MIN))
            hashes = hashes ^ declared ^ (counts << 48)
            digests.append(Digest(hour, int(heard_in_hour[1].sum()), vessels, hashes, cells[hour]))
        yield digests


def make_due(
    connection: Connection, detector: str, version: int | None, digests: list[Digest], scored: list[Period]
) -> None:
    """Only hours from the start to the end, inclusive, of a `scored` period become due."""
    due: dict[datetime, list[Ints]] = defaultdict(list)
    for now in digests:
        key = {"detector": detector, "hour": now.hour}
        reports, *before = run(connection, "progress.seen", **key).first() or (0, None, None)
        vessels, hashes = map(unpack_array, before, ("i4", "i8"))
        _, old, new = np.intersect1d(vessels, now.vessels, assume_unique=True, return_indices=True)
        same = vessels[old][hashes[old] == now.digests[new]]
        changed = np.setdiff1d(np.union1d(vessels, now.vessels), same, assume_unique=True)
        if len(changed) or reports != now.reports:
            run(
                connection,
                "progress.see",
                reports=now.reports,
                vessels=now.vessels,
                digests=now.digests,
                **key,
            )
        if len(changed):
            for shift in hours_reached(detector):
                due[now.hour + shift * HOUR].append(changed)
    for hour, parts in due.items():
        # An hour past the frontier becomes due through its own reports, once it has any.
        if any(period.since <= hour <= period.until for period in scored):
            add_due(connection, detector, version, hour, np.unique(np.concatenate(parts)))
