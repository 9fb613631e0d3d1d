"""Labels for real windows, from officers' reviews or from the paper's thresholds.

A confirmed alert is an anomaly, and a dismissed one is normal. The thresholds are on how far a step's speed
and course are from those of local traffic. They serve only where `anomaly.labels` asks for them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wakewatch.models.ais.geometry import wrap
from wakewatch.models.ais.history import Reviewed
from wakewatch.models.ais.lanes import Lanes, Usual
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import Tracks, build_tracks
from wakewatch.models.ais.windows import Windows, cut_windows
from wakewatch.models.anomaly.examples import REVIEWED, Examples, covered_rows, real_examples
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.columns import Flags

EVERY_MINUTE = replace(WINDOWING, stride_min=1, linger_min=0)
LEAST_STEPS, MOST_WINDOWS = 5, 60  # so that a long episode counts for no more than a short one
SPEED_KN, COURSE_DEG, LEAST_STEPS_PAST_THRESHOLD = 3.589, 8.867, 4


def reviewed_examples(reviews: Sequence[Reviewed], lanes: Lanes) -> Iterator[Examples]:
    for review in reviews:
        if review.reports is None or not len(tracks := build_tracks(review.reports)):
            continue
        inside = (tracks.minute >= review.first_minute) & (tracks.minute <= review.last_minute)
        windows = cut_windows(tracks, EVERY_MINUTE, inside)
        if review.confirmed:  # a window that holds little of the episode has no sure label
            windows = windows[windows.count(inside) >= min(LEAST_STEPS, inside.sum())]
        if len(windows := windows[:: len(windows) // MOST_WINDOWS + 1]):
            declared = Declarations(*np.array([[review.mmsi], [0], [review.ship_class]]))
            examples = real_examples(tracks, windows, declared, lanes)
            yield replace(
                examples,
                abnormal_steps=inside[covered_rows(windows)[0]] & review.confirmed,
                kind=examples.kind + np.int8(Kind[review.kind.upper()] if review.confirmed else Kind.NORMAL),
                family=np.full_like(examples.family, REVIEWED),
            )


def touches_confirmed(windows: Windows, reviews: Sequence[Reviewed]) -> Flags:
    """The windows that overlap a confirmed alert, and so no longer count as normal traffic."""
    touched = np.zeros(len(windows), np.bool_)
    for review in reviews:
        if review.confirmed and review.kind != "imitation":
            own = slice(*np.searchsorted(windows.mmsi, [review.mmsi, review.mmsi + 1]))
            minute = windows.minute[own]
            touched[own] |= (minute > review.first_minute - STEPS) & (minute <= review.last_minute)
    return touched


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
        real,
        kind=kind * (np.maximum(off_speed, off_course) >= LEAST_STEPS_PAST_THRESHOLD),
        abnormal_steps=speed | course,
    )
