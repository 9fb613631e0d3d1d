"""The published labels: two thresholds on how far a step departs from local traffic."""

from dataclasses import replace

import numpy as np

from wakewatch.models.ais.geometry import wrap
from wakewatch.models.ais.lanes import Lanes, Usual
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.examples import Examples, covered_rows
from wakewatch.models.anomaly.kinds import Kind

SPEED_KN, COURSE_DEG = 3.589, 8.867
LEAST_PLAIN_STEPS = 4


def label_by_thresholds(real: Examples, tracks: Tracks, windows: Windows, lanes: Lanes) -> Examples:
    """Relabels the examples made from these windows. None is ever a position anomaly."""
    steps = tracks[covered_rows(windows)[0]]
    usual = lanes.near(steps, steps.mmsi, np.zeros(len(steps), np.int8)).usual[:, 0]
    compared = steps.under_way & (usual[:, Usual.MOVING] > 0)
    speed = compared & (np.abs(steps.speed_kn - np.expm1(usual[:, Usual.LOG_SPEED])) > SPEED_KN)
    course = compared & (np.abs(wrap(2 * (steps.course_deg - usual[:, Usual.AXIS_DEG]))) > 2 * COURSE_DEG)
    off_speed, off_course = real.windows.count(speed), real.windows.count(course)
    kind = np.where(off_speed > off_course, Kind.SPEED, Kind.COURSE).astype(np.int8)
    return replace(
        real, kind=kind * (np.maximum(off_speed, off_course) >= LEAST_PLAIN_STEPS), odd=speed | course
    )
