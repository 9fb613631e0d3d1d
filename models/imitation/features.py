"""How a vessel moves over an hour and the hours before, and who else uses that water.

Nothing that a crew can type in is a feature, and neither is the rate of reports, though sparse ones
smooth the jitter. Each feature belongs to a topic, by which an alert's reason names its grounds.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from typing import Any

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m
from wakewatch.models.ais.jit import compiled, inlined
from wakewatch.models.ais.lanes import CELL_M, Lanes, Usual
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.windows import Windowing, Windows
from wakewatch.models.columns import Floats, vessel_time_key

HORIZON_MIN = 180
WINDOWING = Windowing(length_min=60, stride_min=20, least_steps=15, context_min=HORIZON_MIN)
SPAN_MIN = HORIZON_MIN + WINDOWING.length_min
MOVING_KN = 0.7  # below this a vessel lies at a quay or at anchor
TOWING_KN = 1.5, 5.0
WATER_STRIDE_MIN = 10
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


class Topic(IntEnum):
    SPEED = 0
    TURNING = 1
    JITTER = 2
    RHYTHM = 3
    ROUTE = 4
    WATERS = 5
    BERTH = 6


_MOTION_TOPICS = [Topic.SPEED] * 7 + [Topic.TURNING] * 7 + [Topic.JITTER] * 9 + [Topic.RHYTHM] * 5
_MOTION_TOPICS += [Topic.ROUTE] * 3
MOTION = len(_MOTION_TOPICS)
_WATER = len(CELL_M) * (len(ShipClass) + 3)
TOPICS = np.array(_MOTION_TOPICS * 2 + [Topic.WATERS] * (2 + 2 * _WATER) + [Topic.BERTH] * len(ShipClass) * 2)


def describe_windows(tracks: Tracks, windows: Windows, lanes: Lanes) -> Floats:
    """[window, feature], NaN where there is nothing to measure."""
    t, end = tracks, windows.row + windows.steps
    early = np.searchsorted(t.key, vessel_time_key(windows.mmsi, windows.minute - HORIZON_MIN))
    steps = t.lon, t.lat, t.speed_kn, t.turn_deg, t.first | (t.jump_m > 0)
    middle = windows.row + windows.steps // 2

    # Other vessels' use of the water, sampled every few minutes and averaged over each span.
    cover = np.zeros(len(t) + 1, np.int32)
    np.add.at(cover, early, 1)
    np.add.at(cover, end, -1)
    rows = np.flatnonzero((np.cumsum(cover[:-1]) > 0) & (t.minute % WATER_STRIDE_MIN == 0))
    moving, resting = rows[t.speed_kn[rows] >= MOVING_KN], rows[t.speed_kn[rows] < MOVING_KN]
    with ThreadPoolExecutor(1) as beside:
        long_run = beside.submit(_motion, early, end, *steps)
        water, berth = _water(t[moving], lanes), _berth(t[resting], lanes)
        in_window = _motion(windows.row, end, *steps)
    return np.hstack(
        [
            in_window,
            long_run.result(),
            np.array([t.lon[middle], t.lat[middle]], np.float32).T,
            _means(water, np.searchsorted(moving, windows.row), np.searchsorted(moving, end)),
            _means(water, np.searchsorted(moving, early), np.searchsorted(moving, end)),
            _means(berth, np.searchsorted(resting, early), np.searchsorted(resting, end)),
        ]
    )


def _shares(amounts: Floats) -> Floats:
    """Each class's share, and in the place of the unknown class how much there is in all."""
    total = amounts.sum(axis=-1, keepdims=True)
    return np.concatenate([np.log1p(total), amounts[..., 1:] / (total + 0.3)], axis=-1)


def _water(steps: Tracks, lanes: Lanes) -> Floats:
    usual, by_class = lanes.near(steps, steps.mmsi, np.zeros(len(steps), np.int8))
    moving = usual[..., Usual.MOVING]
    extra = [
        (usual[..., Usual.ALONG] + usual[..., Usual.AGAINST]) / (moving + 0.3),
        (np.log1p(steps.speed_kn)[:, None] - usual[..., Usual.LOG_SPEED]) * moving / (moving + 0.3),
        _shares(by_class[:, :, 1])[..., ShipClass.FISHING],
    ]
    return np.concatenate([_shares(by_class[:, :, 0]), np.stack(extra, -1)], -1).reshape(len(steps), _WATER)


def _berth(steps: Tracks, lanes: Lanes) -> Floats:
    by_class = lanes.near(steps, steps.mmsi, np.zeros(len(steps), np.int8)).by_class
    return _shares(by_class[:, :2, 1]).reshape(len(steps), 2 * len(ShipClass))


@compiled
def _means(values: Any, first: Any, end: Any) -> Any:
    out = np.full((len(first), values.shape[1]), np.nan, np.float32)
    for w in range(len(first)):
        if end[w] > first[w]:
            out[w] = values[first[w] : end[w]].sum(axis=0) / (end[w] - first[w])
    return out


@inlined
def _quantiles(values: Any, out: Any) -> None:
    values.sort()
    for q in range(len(QUANTILES)):
        out[q] = values[int(QUANTILES[q] * len(values))]


@compiled
def _motion(first: Any, end: Any, lon: Any, lat: Any, speed: Any, turn: Any, broken: Any) -> Any:
    out = np.full((len(first), MOTION), np.nan, np.float32)
    work = np.empty((5, SPAN_MIN), np.float32)
    for w in range(len(first)):
        o, n = out[w], 0
        towing = changes = slow_run = longest_slow = wiggles = surges = 0
        run_m = net_turn = reach_m = 0.0
        origin = last = first[w]
        fast = False
        for i in range(first[w] + 2, end[w]):
            if speed[i] < MOVING_KN or broken[i] or broken[i - 1]:
                slow_run = 0
                continue
            if n == 0:
                origin, fast = i, speed[i] > TOWING_KN[1]
            change, change_before = speed[i] - speed[i - 1], speed[i - 1] - speed[i - 2]
            work[0, n], work[1, n], work[2, n] = speed[i], abs(turn[i]), abs(change)
            work[3, n], work[4, n] = abs(turn[i] - turn[i - 1]) * speed[i], abs(change - change_before)
            wiggles += turn[i] * turn[i - 1] < 0
            surges += change * change_before < 0
            slow = TOWING_KN[0] <= speed[i] <= TOWING_KN[1]
            towing, slow_run = towing + slow, (slow_run + 1) * slow
            longest_slow = max(longest_slow, slow_run)
            if (fast and speed[i] < TOWING_KN[1] - 1) or (not fast and speed[i] > TOWING_KN[1] + 1):
                changes, fast = changes + 1, not fast
            run_m, net_turn = run_m + speed[i] * KNOT_M_MIN, net_turn + turn[i]
            if n % 4 == 0:
                reach_m = max(reach_m, math.hypot(*offset_m(lon[origin], lat[origin], lon[i], lat[i])))
            n, last = n + 1, i
        if n < 5:
            continue
        speeds, turns = work[0, :n], work[1, :n]
        _quantiles(speeds, o[0:5])
        o[5], o[6] = speeds[-1], speeds.std() / speeds.mean()
        _quantiles(turns, o[7:12])
        o[12], o[13] = turns.mean(), abs(net_turn) / n
        for k in range(3):
            values = work[2 + k, :n]
            values.sort()
            o[14 + 2 * k], o[15 + 2 * k] = values[n // 8 : n - n // 4].mean(), values[int(0.9 * n)]
        o[20], o[21], o[22] = wiggles / n, surges / n, o[18] / o[2]
        o[23], o[24], o[25] = towing / n, changes / n, longest_slow
        o[26], o[27] = n / (last - origin + 1), n / (end[w] - first[w])
        made_good_m = math.hypot(*offset_m(lon[origin], lat[origin], lon[last], lat[last]))
        o[28], o[29], o[30] = made_good_m / run_m, reach_m / run_m, reach_m
    return out
