"""Labelled windows to learn from: real ones, which are normal, and planted ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wakewatch.models.anomaly.features import FEATURES, SIDEWAYS, describe_steps
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.anomaly.manoeuvres import Family
from wakewatch.models.anomaly.planting import Planted, Sites, draw_sites, plant
from wakewatch.models.columns import Columns, Flags, Floats, Ints, ranges
from wakewatch.models.history import History
from wakewatch.models.lanes import Lanes
from wakewatch.models.ships import Declarations
from wakewatch.models.tracks import Tracks, build_tracks
from wakewatch.models.windows import Windows, cut_windows

# Learning takes windows at every other minute, so that an event is seen at all places in them.
DENSE = replace(WINDOWING, stride_min=2)
LEAST_PLAIN_STEPS = 4
CHUNK_CASES = 4000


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
    real: Flags

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, chosen: Ints | Flags) -> Self:
        return replace(self, windows=self.windows[chosen], kind=self.kind[chosen], real=self.real[chosen])

    def batch(self, chosen: Ints | slice, mirrored: bool = False) -> Batch:
        rows, present = self.windows[chosen].rows(STEPS)
        features = self.features[rows]
        if mirrored:
            features[:, :, SIDEWAYS] *= -1
        return Batch(features, present, self.kind[chosen], self.odd[rows], self.real[chosen])

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        bases = np.cumsum([0, *(len(part.features) for part in parts)])
        windows = [replace(p.windows, row=p.windows.row + b) for p, b in zip(parts, bases, strict=False)]
        return cls(
            np.concatenate([np.zeros((0, FEATURES), np.float16), *(part.features for part in parts)]),
            np.concatenate([part.odd for part in parts]),
            Windows.join(windows),
            np.concatenate([part.kind for part in parts]),
            np.concatenate([part.real for part in parts]),
        )


def covered_rows(tracks: Tracks, windows: Windows) -> tuple[Ints, Windows]:
    """The rows that any window holds, and the windows renumbered to lead into those."""
    reach = np.maximum.accumulate(windows.row + windows.steps)
    first = np.maximum(windows.row, np.concatenate([[0], reach[:-1]]))
    rows, _ = ranges(first, reach - first)
    return rows, replace(windows, row=np.searchsorted(rows, windows.row))


def real_examples(tracks: Tracks, windows: Windows, declarations: Declarations, lanes: Lanes) -> Examples:
    rows, windows = covered_rows(tracks, windows)
    mmsi = tracks.mmsi[rows]
    # The class as of each ten minutes, the times at which a late change of type is noticed.
    ship_class = declarations.at(mmsi, tracks.minute[rows] // WINDOWING.stride_min * WINDOWING.stride_min)
    features = describe_steps(tracks, rows, mmsi, ship_class, lanes)
    count = len(windows)
    return Examples(
        features, np.zeros(len(rows), np.bool_), windows, np.zeros(count, np.int8), np.ones(count, np.bool_)
    )


def ordinary_windows(tracks: Tracks) -> Windows:
    """Real windows to learn from: all but those with an impossible hop in or shortly before them."""
    windows = cut_windows(tracks, DENSE, tracks.under_way)
    widened = replace(windows, row=windows.row - STEPS, steps=windows.steps + STEPS)
    return windows[widened.count(tracks.jump_m > 0) == 0]


def planted_examples(
    history: History,
    lanes: Lanes,
    sites: Sites,
    families: Mapping[str, Family],
    cases: int,
    rng: np.random.Generator,
) -> Examples:
    """Windows of about this many planted cases. Each window's MMSI is that of the real vessel."""
    total = sum(family.weight for family in families.values())
    parts = []
    for family in families.values():
        rows = draw_sites(sites, family, int(np.ceil(cases * family.weight / total)), rng)
        for start in range(0, len(rows), CHUNK_CASES):
            planted = plant(history.reports, history.tracks, rows[start : start + CHUNK_CASES], family, rng)
            parts.append(_label(planted, family.kind, history.declarations, lanes))
    return Examples.join(parts)


def _label(planted: Planted, kind: Kind, declarations: Declarations, lanes: Lanes) -> Examples:
    tracks = build_tracks(planted.reports)
    case = tracks.mmsi
    since_min = tracks.minute - planted.onset_minute[case]
    plain = planted.plain[case, np.clip(since_min, 0, planted.plain.shape[1] - 1)]
    windows = cut_windows(tracks, DENSE, plain)
    # A window that only grazes the departure has no sure label. Nor may padding give a planted one away.
    windows = windows[(windows.count(plain) >= LEAST_PLAIN_STEPS) & (windows.steps >= STEPS - 4)]
    rows, windows = covered_rows(tracks, windows)
    ship_class = declarations.at(planted.source_mmsi, planted.onset_minute)
    return Examples(
        describe_steps(tracks, rows, planted.source_mmsi[case[rows]], ship_class[case[rows]], lanes),
        plain[rows] & (kind != Kind.NORMAL),
        replace(windows, mmsi=planted.source_mmsi[windows.mmsi]),
        np.full(len(windows), kind, np.int8),
        np.zeros(len(windows), np.bool_),
    )
