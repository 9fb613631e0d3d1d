"""What the network sees of each step: its motion, its recent past, and other vessels' traffic there.

Nothing here says where on Earth a step is or which way it points, so what is learned holds in any sea.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import njit

from wakewatch.models.ais.geometry import KNOT_M_MIN, offset_m, wrap
from wakewatch.models.ais.lanes import CELL_M, Lanes, Usual
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import UNDER_WAY_KN, Tracks
from wakewatch.models.anomaly.kinds import STEP_CONTEXT_MIN
from wakewatch.models.columns import THREADS, Floats, Ints

# A step is compared with the vessel's own "earlier" steps: from EARLIER_MIN ago back to the context's end.
EARLIER_MIN = 12

# The leading features are the motion that the network learns to foresee. The sideways ones change sign
# when the sea is mirrored.
ACCELERATION, TURN, AHEAD, ABEAM = range(4)
MOTION = 4
LOG_SPEED = 6  # log(1 + knots) - 2
OWN, PER_SCALE, EARLIER, CLASSES = 20, 13, 6, len(ShipClass)
LANES_END = OWN + PER_SCALE * len(CELL_M)
FEATURES = LANES_END + EARLIER + CLASSES
SIDEWAYS = (TURN, ABEAM, 4, 5, *range(OWN + PER_SCALE - 1, LANES_END, PER_SCALE))
# How the vessel stood to the traffic 20 to 29 minutes ago: its amount, alignment, speed and distance.
EARLIER_LANES_MIN, EARLIER_LANES_STRIDE_MIN = 20, 10
EARLIER_COLUMNS = [0, 7, PER_SCALE, PER_SCALE + 1, PER_SCALE + 2, PER_SCALE + 4]
CHUNK_STEPS = 20_000


def describe_steps(tracks: Tracks, rows: Ints, asker: Ints, ship_class: Ints, lanes: Lanes) -> Floats:
    """[row, feature]. `asker` is the vessel whose own passages each row must not see."""
    features = np.zeros((len(rows), FEATURES), np.float16)
    t = tracks
    _ = t.key, t.turn_deg  # cached before the threads need them

    def describe_from(start: int) -> None:
        part = slice(start, start + CHUNK_STEPS)
        own = _own(rows[part], t.lon, t.lat, t.speed_kn, t.course_deg, t.turn_deg, t.jump_m, t.gap_s, t.first)
        features[part, :OWN] = own
        features[part, OWN:LANES_END] = _relative(t[rows[part]], asker[part], ship_class[part], lanes)
        mark = (t.key[rows[part]] - EARLIER_LANES_MIN) - t.minute[rows[part]] % EARLIER_LANES_STRIDE_MIN
        earlier, one, each = np.unique(np.searchsorted(t.key, mark), return_index=True, return_inverse=True)
        then = _relative(t[earlier], asker[part][one], ship_class[part][one], lanes)
        features[part, LANES_END:-CLASSES] = then[:, EARLIER_COLUMNS][each]

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(describe_from, range(0, len(rows), CHUNK_STEPS)))
    features[np.arange(len(rows)), FEATURES - CLASSES + ship_class] = 1
    return features


def _relative(steps: Tracks, asker: Ints, ship_class: Ints, lanes: Lanes) -> Floats:
    usual, cell_m = lanes.near(steps, asker, ship_class).usual, np.array(CELL_M, np.float32)
    u = dict(zip(Usual, np.ascontiguousarray(usual.transpose(2, 0, 1)), strict=True))
    log_speed = np.log1p(steps.speed_kn)[:, None]
    moving, kin = u[Usual.MOVING], u[Usual.SAME_CLASS_MOVING]
    # Shares and differences shrink to 0 where there is little traffic to compare with.
    trust = moving / (moving + 0.5)
    columns = [
        np.log1p(moving) / 2,
        u[Usual.ALONG] / (moving + 0.5) * 2,
        u[Usual.AGAINST] / (moving + 0.5) * 2,
        np.log1p(u[Usual.RESTING] * 3) / 2,
        (log_speed - u[Usual.LOG_SPEED]) * trust * 1.5,
        u[Usual.LOG_SPEED_SPREAD] * 2,
        u[Usual.TURNING] * trust,
        np.sqrt(u[Usual.ASIDE_M] / cell_m),
        np.log1p(kin) / 2,
        (log_speed - u[Usual.SAME_CLASS_LOG_SPEED]) * kin / (kin + 0.5) * 1.5,
        np.sqrt(u[Usual.WIDTH_M] / cell_m) * 2,
        np.arcsinh(np.abs(u[Usual.STARBOARD_M]) / (u[Usual.WIDTH_M] + cell_m / 20)) * trust,
        np.arcsinh(u[Usual.STARBOARD_M] / cell_m * 5) * trust,
    ]
    return np.stack(columns, axis=-1).reshape(len(steps), -1)


@njit(cache=True, nogil=True)
def _own(
    rows: Any, lon: Any, lat: Any, speed: Any, course: Any, turn: Any, jump_m: Any, gap_s: Any, first: Any
) -> Any:
    out = np.zeros((len(rows), OWN), np.float32)
    for n, i in enumerate(rows):
        o, oldest = out[n], i
        while not first[oldest] and i - oldest < STEP_CONTEXT_MIN:
            oldest -= 1
        log_speed = math.log1p(speed[i])
        steerage = min(1.0, speed[i] / UNDER_WAY_KN)
        o[LOG_SPEED] = log_speed - 2
        o[7] = min(speed[i], 50) / 10 - 1
        o[8] = math.log1p(jump_m[i] / 200) / 2
        o[9] = math.log(max(gap_s[i], 60) / 60)  # quicker reports than the grid's look the same
        o[10] = (i - oldest) / STEP_CONTEXT_MIN - 1
        if first[i]:
            continue

        # The step as the positions give it, against the step as speed and course give it.
        east, north = offset_m(lon[i - 1], lat[i - 1], lon[i], lat[i])
        bearing = math.radians(course[i - 1] + wrap(course[i] - course[i - 1]) / 2)
        run_m = (speed[i] + speed[i - 1]) / 2 * KNOT_M_MIN
        o[ACCELERATION] = math.asinh((speed[i] - speed[i - 1]) / 0.4) / 2
        o[TURN] = math.asinh(turn[i] / 3) / 2
        o[AHEAD] = math.asinh((east * math.sin(bearing) + north * math.cos(bearing) - run_m) / 25) / 2
        o[ABEAM] = math.asinh((east * math.cos(bearing) - north * math.sin(bearing)) / 25) / 2
        o[11] = min(abs(turn[i]), 90) / 30

        recent = max(oldest, i - EARLIER_MIN)
        run_m = 0.0
        for j in range(recent + 1, i + 1):
            run_m += speed[j] * KNOT_M_MIN
        east, north = offset_m(lon[recent], lat[recent], lon[i], lat[i])
        o[12] = 2 * (min(2.0, (math.hypot(east, north) + 50) / (run_m + 50)) - 1)

        earlier = max(recent, (oldest + i + 1) // 2)
        total = slowest = fastest = speed[oldest]
        turning = 0.0
        for j in range(oldest + 1, earlier + 1):
            total, turning = total + speed[j], turning + abs(turn[j])
            slowest, fastest = min(slowest, speed[j]), max(fastest, speed[j])
        count = earlier - oldest
        o[13] = (log_speed - math.log1p(total / (count + 1))) * 1.5
        o[14] = math.log1p(fastest) - math.log1p(slowest)
        o[15] = math.log1p(turning / count) - 1
        o[16] = math.log1p(slowest) - 2

        # Against the line that the vessel was making good.
        line_east, line_north = offset_m(lon[oldest], lat[oldest], lon[earlier], lat[earlier])
        line_m = math.hypot(line_east, line_north)
        line = math.atan2(line_east, line_north)
        weight = line_m / (line_m + 200)
        veer = math.radians(course[i]) - line
        east, north = offset_m(lon[earlier], lat[earlier], lon[i], lat[i])
        aside_m = east * math.cos(line) - north * math.sin(line)
        o[4] = math.sin(veer) * weight * steerage * 2
        o[5] = math.asinh(aside_m * weight / 200) / 2
        o[17] = (1 - math.cos(veer)) * weight * steerage
        o[18] = abs(o[5])
        o[19] = 2 * (min(1.5, (line_m + 50) / (total / (count + 1) * count * KNOT_M_MIN + 50)) - 1)
    return out
