"""Which model scores after a retraining, and going back."""

from dataclasses import replace
from datetime import timedelta

import pytest
from outcomes import read
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.models.imitation.model import ImitationModel

MODELS = "SELECT * FROM reporting.models ORDER BY model_version"


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, load, port):
    for detector in ("ANOMALY", "IMITATION"):
        monkeypatch.setenv(f"WAKEWATCH_{detector}__POPULATION", "2")
        monkeypatch.setenv(f"WAKEWATCH_{detector}__GENERATIONS", "1")
    load(port.reports)


def models(*arguments):
    return CliRunner().invoke(app, ["models", *arguments], catch_exceptions=False).stdout


def test_a_model_as_good_takes_over_new_hours_and_can_be_rolled_back(engine, port):
    score(until=port.history_until)

    train(only="imitation")
    score()

    new = read(engine, MODELS).iloc[-1]
    assert (new.is_current, new.data_until) == (True, port.history_until + timedelta(hours=1))
    assert "Promoted: on the hours from 2024-06-01 09:00 UTC, AUC" in models()
    windows = read(engine, "SELECT started_at, model_version FROM reporting.imitation_windows")
    assert set(windows.model_version[windows.started_at < port.history_until]) == {2}
    assert windows.model_version.max() == 3

    assert "Version 2 is now" in models("rollback", "imitation")
    assert read(engine, MODELS).is_current.tolist() == [True, True, False]
    with pytest.raises(WakewatchError, match="No imitation model was promoted before"):
        models("rollback", "imitation")
    with pytest.raises(WakewatchError, match="No usable model"):
        models("use", "9")


def test_a_worse_model_is_kept_but_does_not_score(engine, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_ANOMALY__TRAINING_MINUTES", "0.1")
    monkeypatch.setenv("WAKEWATCH_ANOMALY__LABELS", "thresholds")  # which know no position anomaly

    (outcome,) = train(only="anomaly")

    assert "Not promoted: worse" in outcome.summary
    assert read(engine, MODELS).is_current.tolist() == [True, True, False]
    models("use", "3")
    assert read(engine, MODELS).is_current.tolist() == [False, True, True]


def test_a_model_that_reloads_differently_is_not_promoted(engine, monkeypatch):
    files = ImitationModel.files
    monkeypatch.setattr(ImitationModel, "files", lambda self: files(replace(self, scaler=self.scaler + 1)))

    (outcome,) = train(only="imitation")

    assert "do not give the same outputs in a new process" in outcome.summary
    assert read(engine, MODELS).is_current.tolist() == [True, True, False]
