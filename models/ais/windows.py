"""Cuts tracks into windows, the runs of steps that the models score.

Windows begin at fixed clock times, so they are the same whatever period was read.
"""

from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.tracks import REACH_MIN, Tracks
from wakewatch.models.columns import Columns, Flags, Floats, Ints, run_starts, split_key, vessel_time_key


@dataclass(frozen=True)
class Windowing:
    length_min: int
    stride_min: int
    least_steps: int  # a window at the end of a track or over a gap has fewer steps than minutes
    context_min: int  # how far back from a window its features look
    linger_min: int = 0  # windows go on for this long after the vessel was last active

    @property
    def before_min(self) -> int:
        """A window depends on no report earlier than this before its start..."""
        return max(self.context_min, self.linger_min) + REACH_MIN

    @property
    def after_min(self) -> int:
        """...nor later than this after its start."""
        return self.length_min + REACH_MIN


@dataclass(frozen=True)
class Windows(Columns):
    """Sorted by vessel and time. The steps are rows `row` to `row + steps` of the tracks."""

    mmsi: Ints
    minute: Ints
    row: Ints
    steps: Ints

    @property
    def last_row(self) -> Ints:
        return self.row + self.steps - 1

    def rows(self, length: int) -> tuple[Ints, Flags]:
        """Each window's rows, padded to `length` with its last one, and which of them are not padding."""
        offsets = np.arange(length)
        return np.minimum(self.row[:, None] + offsets, self.last_row[:, None]), offsets < self.steps[:, None]

    def count(self, flags: Flags) -> Ints:
        """How many steps of each window are flagged."""
        flagged = np.flatnonzero(flags)
        return np.searchsorted(flagged, self.row + self.steps) - np.searchsorted(flagged, self.row)

    def mean(self, values: Floats, flags: Flags) -> Floats:
        """Of each window's flagged steps, or 0. Summed window by window, so that rounding is too."""
        bounds = np.column_stack([self.row, self.row + self.steps]).ravel()
        totals = np.add.reduceat(np.append(values * flags, np.float32(0)), bounds)[::2]
        return (totals / np.maximum(self.count(flags), 1)).astype(np.float32)


def cut_windows(tracks: Tracks, windowing: Windowing, active: Flags) -> Windows:
    """The windows that hold an active step, or closely follow one."""
    stride = windowing.stride_min
    slots = vessel_time_key(tracks.mmsi[active], tracks.minute[active] // stride * stride)
    shifts = np.arange(stride - windowing.length_min, windowing.linger_min + 1, stride)
    starts = np.sort((slots[run_starts(slots), None] + shifts).ravel())
    starts = starts[run_starts(starts)]
    row = np.searchsorted(tracks.key, starts)
    steps = np.searchsorted(tracks.key, starts + windowing.length_min) - row
    return Windows(*split_key(starts), row, steps)[steps >= windowing.least_steps]
