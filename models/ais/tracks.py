"""Cleans reports, and turns them into tracks: cut at gaps, with one step at each whole minute.

A step depends only on the reports within `REACH_MIN` of it, so any period gives the same steps whether
it is read alone, with that margin, or as part of a longer one.

The loops are in track_loops.py. It is imported at first use, because numba is slow to load and every command
imports this module.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_S, is_position
from wakewatch.models.columns import Columns, Flags, Floats, Ints, vessel_time_key

UNDER_WAY_KN = 2.0
# Class B and vessels at rest report every 3 minutes; this bridges two lost reports.
MAX_GAP_S = 600.0
# Covers the next report, the one that shows whether that is a stray fix, and a step for a missing speed.
REACH_MIN = 22

# A hop is the move between two reports. It is impossible if the speed cannot explain it with these margins.
SPEED_FACTOR, SPEED_MARGIN_KN = 1.5, 10.0
UNREPORTED_SPEED_KN = 35.0
CLOCK_ERROR_S = 45.0  # receivers stamp the same report differently
FIX_ERROR_M = 150.0
LONG_RANGE_NO_SPEED = 63.0  # "not available" in message 27


@dataclass(frozen=True)
class Reports(Columns):
    """Position reports in any order. A value that is not available is NaN, or its AIS code."""

    mmsi: Ints
    time_s: Floats
    lon: Floats
    lat: Floats
    sog: Floats
    cog: Floats

    @cached_property
    def minute_key(self) -> Ints:
        return vessel_time_key(self.mmsi, (self.time_s // 60).astype(np.int64))


@dataclass(frozen=True)
class Tracks(Columns):
    """One row a step, sorted by vessel and minute."""

    mmsi: Ints
    minute: Ints  # since 1970
    lon: Floats
    lat: Floats
    speed_kn: Floats
    course_deg: Floats
    jump_m: Floats  # the longest impossible hop since the step before, else 0
    gap_s: Floats  # between the reports on either side
    first: Flags  # of its track

    @cached_property
    def key(self) -> Ints:
        return vessel_time_key(self.mmsi, self.minute)

    @cached_property
    def under_way(self) -> Flags:
        return self.speed_kn > UNDER_WAY_KN

    @cached_property
    def turn_deg(self) -> Floats:
        """Change of course since the step before, fading out at rest, where course is noise."""
        from wakewatch.models.ais import track_loops

        return track_loops.turns(self.course_deg, self.speed_kn, self.first)


@dataclass(frozen=True)
class Cut:
    """A track ends where two reports are further apart than this."""

    gap_s: float = MAX_GAP_S
    distance_m: float = math.inf


def longest_hop_m(speed_kn: Any, span_s: Any) -> Any:
    """The furthest that two reports can lie apart, given the reported speed and the time between them."""
    return (speed_kn * SPEED_FACTOR + SPEED_MARGIN_KN) * KNOT_M_S * (span_s + CLOCK_ERROR_S) + FIX_ERROR_M


def clean(reports: Reports) -> Reports:
    """Sorted by vessel and time, without repeats and reports that have no position, other codes made NaN."""
    from wakewatch.models.ais import track_loops

    lon, lat = reports.lon, reports.lat
    rows = np.flatnonzero(is_position(lon, lat))
    key = vessel_time_key(reports.mmsi[rows], reports.time_s[rows].astype(np.int64))
    order = np.argsort(key)
    rows, key = rows[order], key[order]
    # Reports of one second are ordered by their values, so that the order of arrival cannot matter.
    same = np.flatnonzero(key[1:] == key[:-1])
    tied = np.union1d(same, same + 1)
    ties = reports[rows[tied]]
    rows[tied] = rows[tied][np.lexsort((ties.cog, ties.sog, ties.lat, ties.lon, ties.time_s, key[tied]))]
    kept = reports[rows[~track_loops.repeats(rows, reports.mmsi, reports.time_s, lon, lat)]]
    kept.sog[(kept.sog < 0) | (kept.sog > 102.25) | (kept.sog == LONG_RANGE_NO_SPEED)] = np.nan
    kept.cog[(kept.cog < 0) | (kept.cog >= 360)] = np.nan
    return kept


def build_tracks(reports: Reports, cut: Cut = Cut()) -> Tracks:
    """The tracks of reports that `clean` has sorted."""
    from wakewatch.models.ais import track_loops

    r = reports
    steps, columns = track_loops.sample(
        r.mmsi, r.time_s, r.lon, r.lat, r.sog, r.cog, cut.gap_s, cut.distance_m
    )
    t = Tracks(*columns)[:steps]
    track_loops.fill_motion(t.lon, t.lat, t.speed_kn, t.course_deg, t.jump_m, t.first)
    return t
