"""Computes the 24 features of the published method from each window's steps, as a baseline.

The paper's formulas are lost, so the features are a reconstruction from its text.
"""

import numpy as np

from wakewatch.models.ais.geometry import offset_m, wrap
from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.tracks import Cut, Tracks
from wakewatch.models.ais.windows import Windowing, Windows
from wakewatch.models.columns import Floats
from wakewatch.models.imitation.features import Topic

CUT = Cut(gap_s=300, distance_m=500)
POINTS = 60
WINDOWING = Windowing(length_min=POINTS, stride_min=5, least_steps=POINTS, context_min=0)
TOPICS = np.array(
    [Topic.ROUTE, Topic.WATERS, Topic.WATERS, Topic.ROUTE]
    + [topic for topic in (Topic.SPEED, Topic.ROUTE, Topic.JITTER, Topic.TURNING) for _ in range(5)]
)
CHUNK_WINDOWS = 20_000
DAY_MIN = 24 * 60


def describe_windows(tracks: Tracks, windows: Windows, lanes: Lanes) -> Floats:
    """Straightness, centroid, median time of day, and five moments of speed, course and their changes."""
    features = np.empty((len(windows), len(TOPICS)), np.float32)
    for start in range(0, len(windows), CHUNK_WINDOWS):
        part = slice(start, start + CHUNK_WINDOWS)
        s = tracks[windows[part].rows(POINTS)[0]]
        east, north = offset_m(s.lon[:, :1], s.lat[:, :1], s.lon, s.lat)
        run_m = np.hypot(np.diff(east), np.diff(north)).sum(axis=1)
        series = s.speed_kn, s.course_deg, np.diff(s.speed_kn), wrap(np.diff(s.course_deg))
        features[part] = np.column_stack(
            [
                np.hypot(east[:, -1], north[:, -1]) / np.maximum(run_m, 1),
                wrap(s.lon[:, 0] + wrap(s.lon - s.lon[:, :1]).mean(axis=1)),
                s.lat.mean(axis=1),
                s.minute[:, POINTS // 2] % DAY_MIN,
                *(moment for values in series for moment in _moments(values)),
            ]
        )
    return features


def raw_values(tracks: Tracks, windows: Windows) -> Floats:
    """The 300 numbers that the paper compares its features with."""
    s = tracks[windows.rows(POINTS)[0]]
    return np.hstack([s.lon, s.lat, s.speed_kn, s.course_deg, s.minute % DAY_MIN], dtype=np.float32)


def _moments(values: Floats) -> list[Floats]:
    """Mean, second moment about the origin, variance, skewness and kurtosis.

    `scipy.stats.describe` takes 10 times as long, and gives NaN for the constant speed of a vessel at rest.
    """
    mean = values.mean(axis=1)
    centred = values - mean[:, None]
    square = centred * centred
    variance = square.mean(axis=1)
    spread = np.maximum(variance, 1e-6)
    skewness = (square * centred).mean(axis=1) / spread**1.5
    kurtosis = (square * square).mean(axis=1) / spread**2
    return [mean, variance + mean * mean, variance, skewness, kurtosis]
