"""Finds the areas in which far fewer vessels are heard than is usual at that hour, as when a receiver dies.

Vessels are counted in cells of a quarter of a degree, and compared at three sizes of cell, so that both one
harbour and a thinly sailed ocean are covered.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from wakewatch.models.ais.geometry import is_position
from wakewatch.models.columns import Floats, Ints

CELL_DEG = 0.25
ROWS = int(180 / CELL_DEG) + 1
CELL_SIZES = 16, 4, 1  # in cells, largest first
COMPARED_DAYS, LEAST_DAYS = 28, 2
# On real traffic an area seldom falls below a quarter, or the whole below a third, unless reception fails.
AREA_SHARE, WHOLE_SHARE = 0.25, 0.35
LEAST_VESSELS = 10
CHANCE_DEVIATIONS = 4  # of a Poisson count, which a small port's traffic varies by


@dataclass(frozen=True)
class HourOfTraffic:
    hour: datetime
    reports: int
    cells: Ints  # one for each vessel heard


@dataclass(frozen=True)
class QuietArea:
    west: float
    south: float
    east: float
    north: float
    vessels: int
    usual_vessels: float

    def __str__(self) -> str:
        south, north = (f"{abs(lat):g}°{'NS'[lat < 0]}" for lat in (self.south, self.north))
        west, east = (f"{abs(lon):g}°{'EW'[lon < 0]}" for lon in (self.west, self.east))
        return f"{south} to {north}, {west} to {east}"


def cells_of(lon: Floats, lat: Floats) -> Ints:
    """Positions that are not available are left out."""
    known = is_position(lon, lat)
    return ((lon[known] + 180) // CELL_DEG * ROWS + (lat[known] + 90) // CELL_DEG).astype(np.int32)


def comparable_hours(hour: datetime, known: Sequence[datetime]) -> list[datetime]:
    """The same hour on earlier working days or weekends, or on any earlier day, or else the last 24 hours."""
    same_time = [each for each in known if each < hour and each.hour == hour.hour]
    same_day = [each for each in same_time if (each.weekday() >= 5) == (hour.weekday() >= 5)]
    if len(same_day) >= LEAST_DAYS:
        return same_day
    return same_time or sorted(each for each in known if each < hour)[-24:]


def low_traffic_share(now: HourOfTraffic, earlier: Sequence[HourOfTraffic]) -> float | None:
    """The share of the usual traffic, if the feed as a whole has far fewer vessels, or reports of each."""
    vessels, usual = len(now.cells), float(np.median([len(each.cells) for each in earlier]))
    if vessels < min(WHOLE_SHARE * usual, max(usual - CHANCE_DEVIATIONS * usual**0.5, usual / 5)):
        return vessels / usual
    usual_rate = np.median([each.reports / max(len(each.cells), 1) for each in earlier])
    return share if vessels and (share := now.reports / vessels / usual_rate) < WHOLE_SHARE else None


def quiet_areas(now: HourOfTraffic, earlier: Sequence[HourOfTraffic]) -> list[QuietArea]:
    """Those that lack most vessels first. A part of a quiet area is not named again."""
    hours = [now, *earlier]
    cells, each_cell = np.unique(np.concatenate([each.cells for each in hours]), return_inverse=True)
    counts = np.zeros((len(cells), len(hours)), int)
    np.add.at(counts, (each_cell, np.repeat(np.arange(len(hours)), [len(each.cells) for each in hours])), 1)
    return sorted(_quiet(cells, counts, CELL_SIZES), key=lambda area: area.vessels - area.usual_vessels)


def _quiet(cells: Ints, counts: Ints, sizes: Sequence[int]) -> Iterator[QuietArea]:
    """`counts` is [cell, hour], with the hour that is judged first."""
    columns, rows = np.divmod(cells, ROWS)
    blocks = columns // sizes[0] * ROWS + rows // sizes[0]
    for block in np.unique(blocks):
        inside = blocks == block
        vessels, *before = counts[inside].sum(axis=0)
        if (usual := float(np.median(before))) < LEAST_VESSELS:
            continue
        if vessels < AREA_SHARE * usual:
            west, east = np.array([columns[inside].min(), columns[inside].max() + 1]) * CELL_DEG - 180
            south, north = np.array([rows[inside].min(), rows[inside].max() + 1]) * CELL_DEG - 90
            yield QuietArea(float(west), float(south), float(east), float(north), int(vessels), usual)
        elif sizes[1:]:
            yield from _quiet(cells[inside], counts[inside], sizes[1:])
