"""Holds windows with their features and labels, and cuts batches for the network from them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import UNDER_WAY_KN, Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.features import CLASSES_START, FEATURES, SIDEWAYS, Own, step_features
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.columns import Columns, Flags, Floats, Ints, ranges

REAL, REVIEWED = -1, -2  # the `family` of windows that hold no synthetic anomaly


@dataclass(frozen=True)
class Batch(Columns):
    features: Floats  # [window, step, feature]
    present: Flags  # [window, step]: not padding
    kind: Ints
    abnormal_steps: Flags  # [window, step]
    ordinary: Flags  # real traffic that is labelled normal

    @property
    def inputs(self) -> dict[str, Floats | Flags]:
        """The network's inputs, under their names in Keras and ONNX."""
        return {"features": self.features, "present": self.present}


@dataclass(frozen=True)
class Examples:
    """The windows point to rows of one matrix of steps, so that their overlap costs no memory."""

    features: Floats  # [row, feature]
    abnormal_steps: Flags  # [row]
    windows: Windows
    kind: Ints  # [window]
    family: Ints  # [window]: an index into `FAMILIES`, or `REAL` or `REVIEWED`

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return replace(self, windows=self.windows[chosen], kind=self.kind[chosen], family=self.family[chosen])

    @property
    def real(self) -> Flags:
        return self.family == REAL

    @property
    def ship_class(self) -> Ints:
        return self.features[self.windows.last_row, CLASSES_START:].argmax(axis=1)

    @property
    def under_way(self) -> Flags:
        """[window, step]"""
        return self.features[:, Own.LOG_SPEED][self.windows.rows(STEPS)[0]] > np.log1p(UNDER_WAY_KN) - 2

    def batch(self, chosen: Ints, mirrored: bool = False) -> Batch:
        rows, present = self.windows[chosen].rows(STEPS)
        features = self.features[rows].astype(np.float32)
        if mirrored:
            features[:, :, SIDEWAYS] *= -1
        ordinary = (self.family[chosen] < 0) & (self.kind[chosen] == Kind.NORMAL)
        return Batch(features, present, self.kind[chosen], self.abnormal_steps[rows], ordinary)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Joins the parts and empties the list, so that no step is held twice."""
        bases = np.cumsum([0, *(len(part.features) for part in parts)])
        windows = [replace(p.windows, row=p.windows.row + b) for p, b in zip(parts, bases, strict=False)]
        abnormal_steps, kind, family = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("abnormal_steps", "kind", "family")
        )
        features = np.empty((bases[-1], FEATURES), np.float16)
        for start, end in pairwise(bases):
            features[start:end] = parts.pop(0).features
        return cls(features, abnormal_steps, Windows.join(windows), kind, family)


def covered_rows(windows: Windows) -> tuple[Ints, Windows]:
    """The rows that any window holds, and the windows renumbered to point to those."""
    reach = np.maximum.accumulate(windows.row + windows.steps)
    first = np.maximum(windows.row, np.concatenate([[0], reach])[:-1])
    rows, _ = ranges(first, reach - first)
    return rows, replace(windows, row=np.searchsorted(rows, windows.row))


def real_examples(tracks: Tracks, windows: Windows, declarations: Declarations, lanes: Lanes) -> Examples:
    """These windows of real tracks, all labelled normal."""
    rows, windows = covered_rows(windows)
    mmsi = tracks.mmsi[rows]
    # The class is read every ten minutes, because scoring notices a late change of type at those times.
    ship_class = declarations.at(mmsi, tracks.minute[rows] // WINDOWING.stride_min * WINDOWING.stride_min)
    features, kind = step_features(tracks, rows, mmsi, ship_class, lanes), np.zeros(len(windows), np.int8)
    return Examples(features, np.zeros(len(rows), np.bool_), windows, kind, kind + REAL)
