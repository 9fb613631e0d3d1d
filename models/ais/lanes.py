"""Learns the lanes from tracks, and looks up the usual traffic round any step.

Lanes record where vessels have gone, on what course, at what speed, and where they stopped. They consist of
passages, one for each vessel, cell and direction, at three cell sizes. A cell holds a limited number of them,
so size and lookup time grow with the area only. A lookup skips the vessel's own passages, so that no track is
compared with itself.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from wakewatch.models.ais.geometry import METRES_PER_DEGREE, wrap
from wakewatch.models.ais.jit import compiled, inlined
from wakewatch.models.ais.ships import Declarations, ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.columns import Columns, Flags, Floats, Ints, run_starts, stable_hash

CELL_M = (500.0, 2000.0, 8000.0)  # a channel, an approach, open sea
SCALE_SHIFT, BAND_SHIFT = 40, 20  # a cell's number holds its size, its band of latitude and its column
SECTORS = 6  # of the compass
MOST_MOVING, MOST_RESTING = 24, 8  # passages a cell
RESTING_KN = 1.0
RESTING_STRIDE_MIN = 5
PASSAGE_REACH = 0.4  # of a cell: how far a passage stands for its track, ahead and astern
ALIGNED = math.cos(math.radians(40))


class Usual(IntEnum):
    """What a lookup gives for each cell size. Amounts are passages, weighted by nearness."""

    MOVING = 0
    ALONG = 1  # moving the same way
    AGAINST = 2
    RESTING = 3
    LOG_SPEED = 4  # mean of log(1 + knots), aligned traffic counting most
    LOG_SPEED_SPREAD = 5
    TURNING = 6  # mean of log(1 + degrees a minute)
    ASIDE_M = 7  # to the nearest passage, at most the cell size
    SAME_CLASS_MOVING = 8  # moving, and of the class asked about
    SAME_CLASS_LOG_SPEED = 9
    AXIS_DEG = 10  # the line along which traffic runs, 0 to 180
    STARBOARD_M = 11  # from the step to the middle of the traffic
    WIDTH_M = 12  # the spread of the traffic about that middle


MEASURES, CLASSES = len(Usual), len(ShipClass)


class Traffic(NamedTuple):
    usual: Floats  # [step, cell size, Usual]
    by_class: Floats  # [step, cell size, moving or resting, ShipClass]


@dataclass(frozen=True)
class Lanes(Columns):
    """One row a passage, sorted by cell."""

    cell: Ints
    mmsi: Ints
    ship_class: Ints
    lon: Floats
    lat: Floats
    east: Floats  # unit vector of the course; zero at rest
    north: Floats
    log_speed: Floats
    turning: Floats

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        starts = np.flatnonzero(run_starts(self.cell))
        return self.cell[starts], np.append(starts, len(self))

    @property
    def in_smallest_cells(self) -> Flags:
        return self.cell >> SCALE_SHIFT == 0

    def near(
        self, steps: Tracks, exclude_mmsi: Ints | None = None, ship_class: Ints | None = None
    ) -> Traffic:
        """The usual traffic round each step, without the vessel `exclude_mmsi`: by default the step's own."""
        mmsi = (steps.mmsi if exclude_mmsi is None else exclude_mmsi).astype(np.int32)
        classes = (np.zeros(len(steps)) if ship_class is None else ship_class).astype(np.int8)
        passages = tuple(self.arrays().values())[1:]
        return Traffic(
            *_near(*self._index, passages, (steps.lon, steps.lat, steps.course_deg, mmsi, classes))
        )


def learn_lanes(tracks: Tracks, declarations: Declarations) -> Lanes:
    resting = tracks.speed_kn < RESTING_KN
    rows = np.flatnonzero((tracks.jump_m == 0) & (~resting | (tracks.minute % RESTING_STRIDE_MIN == 0)))
    steps, resting = tracks[rows], resting[rows]
    course = np.radians(steps.course_deg)
    values = {
        "lon": steps.lon,
        "lat": steps.lat,
        "east": np.sin(course) * ~resting,
        "north": np.cos(course) * ~resting,
        "log_speed": np.log1p(steps.speed_kn),
        "turning": np.log1p(np.abs(tracks.turn_deg[rows])),
    }
    sector = np.where(resting, SECTORS, steps.course_deg // (360 / SECTORS) % SECTORS).astype(np.int64)
    parts = []
    for scale in range(len(CELL_M)):
        cell = _cells(steps.lon, steps.lat, scale)
        order = np.argsort(cell * 8 + sector, kind="stable")  # stable: each vessel's steps stay together
        starts = np.flatnonzero(run_starts(cell[order], sector[order], steps.mmsi[order]))
        count, first = np.diff(starts, append=len(order)), order[starts]
        mean = {k: (np.add.reduceat(v[order], starts) / count).astype(np.float32) for k, v in values.items()}
        length: Any = np.maximum(np.hypot(mean["east"], mean["north"]), 1e-6)
        mean["east"], mean["north"] = mean["east"] / length, mean["north"] / length
        mmsi = steps.mmsi[first]
        passages = Lanes(cell[first], mmsi, declarations.at(mmsi, steps.minute[first]), **mean)
        parts.append(_limit_per_cell(passages, resting[first]))
    return Lanes.join(parts)


def _limit_per_cell(passages: Lanes, resting: Any) -> Lanes:
    group = passages.cell * 2 + resting
    order = np.lexsort((stable_hash(passages.cell + passages.mmsi), group))
    place = np.arange(len(order))
    place -= np.maximum.accumulate(place * run_starts(group[order]))
    return passages[order[place < np.where(resting[order], MOST_RESTING, MOST_MOVING)]]


@inlined
def _band(lat: float, scale: int) -> int:
    return int((lat + 90) * METRES_PER_DEGREE / CELL_M[scale]) + 1


@inlined
def _band_cells(lon: float, band: int, scale: int) -> tuple[int, int, int]:
    """A band of latitude is cut into square cells: its first cell, their number, and the one at `lon`."""
    lat = (band - 0.5) * CELL_M[scale] / METRES_PER_DEGREE - 90
    count = max(3, int(360 * METRES_PER_DEGREE * math.cos(math.radians(lat)) / CELL_M[scale]))
    return (scale << SCALE_SHIFT) + (band << BAND_SHIFT), count, int((lon + 180) / 360 * count) % count


@compiled
def _cells(lon: Any, lat: Any, scale: int) -> Any:
    cells = np.empty(len(lon), np.int64)
    for i in range(len(lon)):
        first, _, column = _band_cells(lon[i], _band(lat[i], scale), scale)
        cells[i] = first + column
    return cells


@njit(cache=True, nogil=True, fastmath=True)
def _near(cells: Any, bounds: Any, passages: Any, query: Any) -> Any:
    """Sums the passages in the nine cells round each step. Distances are in cell sizes.

    SciPy's k-d tree takes about as long as this whole loop just to list the pairs of step and passage.
    """
    mmsi, ship_class, lons, lats, easts, norths, log_speeds, turnings = passages
    lon, lat, course_deg, exclude_mmsi, own_class = query
    out = np.zeros((len(lon), len(CELL_M), MEASURES), np.float32)
    by_class = np.zeros((len(lon), len(CELL_M), 2, CLASSES), np.float32)
    spans = np.zeros((9, 2), np.int64)
    for scale in range(len(CELL_M)):
        size_m = CELL_M[scale]
        for i in range(len(lon)):
            for b in range(3):
                first, count, column = _band_cells(lon[i], _band(lat[i], scale) + b - 1, scale)
                at = 0
                for c in range(3):
                    cell = first + (column + c - 1) % count
                    if c == 0 or cell == first:
                        at = int(np.searchsorted(cells, cell))
                    found = at < len(cells) and cells[at] == cell
                    spans[3 * b + c, 0], spans[3 * b + c, 1] = bounds[at], bounds[at + found]
                    at += found

            course = math.radians(course_deg[i])
            own_east, own_north = math.sin(course), math.cos(course)
            y_scale = METRES_PER_DEGREE / size_m
            x_scale = y_scale * math.cos(math.radians(lat[i]))
            moving = along = against = resting = turning = class_moving = class_speed = 0.0
            total = speed = speed_squared = axis_x = axis_y = abeam = abeam_squared = 0.0
            aside = 1.0
            for span in range(9):
                for p in range(spans[span, 0], spans[span, 1]):
                    x, y = wrap(lons[p] - lon[i]) * x_scale, (lats[p] - lat[i]) * y_scale
                    distance = x * x + y * y
                    if distance >= 1 or mmsi[p] == exclude_mmsi[i]:
                        continue
                    weight, is_same_class = (1 - distance) ** 2, ship_class[p] == own_class[i]
                    east, north = easts[p], norths[p]
                    if east == 0 and north == 0:
                        resting += weight
                        by_class[i, scale, 1, ship_class[p]] += weight
                        continue
                    agreement = east * own_east + north * own_north
                    aligned = weight * max(0.0, abs(agreement) - ALIGNED) / (1 - ALIGNED)
                    along += aligned * (agreement > 0)
                    against += aligned * (agreement < 0)
                    relevance = 0.1 * weight + aligned * (1.0 if agreement > 0 else 0.3)
                    total += relevance
                    speed += relevance * log_speeds[p]
                    speed_squared += relevance * log_speeds[p] ** 2
                    moving += weight
                    by_class[i, scale, 0, ship_class[p]] += weight
                    turning += weight * turnings[p]
                    class_moving += weight * is_same_class
                    class_speed += weight * is_same_class * log_speeds[p]
                    axis_x += weight * 2 * east * north
                    axis_y += weight * (north * north - east * east)
                    beyond = max(0.0, abs(x * east + y * north) - PASSAGE_REACH)
                    aside = min(aside, (x * north - y * east) ** 2 + beyond * beyond)
                    starboard = x * own_north - y * own_east
                    abeam += relevance * starboard
                    abeam_squared += relevance * starboard * starboard

            usual = out[i, scale]
            usual[Usual.MOVING.value], usual[Usual.RESTING.value] = moving, resting
            usual[Usual.ALONG.value], usual[Usual.AGAINST.value] = along, against
            usual[Usual.SAME_CLASS_MOVING.value] = class_moving
            usual[Usual.ASIDE_M.value] = math.sqrt(aside) * size_m
            if moving > 0:
                mean = speed / total
                usual[Usual.LOG_SPEED.value] = mean
                usual[Usual.LOG_SPEED_SPREAD.value] = math.sqrt(max(0.0, speed_squared / total - mean * mean))
                middle = abeam / total
                usual[Usual.STARBOARD_M.value] = middle * size_m
                variance = max(0.0, abeam_squared / total - middle * middle)
                usual[Usual.WIDTH_M.value] = math.sqrt(variance) * size_m
                usual[Usual.TURNING.value] = turning / moving
                usual[Usual.AXIS_DEG.value] = math.degrees(math.atan2(axis_x, axis_y)) / 2 % 180
            if class_moving > 0:
                usual[Usual.SAME_CLASS_LOG_SPEED.value] = class_speed / class_moving
    return out, by_class
