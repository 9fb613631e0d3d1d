"""Computes the default features of each window from the tracks and the lanes.

They describe how the vessel moves in that hour and in the hours before, and which other vessels use the same
water. Nothing that a crew can type in is a feature. Neither is the rate of reports, though sparse reports
smooth the jitter. Each feature belongs to a topic, and an alert's reason names the strongest topics.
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
LEAST_MOVING_STEPS = 5
PRIOR_PASSAGES = 0.3  # added to the divisor of a share, which is then near 0 where there is little traffic


class Topic(IntEnum):
    SPEED = 0
    TURNING = 1
    JITTER = 2
    RHYTHM = 3
    ROUTE = 4
    WATERS = 5
    BERTH = 6


# How many features `_motion` gives for each topic, in its order. Stored models depend on that order.
_MOTION_COUNTS = {Topic.SPEED: 7, Topic.TURNING: 7, Topic.JITTER: 9, Topic.RHYTHM: 5, Topic.ROUTE: 3}
_MOTION_TOPICS = [topic for topic, count in _MOTION_COUNTS.items() for _ in range(count)]
_MOTION, _WATER, _BERTH = len(_MOTION_TOPICS), len(CELL_M) * (len(ShipClass) + 3), 2 * len(ShipClass)
TOPICS = np.array(_MOTION_TOPICS * 2 + [Topic.WATERS] * (2 + 2 * _WATER) + [Topic.BERTH] * _BERTH)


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
    """Each class's share of the traffic. The place of the unknown class holds the log of the total."""
    total = amounts.sum(axis=-1, keepdims=True)
    return np.concatenate([np.log1p(total), amounts[..., 1:] / (total + PRIOR_PASSAGES)], axis=-1)


def _water(steps: Tracks, lanes: Lanes) -> Floats:
    """Which classes sail where the vessel sails, and how its course and speed compare with theirs."""
    usual, by_class = lanes.near(steps)
    moving = usual[..., Usual.MOVING]
    aligned_share = (usual[..., Usual.ALONG] + usual[..., Usual.AGAINST]) / (moving + PRIOR_PASSAGES)
    faster = np.log1p(steps.speed_kn)[:, None] - usual[..., Usual.LOG_SPEED]
    resting_fishing_share = _shares(by_class[:, :, 1])[..., ShipClass.FISHING]
    extra = [aligned_share, faster * moving / (moving + PRIOR_PASSAGES), resting_fishing_share]
    return np.concatenate([_shares(by_class[:, :, 0]), np.stack(extra, -1)], -1).reshape(len(steps), _WATER)


def _berth(steps: Tracks, lanes: Lanes) -> Floats:
    """Which classes rest where the vessel rests, in the two smaller cell sizes."""
    return _shares(lanes.near(steps).by_class[:, :2, 1]).reshape(len(steps), _BERTH)


@compiled
def _means(values: Any, first: Any, end: Any) -> Any:
    out = np.full((len(first), values.shape[1]), np.nan, np.float32)
    for w in range(len(first)):
        if end[w] > first[w]:
            out[w] = values[first[w] : end[w]].sum(axis=0) / (end[w] - first[w])
    return out


@inlined
def _quantiles(values: Any) -> Any:
    """Sorts the values in place."""
    values.sort()
    n = len(values)
    return values[n // 10], values[int(0.3 * n)], values[n // 2], values[int(0.7 * n)], values[int(0.9 * n)]


@inlined
def _typical_and_high(values: Any) -> Any:
    """A trimmed mean, and the 90th percentile."""
    high, n = _quantiles(values)[-1], len(values)
    return values[n // 8 : n - n // 4].mean(), high


@compiled
def _motion(first: Any, end: Any, lon: Any, lat: Any, speed: Any, turn: Any, broken: Any) -> Any:
    """The motion features of the rows from each `first` to its `end`. Steps at rest are left out.

    pandas' rolling windows take more than 10 times as long for the quantiles alone.
    """
    out = np.full((len(first), _MOTION), np.nan, np.float32)
    speeds, turns, speed_changes, turn_jitter, speed_jitter = np.empty((5, SPAN_MIN), np.float32)
    for w in range(len(first)):
        n = towing = pace_changes = tow_min = longest_tow_min = turn_reversals = speed_reversals = 0
        run_m = net_turn = reach_m = 0.0
        origin = last = first[w]
        fast = False
        for i in range(first[w] + 2, end[w]):
            if speed[i] < MOVING_KN or broken[i] or broken[i - 1]:
                tow_min = 0
                continue
            if n == 0:
                origin, fast = i, speed[i] > TOWING_KN[1]
            change, change_before = speed[i] - speed[i - 1], speed[i - 1] - speed[i - 2]
            speeds[n], turns[n], speed_changes[n] = speed[i], abs(turn[i]), abs(change)
            turn_jitter[n] = abs(turn[i] - turn[i - 1]) * speed[i]
            speed_jitter[n] = abs(change - change_before)
            turn_reversals += turn[i] * turn[i - 1] < 0
            speed_reversals += change * change_before < 0
            slow = TOWING_KN[0] <= speed[i] <= TOWING_KN[1]
            towing, tow_min = towing + slow, (tow_min + 1) * slow
            longest_tow_min = max(longest_tow_min, tow_min)
            if (fast and speed[i] < TOWING_KN[1] - 1) or (not fast and speed[i] > TOWING_KN[1] + 1):
                pace_changes, fast = pace_changes + 1, not fast
            run_m, net_turn = run_m + speed[i] * KNOT_M_MIN, net_turn + turn[i]
            if n % 4 == 0:
                reach_m = max(reach_m, math.hypot(*offset_m(lon[origin], lat[origin], lon[i], lat[i])))
            n, last = n + 1, i
        if n < LEAST_MOVING_STEPS:
            continue

        speed_quantiles, turn_quantiles = _quantiles(speeds[:n]), _quantiles(turns[:n])
        top_kn, median_kn = speeds[n - 1], speeds[n // 2]
        speed_variation = speeds[:n].std() / speeds[:n].mean()
        typical_jitter, high_jitter = _typical_and_high(speed_jitter[:n])
        moving_share, moving_share_of_span = n / (last - origin + 1), n / (end[w] - first[w])
        made_good_m = math.hypot(*offset_m(lon[origin], lat[origin], lon[last], lat[last]))

        speed_topic = (*speed_quantiles, top_kn, speed_variation)
        turning = (*turn_quantiles, turns[:n].mean(), abs(net_turn) / n)
        jitter = (*_typical_and_high(speed_changes[:n]), *_typical_and_high(turn_jitter[:n]))
        unsteadiness = typical_jitter, high_jitter, turn_reversals / n, speed_reversals / n
        relative_jitter = typical_jitter / median_kn
        rhythm = towing / n, pace_changes / n, longest_tow_min, moving_share, moving_share_of_span
        route = made_good_m / run_m, reach_m / run_m, reach_m
        out[w] = np.array((*speed_topic, *turning, *jitter, *unsteadiness, relative_jitter, *rhythm, *route))
    return out
