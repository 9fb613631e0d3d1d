"""The two presets, which say how reports become windows and features, and which classes get a booster.

`PAPER` is the published method. `DEFAULT` also judges fast ships and small craft, and uses the lanes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import Lanes
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Cut, Tracks, build_tracks
from wakewatch.models.ais.windows import Windowing, Windows, cut_windows
from wakewatch.models.columns import Floats, Ints
from wakewatch.models.imitation import features, paper

MERCHANT = ShipClass.PASSENGER, ShipClass.CARGO, ShipClass.TANKER
LEAST_UNDER_WAY_STEPS = 10


@dataclass(frozen=True)
class Preset:
    name: str
    cut: Cut
    windowing: Windowing
    describe: Callable[[Tracks, Windows, Lanes], Floats]
    topics: Ints
    classes: tuple[ShipClass, ...]  # that a fishing vessel may falsely declare
    # As published: every whole window, at rest too; a scaler; no lanes and no cross-fitting.
    as_published: bool

    def windows(self, history: History) -> tuple[Tracks, Windows]:
        if not self.as_published:
            tracks = history.tracks
            windows = cut_windows(tracks, self.windowing, tracks.under_way)
            return tracks, windows[windows.count(tracks.under_way) >= LEAST_UNDER_WAY_STEPS]
        tracks = build_tracks(history.reports, self.cut)
        windows = cut_windows(tracks, self.windowing, ~tracks.first)
        return tracks, windows[windows.count(tracks.first) == tracks.first[windows.row]]

    def evidence_min(self, tracks: Tracks, windows: Windows) -> Floats:
        """Each window's share of the time watched, since windows overlap."""
        watched = windows.steps if self.as_published else windows.count(tracks.under_way)
        return (watched * self.windowing.stride_min / self.windowing.length_min).astype(np.float32)


DEFAULT = Preset(
    "default",
    Cut(),
    features.WINDOWING,
    features.describe_windows,
    features.TOPICS,
    (*MERCHANT, ShipClass.TUG, ShipClass.PLEASURE, ShipClass.OTHER),
    as_published=False,
)
PAPER = Preset(
    "paper", paper.CUT, paper.WINDOWING, paper.describe_windows, paper.TOPICS, MERCHANT, as_published=True
)
PRESETS = {preset.name: preset for preset in (DEFAULT, PAPER)}
