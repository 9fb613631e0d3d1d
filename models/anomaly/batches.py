"""Draws the batches that a network learns from."""

from collections.abc import Callable, Iterator

import numpy as np

from wakewatch.models.anomaly.examples import REVIEWED, Batch, Examples
from wakewatch.models.anomaly.features import FEATURES, MOTION, OWN
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.columns import Floats, Ints

BATCH_WINDOWS = 256
REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE = 0.7, 0.05, 0.25  # of each batch
# A reviewed episode takes about 1% of each batch, and all together no more than this.
REVIEWED_WINDOW_SHARE, MOST_REVIEWED_SHARE = 0.00025, 0.1
LANE_BLUR = 0.12  # noise on the lane and class features, without which the network learns places by heart
# A rough stream blurs the lanes more, and adds noise of up to this size to each step's motion. It hides the
# fine texture by which a network can tell planted tracks from real ones, and which no real incident has.
ROUGH_LANE_BLUR, ROUGH_MOTION = 0.2, 0.5
# A window is drawn only a few times, so it shares its error with the windows that overlap it.
NEIGHBOURS = 6
UNSEEN_ERROR, LEAST_ERROR = 0.3, 0.05
BATCHES_A_DRAW = 200


def mixture(examples: Examples) -> Floats:
    """How likely each window is to be drawn, so that the shares above hold."""
    group = np.select([examples.family == REVIEWED, examples.kind != Kind.NORMAL], [3, 2], ~examples.real)
    counts = np.bincount(group, minlength=4)
    reviewed = min(REVIEWED_WINDOW_SHARE * counts[3], MOST_REVIEWED_SHARE)
    odds = (np.array([REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE, reviewed]) / np.maximum(counts, 1))[group]
    return odds / odds.sum()


class Stream:
    """An endless random stream of batches, half of it mirrored, and all of it a little blurred.

    Most windows are soon easy and teach little. So they are drawn by how wrong the network last was about
    them, and weighted back, which keeps the mixture and the meaning of the network's odds.
    """

    def __init__(self, examples: Examples, rng: np.random.Generator, rough: bool = False) -> None:
        self._examples, self._rng, self._mixture = examples, rng, mixture(examples)
        self._error = np.full(len(examples) // NEIGHBOURS + 1, np.nan)
        self._rough, self._draws = rough, self._draw()

    def feed(self, learn: Callable[[Batch, Floats], Floats]) -> None:
        """`learn` takes a batch and its windows' weights, and returns their cross-entropies."""
        chosen, weight = next(self._draws)
        error, group = np.sqrt(-np.expm1(-learn(self._blurred(chosen), weight))), chosen // NEIGHBOURS
        self._error[group] = np.fmax(error, self._error[group] / 2)

    def _blurred(self, chosen: Ints) -> Batch:
        rng = self._rng
        batch = self._examples.batch(chosen, mirrored=bool(rng.integers(2)))
        blur = rng.standard_normal((BATCH_WINDOWS, 1, FEATURES - OWN), np.float32)
        batch.features[:, :, OWN:] += blur * (ROUGH_LANE_BLUR if self._rough else LANE_BLUR)
        if self._rough:
            size = ROUGH_MOTION * rng.random((BATCH_WINDOWS, 1, MOTION), np.float32)
            batch.features[:, :, :MOTION] += size * rng.standard_normal(
                (BATCH_WINDOWS, STEPS, MOTION), np.float32
            )
        return batch

    def _draw(self) -> Iterator[tuple[Ints, Floats]]:
        while True:
            boost = np.nan_to_num(self._error, nan=UNSEEN_ERROR) + LEAST_ERROR
            boost = boost.repeat(NEIGHBOURS)[: len(self._mixture)]
            boost /= (boost * self._mixture).sum()
            shape = BATCHES_A_DRAW, BATCH_WINDOWS
            for chosen in self._rng.choice(len(boost), shape, p=boost * self._mixture):
                yield chosen, (1 / boost[chosen]).astype(np.float32)
