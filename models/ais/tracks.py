"""Reports become tracks: cleaned, cut at gaps, and sampled on the clock's whole minutes.

A step depends only on the reports within `REACH_MIN` of it, so any period gives the same steps whether
it is read alone, with that margin, or as part of a longer one.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit

from wakewatch.models.ais.geometry import KNOT_M_MIN, KNOT_M_S, offset_m, wrap
from wakewatch.models.columns import Columns, Flags, Floats, Ints, vessel_time_key

UNDER_WAY_KN = 2.0
# Class B and vessels at rest report every 3 minutes; this bridges two lost reports.
MAX_GAP_S = 600.0
# The next report, the one that shows whether it is a stray fix, and the step that gives a missing speed.
REACH_MIN = 22

# A hop is impossible when it is longer than the vessel's own speed allows, by these generous margins.
SPEED_FACTOR, SPEED_MARGIN_KN = 1.5, 10.0
UNREPORTED_SPEED_KN = 35.0
CLOCK_ERROR_S = 45.0  # receivers stamp the same report differently
FIX_ERROR_M = 150.0
# Receivers pass on one report within this time. More repeats than this are a position that has frozen.
REPEAT_S, MOST_REPEATS = 15.0, 2
LONG_RANGE_NO_SPEED = 63.0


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
        return _turns(self.course_deg, self.speed_kn, self.first)


@dataclass(frozen=True)
class Cut:
    """A track ends where two reports are further apart than this."""

    gap_s: float = MAX_GAP_S
    distance_m: float = math.inf


def clean(reports: Reports) -> Reports:
    """Sorted by vessel and time, without repeats and reports that have no position, other codes made NaN."""
    lon, lat = reports.lon, reports.lat
    rows = np.flatnonzero((np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0)))
    key = vessel_time_key(reports.mmsi[rows], reports.time_s[rows].astype(np.int64))
    order = np.argsort(key)
    rows, key = rows[order], key[order]
    # Reports of one second are ordered by their values, so that the order of arrival cannot matter.
    same = np.flatnonzero(key[1:] == key[:-1])
    tied = np.union1d(same, same + 1)
    ties = reports[rows[tied]]
    rows[tied] = rows[tied][np.lexsort((ties.cog, ties.sog, ties.lat, ties.lon, ties.time_s, key[tied]))]
    kept = reports[rows[~_repeats(rows, reports.mmsi, reports.time_s, lon, lat)]]
    kept.sog[(kept.sog < 0) | (kept.sog > 102.25) | (kept.sog == LONG_RANGE_NO_SPEED)] = np.nan
    kept.cog[(kept.cog < 0) | (kept.cog >= 360)] = np.nan
    return kept


@njit(cache=True, nogil=True)
def _repeats(rows: Any, mmsi: Any, time_s: Any, lon: Any, lat: Any) -> Any:
    repeat = np.zeros(len(rows), np.bool_)
    for n, i in enumerate(rows):
        earlier, last_s = 0, np.inf
        for m in range(n - 1, -1, -1):
            j = rows[m]
            if mmsi[j] != mmsi[i] or time_s[i] - time_s[j] > REPEAT_S or earlier > MOST_REPEATS:
                break
            if lon[j] == lon[i] and lat[j] == lat[i] and time_s[j] != last_s:
                earlier, last_s = earlier + 1, time_s[j]
                repeat[n] |= time_s[j] == time_s[i]
            elif n - m > 50:  # no transponder is so quick
                break
        repeat[n] |= 0 < earlier <= MOST_REPEATS
    return repeat


def build_tracks(reports: Reports, cut: Cut = Cut()) -> Tracks:
    """The tracks of reports that `clean` has sorted."""
    r = reports
    columns = _sample(r.mmsi, r.time_s, r.lon, r.lat, r.sog, r.cog, cut.gap_s, cut.distance_m)
    tracks = Tracks(*columns)
    _fill_motion(tracks.lon, tracks.lat, tracks.speed_kn, tracks.course_deg, tracks.jump_m, tracks.first)
    return tracks


@njit(cache=True, inline="always")
def _hop(a: int, b: int, time_s: Any, lon: Any, lat: Any, sog: Any) -> tuple[float, bool]:
    """Metres from report a to report b, and whether no vessel could have made them."""
    east, north = offset_m(lon[a], lat[a], lon[b], lat[b])
    distance_m = math.sqrt(east * east + north * north)
    speed_kn = UNREPORTED_SPEED_KN if math.isnan(sog[a] + sog[b]) else max(sog[a], sog[b])
    limit_m_s = (speed_kn * SPEED_FACTOR + SPEED_MARGIN_KN) * KNOT_M_S
    return distance_m, distance_m > limit_m_s * (time_s[b] - time_s[a] + CLOCK_ERROR_S) + FIX_ERROR_M


@njit(cache=True, nogil=True)
def _sample(
    mmsi: Any, time_s: Any, lon: Any, lat: Any, sog: Any, cog: Any, max_gap_s: float, max_distance_m: float
) -> tuple[Any, ...]:
    reports = len(mmsi)
    linked = np.zeros(reports + 1, np.bool_)  # to the report before
    jump_m = np.zeros(reports + 1, np.float32)
    aside = np.zeros(reports + 1, np.bool_)  # of a possible hop between its neighbours
    size = 0
    for b in range(reports):
        if b and mmsi[b] == mmsi[b - 1] and time_s[b] - time_s[b - 1] <= max_gap_s:
            distance_m, impossible = _hop(b - 1, b, time_s, lon, lat, sog)
            linked[b] = distance_m <= max_distance_m
            jump_m[b] = distance_m if impossible and linked[b] else 0.0
            if jump_m[b] > 0 and jump_m[b - 1] > 0 and time_s[b] - time_s[b - 2] <= max_gap_s:
                aside[b - 1] = not _hop(b - 2, b, time_s, lon, lat, sog)[1]
        size += int(time_s[b] // 60 - time_s[b - 1] // 60) if linked[b] else 1

    out_mmsi, minute = np.empty(size, np.int32), np.empty(size, np.int32)
    out_lon, out_lat = np.empty(size), np.empty(size)
    speed, course = np.empty(size, np.float32), np.empty(size, np.float32)
    jump, gap, first = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.bool_)
    step, a, opening, evidence_m = 0, 0, True, 0.0
    for b in range(reports):
        jumped = jump_m[b] > 0
        if not linked[b]:
            a, opening, evidence_m = b, True, 0.0
        elif a < b - 1:  # the report before was a stray fix, which does not taint this one
            jumped = False
        else:
            evidence_m = max(evidence_m, jump_m[b])
            # A stray fix stands alone. Where fixes alternate, two hulls share the MMSI, and both are kept.
            if aside[b] and not aside[b - 1] and not aside[b + 1]:
                continue
        span_s = time_s[b] - time_s[a]
        begin = math.ceil(time_s[b] / 60) if a == b else int(time_s[a] // 60) + 1
        for mark in range(begin, int(time_s[b] // 60) + 1):
            share = (mark * 60 - time_s[a]) / span_s if span_s else 1.0
            if jumped:  # the vessel was at one place or the other, not between them
                share = 1.0
            out_mmsi[step], minute[step] = mmsi[b], mark
            out_lon[step] = wrap(lon[a] + share * wrap(lon[b] - lon[a]))
            out_lat[step] = lat[a] + share * (lat[b] - lat[a])
            speed[step] = sog[a] + share * (sog[b] - sog[a])
            course[step] = (cog[a] + share * wrap(cog[b] - cog[a])) % 360
            jump[step], gap[step], first[step] = evidence_m, span_s, opening
            step, opening, evidence_m = step + 1, False, 0.0
        a = b
    return (
        out_mmsi[:step],
        minute[:step],
        out_lon[:step],
        out_lat[:step],
        speed[:step],
        course[:step],
        jump[:step],
        gap[:step],
        first[:step],
    )


@njit(cache=True, nogil=True)
def _fill_motion(lon: Any, lat: Any, speed: Any, course: Any, jump_m: Any, first: Any) -> None:
    """Speed and course that were not reported come from the neighbouring positions."""
    for i in range(len(lon)):
        if math.isnan(speed[i] + course[i]):
            a = i if first[i] or jump_m[i] else i - 1
            b = i if i + 1 == len(lon) or first[i + 1] or jump_m[i + 1] else i + 1
            east, north = offset_m(lon[a], lat[a], lon[b], lat[b])
            if math.isnan(speed[i]):
                speed[i] = math.hypot(east, north) / max(b - a, 1) / KNOT_M_MIN
            if math.isnan(course[i]):
                course[i] = math.degrees(math.atan2(east, north)) % 360


@njit(cache=True, nogil=True)
def _turns(course: Any, speed: Any, first: Any) -> Any:
    turn = np.zeros(len(course), np.float32)
    for i in range(len(course)):
        if not first[i]:
            steerage = min(1.0, min(speed[i], speed[i - 1]) / UNDER_WAY_KN)
            turn[i] = wrap(course[i] - course[i - 1]) * steerage * steerage
    return turn
