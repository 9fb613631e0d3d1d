"""Computes the features of each one-minute step of a track, which are the network's input.

They describe the vessel's motion, its recent past, and the traffic of other vessels at that place. None says
where on Earth a step is or which way it points, so what the network learns holds in any sea. Each is scaled
to about -2 to 2. A stored model depends on their order and scaling, so a change needs a new model format.

The columns are: `Own`, `Lane` for each cell size, `EARLIER_LANE_COLUMNS`, and a flag for each ship class.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from typing import Any

import numpy as np

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m, wrap
from wakewatch.models.ais.jit import compiled
from wakewatch.models.ais.lanes import CELL_M, Lanes, Usual
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import UNDER_WAY_KN, Tracks
from wakewatch.models.anomaly.kinds import STEP_CONTEXT_MIN
from wakewatch.models.columns import THREADS, Floats, Ints

# The "earlier" part of a track runs from STEP_CONTEXT_MIN ago to this long ago. The rest is "recent".
RECENT_MIN = 12


class Own(IntEnum):
    """The features that come from the vessel's own track."""

    ACCELERATION = 0
    TURN = 1
    POSITION_ERROR_AHEAD = 2  # of the position, from where the reported speed and course lead
    POSITION_ERROR_ABEAM = 3
    VEER = 4  # of the course, from the earlier line of travel
    OFFSET = 5  # of the position, from that line
    LOG_SPEED = 6  # log(1 + knots) - 2
    SPEED = 7
    JUMP = 8
    REPORT_GAP = 9
    TRACK_AGE = 10  # how much of the context the track covers
    TURN_SIZE = 11
    RECENT_STRAIGHTNESS = 12  # the distance made good, over the distance run
    SPEED_CHANGE = 13  # from the earlier mean
    EARLIER_SPEED_RANGE = 14
    EARLIER_TURNING = 15
    EARLIER_LOWEST_SPEED = 16
    VEER_SIZE = 17
    OFFSET_SIZE = 18
    EARLIER_STRAIGHTNESS = 19


class Lane(IntEnum):
    """The features that compare a step with the traffic in cells of one size."""

    TRAFFIC = 0
    SHARE_ALONG = 1
    SHARE_AGAINST = 2
    RESTING = 3
    SPEED_DIFFERENCE = 4
    SPEED_SPREAD = 5
    TURNING = 6
    DISTANCE_TO_NEAREST = 7
    SAME_CLASS_TRAFFIC = 8
    SAME_CLASS_SPEED_DIFFERENCE = 9
    WIDTH = 10
    WIDTHS_FROM_MIDDLE = 11
    MIDDLE_TO_STARBOARD = 12


# These lane features are given again as they were 20 to 29 minutes ago, for the two smaller cell sizes.
EARLIER_LANES_MIN, EARLIER_LANES_STRIDE_MIN = 20, 10
EARLIER_LANE_COLUMNS = [
    Lane.TRAFFIC,
    Lane.DISTANCE_TO_NEAREST,
    *(
        len(Lane) + each
        for each in (Lane.TRAFFIC, Lane.SHARE_ALONG, Lane.SHARE_AGAINST, Lane.SPEED_DIFFERENCE)
    ),
]
MOTION_FEATURES = 4  # the first ones, which the network learns to forecast
OWN_FEATURES = len(Own)
LANES_END = OWN_FEATURES + len(Lane) * len(CELL_M)
CLASSES_START = LANES_END + len(EARLIER_LANE_COLUMNS)
FEATURES = CLASSES_START + len(ShipClass)
# These change sign when port and starboard are swapped.
SIDEWAYS = (
    Own.TURN,
    Own.POSITION_ERROR_ABEAM,
    Own.VEER,
    Own.OFFSET,
    *range(OWN_FEATURES + Lane.MIDDLE_TO_STARBOARD, LANES_END, len(Lane)),
)
CHUNK_STEPS = 20_000


def step_features(tracks: Tracks, rows: Ints, exclude_mmsi: Ints, ship_class: Ints, lanes: Lanes) -> Floats:
    """[row, feature]. For each row, the passages of `exclude_mmsi` are left out of the lanes."""
    features = np.zeros((len(rows), FEATURES), np.float16)
    t = tracks
    # These two are computed at first use, which has to be before the threads start.
    key, turn_deg = t.key, t.turn_deg

    def fill_chunk(start: int) -> None:
        part = slice(start, start + CHUNK_STEPS)
        steps, excluded, classes = rows[part], exclude_mmsi[part], ship_class[part]
        features[part, :OWN_FEATURES] = _own_features(
            steps, t.lon, t.lat, t.speed_kn, t.course_deg, turn_deg, t.jump_m, t.gap_s, t.first
        )
        features[part, OWN_FEATURES:LANES_END] = _lane_features(t[steps], excluded, classes, lanes)
        then = key[steps] - EARLIER_LANES_MIN - t.minute[steps] % EARLIER_LANES_STRIDE_MIN
        earlier, one, each = np.unique(np.searchsorted(key, then), return_index=True, return_inverse=True)
        earlier_lanes = _lane_features(t[earlier], excluded[one], classes[one], lanes)
        features[part, LANES_END:CLASSES_START] = earlier_lanes[:, EARLIER_LANE_COLUMNS][each]

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(fill_chunk, range(0, len(rows), CHUNK_STEPS)))
    features[np.arange(len(rows)), CLASSES_START + ship_class] = 1
    return features


def _lane_features(steps: Tracks, exclude_mmsi: Ints, ship_class: Ints, lanes: Lanes) -> Floats:
    by_measure = lanes.near(steps, exclude_mmsi, ship_class).usual.transpose(2, 0, 1)
    usual, cell_m = np.ascontiguousarray(by_measure), np.array(CELL_M, np.float32)
    log_speed = np.log1p(steps.speed_kn)[:, None]
    moving, same_class = usual[Usual.MOVING], usual[Usual.SAME_CLASS_MOVING]
    starboard_m, width_m = usual[Usual.STARBOARD_M], usual[Usual.WIDTH_M]
    same_class_difference = log_speed - usual[Usual.SAME_CLASS_LOG_SPEED]
    # Shares and differences shrink to 0 where there is little traffic to compare with.
    trust = moving / (moving + 0.5)
    columns = {
        Lane.TRAFFIC: np.log1p(moving) / 2,
        Lane.SHARE_ALONG: usual[Usual.ALONG] / (moving + 0.5) * 2,
        Lane.SHARE_AGAINST: usual[Usual.AGAINST] / (moving + 0.5) * 2,
        Lane.RESTING: np.log1p(usual[Usual.RESTING] * 3) / 2,
        Lane.SPEED_DIFFERENCE: (log_speed - usual[Usual.LOG_SPEED]) * trust * 1.5,
        Lane.SPEED_SPREAD: usual[Usual.LOG_SPEED_SPREAD] * 2,
        Lane.TURNING: usual[Usual.TURNING] * trust,
        Lane.DISTANCE_TO_NEAREST: np.sqrt(usual[Usual.ASIDE_M] / cell_m),
        Lane.SAME_CLASS_TRAFFIC: np.log1p(same_class) / 2,
        Lane.SAME_CLASS_SPEED_DIFFERENCE: same_class_difference * same_class / (same_class + 0.5) * 1.5,
        Lane.WIDTH: np.sqrt(width_m / cell_m) * 2,
        Lane.WIDTHS_FROM_MIDDLE: np.arcsinh(np.abs(starboard_m) / (width_m + cell_m / 20)) * trust,
        Lane.MIDDLE_TO_STARBOARD: np.arcsinh(starboard_m / cell_m * 5) * trust,
    }
    return np.stack([columns[each] for each in Lane], axis=-1).reshape(len(steps), -1)


@compiled
def _own_features(
    rows: Any, lon: Any, lat: Any, speed: Any, course: Any, turn: Any, jump_m: Any, gap_s: Any, first: Any
) -> Any:
    """Speeds are in knots, and courses and turns in degrees."""
    features = np.zeros((len(rows), OWN_FEATURES), np.float32)
    for n, i in enumerate(rows):
        step, oldest = features[n], i
        while not first[oldest] and i - oldest < STEP_CONTEXT_MIN:
            oldest -= 1
        log_speed = math.log1p(speed[i])
        steerage = min(1.0, speed[i] / UNDER_WAY_KN)  # the course of a vessel at rest means nothing
        step[Own.LOG_SPEED] = log_speed - 2
        step[Own.SPEED] = min(speed[i], 50) / 10 - 1
        step[Own.JUMP] = math.log1p(jump_m[i] / 200) / 2
        step[Own.REPORT_GAP] = math.log(max(gap_s[i], 60) / 60)  # all gaps under a minute look the same
        step[Own.TRACK_AGE] = (i - oldest) / STEP_CONTEXT_MIN - 1
        if first[i]:
            continue

        # Compare the move between two positions with the move that the reported speed and course give.
        east, north = offset_m(lon[i - 1], lat[i - 1], lon[i], lat[i])
        bearing = math.radians(course[i - 1] + wrap(course[i] - course[i - 1]) / 2)
        run_m = (speed[i] + speed[i - 1]) / 2 * KNOT_M_MIN
        ahead_m = east * math.sin(bearing) + north * math.cos(bearing) - run_m
        abeam_m = east * math.cos(bearing) - north * math.sin(bearing)
        step[Own.ACCELERATION] = math.asinh((speed[i] - speed[i - 1]) / 0.4) / 2
        step[Own.TURN] = math.asinh(turn[i] / 3) / 2
        step[Own.POSITION_ERROR_AHEAD] = math.asinh(ahead_m / 25) / 2
        step[Own.POSITION_ERROR_ABEAM] = math.asinh(abeam_m / 25) / 2
        step[Own.TURN_SIZE] = min(abs(turn[i]), 90) / 30

        recent = max(oldest, i - RECENT_MIN)
        run_m = 0.0
        for j in range(recent + 1, i + 1):
            run_m += speed[j] * KNOT_M_MIN
        east, north = offset_m(lon[recent], lat[recent], lon[i], lat[i])
        step[Own.RECENT_STRAIGHTNESS] = 2 * (min(2.0, (math.hypot(east, north) + 50) / (run_m + 50)) - 1)

        earlier = max(recent, (oldest + i + 1) // 2)
        total = slowest = fastest = speed[oldest]
        turning = 0.0
        for j in range(oldest + 1, earlier + 1):
            total, turning = total + speed[j], turning + abs(turn[j])
            slowest, fastest = min(slowest, speed[j]), max(fastest, speed[j])
        minutes = earlier - oldest
        mean_speed = total / (minutes + 1)
        step[Own.SPEED_CHANGE] = (log_speed - math.log1p(mean_speed)) * 1.5
        step[Own.EARLIER_SPEED_RANGE] = math.log1p(fastest) - math.log1p(slowest)
        step[Own.EARLIER_TURNING] = math.log1p(turning / minutes) - 1
        step[Own.EARLIER_LOWEST_SPEED] = math.log1p(slowest) - 2

        # Compare the step with the line along which the vessel was travelling earlier.
        line_east, line_north = offset_m(lon[oldest], lat[oldest], lon[earlier], lat[earlier])
        line_m = math.hypot(line_east, line_north)
        line = math.atan2(line_east, line_north)
        trust = line_m / (line_m + 200)  # a short line has no clear direction
        veer = math.radians(course[i]) - line
        east, north = offset_m(lon[earlier], lat[earlier], lon[i], lat[i])
        aside_m = east * math.cos(line) - north * math.sin(line)
        run_m = mean_speed * minutes * KNOT_M_MIN
        step[Own.VEER] = math.sin(veer) * trust * steerage * 2
        step[Own.OFFSET] = math.asinh(aside_m * trust / 200) / 2
        step[Own.VEER_SIZE] = (1 - math.cos(veer)) * trust * steerage
        step[Own.OFFSET_SIZE] = abs(step[Own.OFFSET])
        step[Own.EARLIER_STRAIGHTNESS] = 2 * (min(1.5, (line_m + 50) / (run_m + 50)) - 1)
    return features
