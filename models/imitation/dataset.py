"""Builds the training data from a history: each window's features, labelled with the declared class."""

from dataclasses import dataclass

import numpy as np

from wakewatch.errors import TooLittleDataError
from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import Lanes, learn_lanes
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.ais.tracks import Tracks
from wakewatch.models.ais.windows import Windows
from wakewatch.models.columns import Flags
from wakewatch.models.imitation.boosting import Samples
from wakewatch.models.imitation.presets import Preset

LEAST_VESSELS = 10  # fishing vessels, and vessels of any class that gets a booster
# Windows overlap and one vessel's are alike, so a few from each vessel are enough for training.
FISHING_WINDOWS, OTHER_WINDOWS, CLASS_WINDOWS = 30, 14, 6000
MOST_WINDOWS = 600_000


@dataclass(frozen=True)
class Dataset:
    tracks: Tracks
    windows: Windows
    lanes: Lanes
    samples: Samples
    classes: list[ShipClass]  # the classes with enough vessels for a booster

    def subsample(self, rng: np.random.Generator) -> Flags:
        """A choice of windows in which no vessel and no class outweighs the others by its numbers."""
        samples = self.samples
        _, vessel, count = np.unique(samples.mmsi, return_inverse=True, return_counts=True)
        chance = np.minimum(np.where(samples.fishing, FISHING_WINDOWS, OTHER_WINDOWS) / count[vessel], 1)
        expected = np.bincount(samples.ship_class, chance)[samples.ship_class]
        return rng.random(len(samples)) < chance * np.minimum(CLASS_WINDOWS / expected, 1)


def build_dataset(history: History, preset: Preset) -> Dataset:
    tracks, windows = preset.windows(history)
    windows = windows[:: max(1, -(-len(windows) // MOST_WINDOWS))]
    ship_class = history.declarations.at(windows.mmsi, windows.minute)
    known = ship_class != ShipClass.UNKNOWN
    windows, ship_class = windows[known], ship_class[known]

    vessels = {each: len(np.unique(windows.mmsi[ship_class == each])) for each in ShipClass}
    classes = [each for each in preset.classes if vessels[each] >= LEAST_VESSELS]
    if vessels[ShipClass.FISHING] < LEAST_VESSELS or not classes:
        found = ", ".join(f"{vessels[each]} {each.word}" for each in (ShipClass.FISHING, *preset.classes))
        raise TooLittleDataError(
            f"it needs the tracks of {LEAST_VESSELS} declared fishing vessels and of {LEAST_VESSELS} vessels "
            f"of one other declared type, and the period has {found}"
        )
    lanes = learn_lanes(tracks[: 0 if preset.as_published else None], history.declarations)
    features = preset.describe(tracks, windows, lanes)
    samples = Samples(features, windows.mmsi, ship_class, preset.evidence_min(tracks, windows))
    return Dataset(tracks, windows, lanes, samples, classes)
