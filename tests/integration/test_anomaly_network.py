"""The network in Keras, and its copy on ONNX Runtime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wakewatch.models.ais.windows import Windows
from wakewatch.models.anomaly.architecture import PAPER_WINNER, Architecture
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.models.anomaly.examples import REAL, Examples
from wakewatch.models.anomaly.features import FEATURES
from wakewatch.models.anomaly.fitting import FitJob, fit
from wakewatch.models.anomaly.keras_setup import keras
from wakewatch.models.anomaly.kinds import STEPS
from wakewatch.models.anomaly.network import build_network, export
from wakewatch.models.anomaly.search import FINAL, ArchitectureSearch
from wakewatch.models.genetic import Search
from wakewatch.models.progress import silent

COUNT = 600


@pytest.fixture
def examples():
    """Windows of noise, of 8 to 20 steps."""
    features = np.random.default_rng(0).standard_normal((COUNT * STEPS, FEATURES)).astype(np.float16)
    number, normal = np.arange(COUNT), np.zeros(COUNT, np.int8)
    windows = Windows(number, number, number * STEPS, 8 + number % 13)
    return Examples(features, np.zeros(len(features), bool), windows, normal, normal + REAL)


@pytest.mark.parametrize("attention", [True, False])
def test_both_stored_formats_give_what_keras_gave_whatever_else_is_in_the_batch(
    examples, attention, tmp_path
):
    networks = [build_network(Architecture((33,), (39,), attention), seed) for seed in range(1 + attention)]
    batch = examples.batch(np.arange(COUNT))
    expected = [network(batch.inputs) for network in networks]

    stored = export(networks)

    (tmp_path / "network.keras").write_bytes(stored.keras_file)
    reloaded = keras.saving.load_model(tmp_path / "network.keras")(batch.inputs)
    outputs = stored.predict(examples)
    for name, values in outputs.arrays().items():
        assert_allclose(values, np.mean([each[name] for each in expected], axis=0), atol=1e-4)
        assert_allclose(values, reloaded[name], atol=1e-4)
    for some in np.arange(COUNT)[::-3], np.array([301]), np.arange(COUNT)[1:]:
        for name, values in stored.predict(examples[some]).arrays().items():
            assert_array_equal(values, getattr(outputs, name)[some])
    assert_allclose(outputs.attention.sum(axis=1), 1, atol=1e-5)
    assert not outputs.attention[~batch.present].any()


def test_a_search_that_ran_out_of_time_leaves_the_rest_to_its_best_candidate(examples):
    stages = ArchitectureSearch(examples, examples, TrainingBudget(0), np.random.default_rng(0), silent)
    best = (1, 1, 40, 0, 0, 0, 40, 0, 0, 0)
    assert not stages.budget.has_time(deadline=1)

    assert stages.pick_winner(Search({PAPER_WINNER: 0.4, best: 0.6}, [], [])) == (best, None)


def test_an_update_moves_a_hidden_layer_about_equally_in_all_directions(examples):
    architecture = Architecture((32,), (32,))
    before = build_network(architecture).get_weights()

    after = fit(FitJob(architecture, before, FINAL, 1, TrainingBudget(1, False), seed=0), examples).weights

    sizes = np.linalg.svd(after[0] - before[0], compute_uv=False)
    assert after[0].shape == (FEATURES, 3 * 32)
    assert sizes[0] < 2 * np.median(sizes)
