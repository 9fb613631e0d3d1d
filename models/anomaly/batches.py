"""Draws the random batches that a network is trained on, from the training examples.

Most windows are soon easy for the network. So a window is drawn more often the more wrong the network last
was about it, and its loss gets less weight by the same factor. That is importance sampling: it speeds up
training, and does not change what the network's probabilities mean.
"""

import numpy as np

from wakewatch.models.anomaly.examples import REVIEWED, Batch, Examples
from wakewatch.models.anomaly.features import FEATURES, MOTION_FEATURES, OWN_FEATURES
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.columns import Floats

BATCH_WINDOWS = 256
EPOCH_BATCHES = 200  # which are drawn together, by the errors that are known at that time
REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE = 0.7, 0.05, 0.25  # of each batch
# A reviewed episode takes about 1% of each batch, and all of them together no more than a tenth.
REVIEWED_WINDOW_SHARE, MOST_REVIEWED_SHARE = 0.00025, 0.1
LANE_NOISE = 0.12  # on the lane and class features, without which the network memorises places
# Noisy batches have more of that, and noise of up to this size on each step's motion. It hides the fine
# detail by which a network could tell synthetic tracks from real ones, and which no real incident has.
NOISY_LANE_NOISE, MOST_MOTION_NOISE = 0.2, 0.5
# A window is drawn only a few times, so this many overlapping windows share one record of their error.
NEIGHBOURS = 6
UNSEEN_ERROR, LEAST_ERROR = 0.3, 0.05


def sampling_probabilities(examples: Examples) -> Floats:
    """How likely each window must be drawn for the shares above to hold."""
    group = np.select([examples.family == REVIEWED, examples.kind != Kind.NORMAL], [3, 2], ~examples.real)
    counts = np.bincount(group, minlength=4)
    reviewed = min(REVIEWED_WINDOW_SHARE * counts[3], MOST_REVIEWED_SHARE)
    odds = (np.array([REAL_SHARE, HARMLESS_SHARE, ANOMALY_SHARE, reviewed]) / np.maximum(counts, 1))[group]
    return odds / odds.sum()


def random_batch(examples: Examples, windows: int, rng: np.random.Generator) -> Batch:
    return examples.batch(rng.choice(len(examples), windows, p=sampling_probabilities(examples)))


class BatchSampler:
    """The batches of one epoch at a time. Half of them are mirrored, and all have a little noise."""

    def __init__(self, examples: Examples, seed: int, noisy: bool = False) -> None:
        self._examples, self._noisy = examples, noisy
        self._rng, self._probabilities = np.random.default_rng(seed), sampling_probabilities(examples)
        self._error = np.full(len(examples) // NEIGHBOURS + 1, np.nan)
        self.draw_epoch()

    def draw_epoch(self) -> None:
        boost = np.nan_to_num(self._error, nan=UNSEEN_ERROR) + LEAST_ERROR
        boost = boost.repeat(NEIGHBOURS)[: len(self._examples)]
        boost /= (boost * self._probabilities).sum()
        self._chosen = self._rng.choice(
            len(boost), (EPOCH_BATCHES, BATCH_WINDOWS), p=boost * self._probabilities
        )
        self._loss_weights = (1 / boost[self._chosen]).astype(np.float32)
        # Each batch has its own seed, so it does not matter how far ahead Keras reads.
        self._seeds = self._rng.integers(2**63, size=EPOCH_BATCHES)

    def batch(self, number: int) -> tuple[Batch, Floats]:
        """A batch of this epoch, and the weight of each of its windows in the loss."""
        rng = np.random.default_rng(self._seeds[number])
        batch = self._examples.batch(self._chosen[number], mirrored=bool(rng.integers(2)))
        lane_noise = rng.standard_normal((len(batch), 1, FEATURES - OWN_FEATURES), np.float32)
        batch.features[:, :, OWN_FEATURES:] += lane_noise * (NOISY_LANE_NOISE if self._noisy else LANE_NOISE)
        if self._noisy:
            motion = batch.features[:, :, :MOTION_FEATURES]
            size = MOST_MOTION_NOISE * rng.random((len(batch), 1, MOTION_FEATURES), np.float32)
            motion += size * rng.standard_normal(motion.shape, np.float32)
        return batch, self._loss_weights[number]

    def record_errors(self, number: int, cross_entropy: Floats) -> None:
        """Takes the network's cross-entropy for each window of a batch, for the epochs to come."""
        group = self._chosen[number] // NEIGHBOURS
        self._error[group] = np.fmax(np.sqrt(-np.expm1(-cross_entropy)), self._error[group] / 2)
