"""The batches that the network is trained on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.batches import BatchSampler
from wakewatch.models.anomaly.examples import REAL, Examples
from wakewatch.models.anomaly.features import FEATURES, MOTION_FEATURES, OWN_FEATURES
from wakewatch.models.anomaly.kinds import STEPS, Kind

COUNT, MARK = 600, OWN_FEATURES - 1


@pytest.fixture
def examples():
    """Real windows of zeros, of which the first tenth are marked."""
    features = np.zeros((COUNT * STEPS, FEATURES), np.float16)
    features[: len(features) // 10, MARK] = 1
    number, normal = np.arange(COUNT), np.full(COUNT, Kind.NORMAL, np.int8)
    windows = Windows(number, number, number * STEPS, np.full(COUNT, STEPS))
    return Examples(features, np.zeros(len(features), bool), windows, normal, normal + REAL)


def test_hard_windows_are_drawn_more_often_but_weigh_what_they_did(examples):
    sampler = BatchSampler(examples, seed=0)
    for number in range(20):  # for a network that is wrong about the marked windows alone
        sampler.record_errors(number, 9 * sampler.batch(number)[0].features[:, 0, MARK])

    sampler.draw_epoch()

    batches, weights = zip(*map(sampler.batch, range(50)), strict=True)
    marked = np.concatenate([batch.features[:, 0, MARK] for batch in batches])
    assert marked.mean() > 0.6
    assert np.average(marked, weights=np.concatenate(weights)) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("noisy", [False, True])
def test_only_noisy_batches_have_noise_on_the_motion(examples, noisy):
    batch, _ = BatchSampler(examples, 0, noisy).batch(0)

    assert batch.features[:, :, :MOTION_FEATURES].any() == noisy
    assert_array_equal(batch.features[:, :, MOTION_FEATURES:MARK], 0)
