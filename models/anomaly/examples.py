"""Windows as the network takes them, with their labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import UNDER_WAY_KN, Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.features import CLASSES, FEATURES, LOG_SPEED, SIDEWAYS, describe_steps
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.columns import Columns, Flags, Floats, Ints, ranges

REAL, REVIEWED = -1, -2  # in the place of a family of planted departures


@dataclass(frozen=True)
class Batch(Columns):
    features: Floats  # [window, step, feature]
    present: Flags  # [window, step]: not padding
    kind: Ints
    odd: Flags  # [window, step]
    real: Flags


@dataclass(frozen=True)
class Examples:
    """Windows whose rows lead into one matrix of steps, so that overlapping windows cost no memory."""

    features: Floats
    odd: Flags
    windows: Windows
    kind: Ints
    family: Ints

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return replace(self, windows=self.windows[chosen], kind=self.kind[chosen], family=self.family[chosen])

    @property
    def real(self) -> Flags:
        return self.family == REAL

    @property
    def ship_class(self) -> Ints:
        return self.features[self.windows.last_row, -CLASSES:].argmax(axis=1)

    @property
    def under_way(self) -> Flags:
        """[window, step]"""
        return self.features[:, LOG_SPEED][self.windows.rows(STEPS)[0]] > np.log1p(UNDER_WAY_KN) - 2

    def batch(self, chosen: Ints, mirrored: bool = False) -> Batch:
        rows, present = self.windows[chosen].rows(STEPS)
        features = self.features[rows].astype(np.float32)
        if mirrored:
            features[:, :, SIDEWAYS] *= -1
        ordinary = (self.family[chosen] < 0) & (self.kind[chosen] == Kind.NORMAL)
        return Batch(features, present, self.kind[chosen], self.odd[rows], ordinary)

    @classmethod
    def absorb(cls, parts: list[Self]) -> Self:
        """Joins the parts and empties the list, so that no step is held twice."""
        bases = np.cumsum([0, *(len(part.features) for part in parts)])
        windows = [replace(p.windows, row=p.windows.row + b) for p, b in zip(parts, bases, strict=False)]
        odd, kind, family = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("odd", "kind", "family")
        )
        features = np.empty((bases[-1], FEATURES), np.float16)
        for start, end in pairwise(bases):
            features[start:end] = parts.pop(0).features
        return cls(features, odd, Windows.join(windows), kind, family)


def covered_rows(windows: Windows) -> tuple[Ints, Windows]:
    """The rows that any window holds, and the windows renumbered to lead into those."""
    reach = np.maximum.accumulate(windows.row + windows.steps)
    first = np.maximum(windows.row, np.concatenate([[0], reach])[:-1])
    rows, _ = ranges(first, reach - first)
    return rows, replace(windows, row=np.searchsorted(rows, windows.row))


def real_examples(tracks: Tracks, windows: Windows, declarations: Declarations, lanes: Lanes) -> Examples:
    """All labelled normal."""
    rows, windows = covered_rows(windows)
    mmsi = tracks.mmsi[rows]
    # The class as of each ten minutes, the times at which a late change of type is noticed.
    ship_class = declarations.at(mmsi, tracks.minute[rows] // WINDOWING.stride_min * WINDOWING.stride_min)
    features, kind = describe_steps(tracks, rows, mmsi, ship_class, lanes), np.zeros(len(windows), np.int8)
    return Examples(features, np.zeros(len(rows), np.bool_), windows, kind, kind + REAL)
