"""The compiled loops of tracks.py, which go through the columns of sorted reports one row at a time.

Resampling with pandas takes 30 times as long, even without the checks for jumps.
"""

import math
from typing import Any

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m, wrap
from wakewatch.models.ais.jit import compiled, inlined
from wakewatch.models.ais.tracks import UNDER_WAY_KN, UNREPORTED_SPEED_KN, longest_hop_m

# Receivers pass on one report within this time. More repeats than this are a position that has frozen.
REPEAT_S, MOST_REPEATS = 15.0, 2

_longest_hop_m = inlined(longest_hop_m)


@compiled
def repeats(rows: Any, mmsi: Any, time_s: Any, lon: Any, lat: Any) -> Any:
    """Marks each of the sorted rows that repeats an earlier report."""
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


@inlined
def _hop(a: int, b: int, time_s: Any, lon: Any, lat: Any, sog: Any) -> tuple[float, bool]:
    """Metres from report a to report b, and whether no vessel could have made them."""
    east, north = offset_m(lon[a], lat[a], lon[b], lat[b])
    distance_m = math.sqrt(east * east + north * north)
    speed_kn = UNREPORTED_SPEED_KN if math.isnan(sog[a] + sog[b]) else max(sog[a], sog[b])
    return distance_m, distance_m > _longest_hop_m(speed_kn, time_s[b] - time_s[a])


@compiled
def sample(
    mmsi: Any, time_s: Any, lon: Any, lat: Any, sog: Any, cog: Any, max_gap_s: float, max_distance_m: float
) -> tuple[int, Any]:
    """Links the reports and interpolates at each whole minute. Gives the steps' count, and their columns."""
    reports = len(mmsi)
    linked = np.zeros(reports + 1, np.bool_)  # to the report before
    jump_m = np.zeros(reports + 1, np.float32)
    stray = np.zeros(reports + 1, np.bool_)  # far from both neighbours, which agree with each other
    size = 0
    for b in range(reports):
        if b and mmsi[b] == mmsi[b - 1] and time_s[b] - time_s[b - 1] <= max_gap_s:
            distance_m, impossible = _hop(b - 1, b, time_s, lon, lat, sog)
            linked[b] = distance_m <= max_distance_m
            jump_m[b] = distance_m if impossible and linked[b] else 0.0
            if jump_m[b] > 0 and jump_m[b - 1] > 0 and time_s[b] - time_s[b - 2] <= max_gap_s:
                stray[b - 1] = not _hop(b - 2, b, time_s, lon, lat, sog)[1]
        size += int(time_s[b] // 60 - time_s[b - 1] // 60) if linked[b] else 1

    out_mmsi, minute = np.empty(size, np.int32), np.empty(size, np.int32)
    out_lon, out_lat = np.empty(size), np.empty(size)
    speed, course = np.empty(size, np.float32), np.empty(size, np.float32)
    jump, gap, first = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.bool_)
    step, a, opening, longest_jump_m = 0, 0, True, 0.0
    for b in range(reports):
        jumped = jump_m[b] > 0
        if not linked[b]:
            a, opening, longest_jump_m = b, True, 0.0
        elif a < b - 1:  # the report before was a stray fix, which does not count against this one
            jumped = False
        else:
            longest_jump_m = max(longest_jump_m, jump_m[b])
            # A stray fix stands alone. Where fixes alternate, two hulls share the MMSI, and both are kept.
            if stray[b] and not stray[b - 1] and not stray[b + 1]:
                continue
        span_s = time_s[b] - time_s[a]
        begin = math.ceil(time_s[b] / 60) if a == b else int(time_s[a] // 60) + 1
        for whole_minute in range(begin, int(time_s[b] // 60) + 1):
            share = (whole_minute * 60 - time_s[a]) / span_s if span_s else 1.0
            if jumped:  # the vessel was at one place or the other, not between them
                share = 1.0
            out_mmsi[step], minute[step] = mmsi[b], whole_minute
            out_lon[step] = wrap(lon[a] + share * wrap(lon[b] - lon[a]))
            out_lat[step] = lat[a] + share * (lat[b] - lat[a])
            speed[step] = sog[a] + share * (sog[b] - sog[a])
            course[step] = (cog[a] + share * wrap(cog[b] - cog[a])) % 360
            jump[step], gap[step], first[step] = longest_jump_m, span_s, opening
            step, opening, longest_jump_m = step + 1, False, 0.0
        a = b
    return step, (out_mmsi, minute, out_lon, out_lat, speed, course, jump, gap, first)


@compiled
def fill_motion(lon: Any, lat: Any, speed: Any, course: Any, jump_m: Any, first: Any) -> None:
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


@compiled
def turns(course: Any, speed: Any, first: Any) -> Any:
    turn = np.zeros(len(course), np.float32)
    for i in range(len(course)):
        if not first[i]:
            fade = min(1.0, min(speed[i], speed[i - 1]) / UNDER_WAY_KN)
            turn[i] = wrap(course[i] - course[i - 1]) * fade * fade
    return turn
