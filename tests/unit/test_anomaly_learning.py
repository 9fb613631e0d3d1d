"""How the network is fed and moved."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.batches import Stream
from wakewatch.models.anomaly.examples import REAL, Examples
from wakewatch.models.anomaly.features import FEATURES, MOTION, OWN
from wakewatch.models.anomaly.kinds import STEPS, Kind
from wakewatch.models.anomaly.learner import Learner
from wakewatch.models.anomaly.network import Layers, fresh_weights

COUNT, MARK = 600, OWN - 1


@pytest.fixture
def examples():
    """Real windows of zeros, of which the first tenth are marked."""
    features = np.zeros((COUNT * STEPS, FEATURES), np.float16)
    features[: len(features) // 10, MARK] = 1
    number, normal = np.arange(COUNT), np.full(COUNT, Kind.NORMAL, np.int8)
    windows = Windows(number, number, number * STEPS, np.full(COUNT, STEPS))
    return Examples(features, np.zeros(len(features), bool), windows, normal, normal + REAL)


def drawn(stream, count):
    """The batches and weights given to a learner that is always wrong about the marked windows alone."""
    seen = []

    def learn(batch, weight):
        seen.append((batch, weight))
        return 9 * batch.features[:, 0, MARK]

    for _ in range(count):
        stream.feed(learn)
    return seen


def test_hard_windows_are_drawn_more_often_but_weigh_what_they_did(examples):
    seen = drawn(Stream(examples, np.random.default_rng(0)), 260)[-50:]
    marked = np.concatenate([batch.features[:, 0, MARK] for batch, _ in seen])
    weight = np.concatenate([weight for _, weight in seen])

    assert marked.mean() > 0.6
    assert np.average(marked, weights=weight) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("rough", [False, True])
def test_only_a_rough_stream_blurs_motion(examples, rough):
    ((batch, _),) = drawn(Stream(examples, np.random.default_rng(0), rough), 1)

    assert batch.features[:, :, :MOTION].any() == rough
    assert_array_equal(batch.features[:, :, MOTION:MARK], 0)


def test_an_update_moves_a_hidden_layer_about_equally_in_all_directions(examples):
    rng, layers = np.random.default_rng(0), Layers((32,), (32,))
    before = fresh_weights(layers.shapes(), rng)
    learner, batch = Learner(before), examples.batch(np.arange(256))
    batch.features[:] = rng.standard_normal(batch.features.shape)

    learner.learn(layers, 0.01, batch, np.ones(256, np.float32))

    step = learner.weights["gru0.input"] - before["gru0.input"]
    sizes = np.linalg.svd(step.reshape(FEATURES, -1), compute_uv=False)
    assert sizes[0] < 2 * np.median(sizes)
