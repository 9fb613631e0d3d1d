"""The training flow, and the commands and deployments that run the flows."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.models.anomaly import training as anomaly_training
from wakewatch.models.anomaly.budget import TrainingBudget
from wakewatch.periods import ALL_TIME
from wakewatch.source.reader import open_source
from wakewatch.training.sampling import pull_sample, sample_of

pytestmark = pytest.mark.usefixtures("prefect")

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    for detector in ("ANOMALY", "IMITATION"):
        monkeypatch.setenv(f"WAKEWATCH_{detector}__POPULATION", "2")
        monkeypatch.setenv(f"WAKEWATCH_{detector}__GENERATIONS", "1")
    monkeypatch.setenv("WAKEWATCH_ANOMALY__TRAINING_MINUTES", "0.1")


def test_both_models_get_versions(trained):
    assert [(outcome.detector, outcome.version) for outcome in trained] == [("anomaly", 1), ("imitation", 2)]


def test_without_types_one_model_is_trained_and_the_other_explained(engine, load, port):
    load(port.reports.assign(ship_type=pd.NA, sog=None, cog=None))

    anomaly, imitation = train()

    assert (anomaly.version, imitation.version) == (1, None)
    assert "the period has 0 fishing" in imitation.summary
    assert score().windows.keys() == {"anomaly"}


def test_a_budget_that_ends_before_the_training_stores_no_model(load, port, monkeypatch):
    load(port.reports)
    monkeypatch.setattr(anomaly_training, "TrainingBudget", TrainingBudget)
    monkeypatch.setattr(TrainingBudget, "begin_training", lambda budget: setattr(budget, "_left_s", 0))

    with pytest.raises(WakewatchError, match=r"time for only \d% of the training"):
        train(only="anomaly")


def test_too_few_reports_are_an_error_that_says_what_is_needed(load, port):
    load(port.reports.head(200))

    with pytest.raises(
        WakewatchError, match=r"(?s)No model was trained.*vessels on passage.*fishing vessels"
    ):
        train()


def test_a_long_period_is_sampled_and_keeps_its_newest_hours(settings, load, port):
    load(port.reports)
    most = len(port.reports) // 10

    with open_source(settings) as source:
        sample = sample_of(source, ALL_TIME, most, seed=0)

    (period,) = sample.periods
    assert period.until > port.reports.ts.max() > period.since > port.reports.ts.min()
    assert 0.5 * most < len(pull_sample(settings, sample).reports) < 1.5 * most


@pytest.mark.parametrize(
    ("command", "advice"), [("score", "`wakewatch train`"), ("train", "`wakewatch ingest")]
)
def test_with_no_server_and_no_reports_a_command_says_what_to_do(settings, monkeypatch, command, advice):
    monkeypatch.delenv("PREFECT_API_URL")
    done = subprocess.run(
        [Path(sys.executable).with_name("wakewatch"), command], capture_output=True, text=True
    )

    assert done.returncode == 1
    assert advice in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_demo_has_a_database_of_its_own(settings):
    demo = Settings().for_demo()

    assert settings.database_url is not None
    assert (demo.database_url, demo.home) == (None, settings.home / "demo")
