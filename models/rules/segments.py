"""Turns the steps that a rule has flagged into findings."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.alerts import Alert, time_of
from wakewatch.models.columns import Flags, ranges, run_starts

LONGEST_PAUSE_MIN = 10  # between two flagged steps of one segment


def segments(tracks: Tracks, flags: Flags, least_steps: int = 1, within_min: int = 0) -> Iterator[Tracks]:
    """The runs of flagged steps, each of one vessel and one clock hour.

    A step counts only if it is among `least_steps` flagged ones within so many minutes: by default, in a row.
    """
    rows = np.flatnonzero(flags)
    key = tracks.key[rows]
    count = np.searchsorted(key, key + (within_min or least_steps)) - np.arange(len(rows))
    enough = np.flatnonzero(count >= least_steps)
    steps = tracks[rows[np.unique(ranges(enough, count[enough])[0])]]
    starts = run_starts(steps.mmsi, steps.minute // 60) | (
        np.diff(steps.minute, prepend=0) > LONGEST_PAUSE_MIN
    )
    return (steps[start:end] for start, end in pairwise([*np.flatnonzero(starts), len(steps)]))


def finding(
    kind: str,
    segment: Tracks,
    score: float,
    reason: str,
    key_step: int = 0,
    zone: str | None = None,
    magnitude: float = 0,
) -> Alert:
    """`key_step` is the step to look at first. `Alert` describes the other arguments."""
    started_at, ended_at, key_at = (time_of(segment.minute[step]) for step in (0, -1, key_step))
    mmsi, lon, lat = int(segment.mmsi[0]), float(segment.lon[key_step]), float(segment.lat[key_step])
    return Alert(
        mmsi, kind, started_at, ended_at, key_at, float(score), lon, lat, reason, zone, float(magnitude)
    )
