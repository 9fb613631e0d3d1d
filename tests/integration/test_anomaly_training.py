"""Whole trainings and evaluations of the anomaly detector, kept very short."""

from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from wakewatch.cli.evaluate import evaluate
from wakewatch.models.anomaly import batches, fitting, search, training
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.anomaly.validation import probabilities
from wakewatch.models.detector import TrainingJob
from wakewatch.models.evaluation import anomaly as comparison
from wakewatch.periods import HOUR, Period
from wakewatch.source.connections import open_connections

pytestmark = pytest.mark.usefixtures("_unhurried")

TWO_LAYERS = (2, 1, 32, 32, 0, 0, 32, 0, 0, 0)  # a second depth, so that there are finalists to train


@pytest.mark.parametrize(("labels", "earlier_winners"), [("planted", [TWO_LAYERS]), ("thresholds", [])])
def test_the_same_seed_gives_the_same_model(settings, load, port, monkeypatch, labels, earlier_winners):
    monkeypatch.setattr(search, "MOST_BATCHES_PER_ROOT", 0.1)
    for module in batches, fitting:
        monkeypatch.setattr(module, "EPOCH_BATCHES", 4)
    load(port.reports)
    with open_connections(settings) as connections:
        history = connections.pull_history([Period(port.history_until - 4 * HOUR, port.history_until)])
    quick = AnomalySettings(training_minutes=0.1, population=3, generations=2, labels=labels)

    (first, first_metrics), (second, second_metrics) = (
        training.train(TrainingJob(history, quick, 1, earlier_winners)) for _ in range(2)
    )

    assert first_metrics == second_metrics
    assert_array_equal(probabilities(first, history), probabilities(second, history))


def test_evaluate_writes_the_comparison_as_tables_and_a_plot(load, port, monkeypatch, tmp_path):
    for name, value in {"TRAINING_MINUTES": "0.1", "POPULATION": "2", "GENERATIONS": "2"}.items():
        monkeypatch.setenv(f"WAKEWATCH_ANOMALY__{name}", value)
    monkeypatch.setattr(comparison, "LEFT_OUT_GROUPS", 1)
    monkeypatch.setattr(comparison, "PLAIN", replace(comparison.PLAIN, gru=(32,)))
    monkeypatch.setattr(comparison, "PAPER_WINNER", search.FIRST_CANDIDATES[0])  # each layer takes seconds
    monkeypatch.setattr(comparison, "CURVE_POINTS", 2)
    monkeypatch.setattr(comparison, "CASES_PER_FAMILY", 20)
    monkeypatch.setattr(search, "MOST_BATCHES_PER_ROOT", 0.1)
    load(port.reports)

    evaluate("anomaly", out=tmp_path)

    rows = {
        line.split("|")[1].strip()
        for line in (tmp_path / "anomaly.md").read_text().splitlines()
        if "|" in line
    }
    assert rows >= {
        "Plain GRU",
        "With attention",
        "The paper's winner",
        "Our winner",
        "Random",
        "zigzag",
        "speed",
    }
    assert (tmp_path / "anomaly.png").read_bytes().startswith(b"\x89PNG")
