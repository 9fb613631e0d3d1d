"""Draws the batches that a network learns from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wakewatch.models.anomaly.examples import REVIEWED, Batch, Examples
from wakewatch.models.anomaly.features import FEATURES, OWN
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.columns import Floats

BATCH_WINDOWS = 256
REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE = 0.7, 0.05, 0.25  # of each batch
# A reviewed episode takes about 1% of each batch, and all together no more than this.
REVIEWED_WINDOW_SHARE, MOST_REVIEWED_SHARE = 0.00025, 0.1
LANE_BLUR = 0.12  # noise on the lane features, which would otherwise let the network learn places by heart


def mixture(examples: Examples) -> Floats:
    """How likely each window is to be drawn, so that the shares above hold."""
    group = np.select([examples.family == REVIEWED, examples.kind != Kind.NORMAL], [3, 2], ~examples.real)
    counts = np.bincount(group, minlength=4)
    reviewed = min(REVIEWED_WINDOW_SHARE * counts[3], MOST_REVIEWED_SHARE)
    odds = (np.array([REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE, reviewed]) / np.maximum(counts, 1))[group]
    return odds / odds.sum()


def batches(examples: Examples, rng: np.random.Generator) -> Iterator[Batch]:
    """An endless random stream, half of it mirrored, and all of it a little blurred."""
    odds = mixture(examples)
    while True:
        for chosen in rng.choice(len(examples), (200, BATCH_WINDOWS), p=odds):
            batch = examples.batch(chosen, mirrored=bool(rng.integers(2)))
            blur = LANE_BLUR * rng.standard_normal((BATCH_WINDOWS, 1, FEATURES), np.float32)
            blur[:, :, :OWN] = 0
            yield replace(batch, features=batch.features + blur)
