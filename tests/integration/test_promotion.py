"""Which model scores after a retraining, and going back."""

from dataclasses import replace
from datetime import timedelta

import pytest
from outcomes import execute, read
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.models.anomaly import training as anomaly_training
from wakewatch.models.imitation import training as imitation_training
from wakewatch.models.imitation.detector import ImitationDetector
from wakewatch.training.candidate import find_contest
from wakewatch.training.sampling import pull_training_data

MODELS = "SELECT * FROM reporting.models ORDER BY model_version"
FISHING = 30


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, load, port):
    for detector in ("ANOMALY", "IMITATION"):
        monkeypatch.setenv(f"WAKEWATCH_{detector}__POPULATION", "2")
        monkeypatch.setenv(f"WAKEWATCH_{detector}__GENERATIONS", "1")
    load(port.reports)


def contest(detector):
    return find_contest(Settings(), detector, pull_training_data(Settings(), None))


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
    save = ImitationDetector.save
    monkeypatch.setattr(
        ImitationDetector, "save", lambda self, m: save(self, replace(m, scaler=m.scaler + 1))
    )

    (outcome,) = train(only="imitation")

    assert "do not give the same outputs in a new process" in outcome.summary
    assert read(engine, MODELS).is_current.tolist() == [True, True, False]


@pytest.fixture
def few_trees(monkeypatch):
    for name, value in {
        "FOLDS": 2,
        "SCREENING_FOLDS": 2,
        "ROUNDS": 20,
        "QUICK_ROUNDS": 3,
        "PAPER_ROUNDS": 20,
    }.items():
        monkeypatch.setattr(imitation_training, name, value)


def drop_fishing(engine, port, when):
    vessels = ", ".join(map(str, port.reports.mmsi[port.reports.ship_type == FISHING].unique()))
    execute(engine, f"DELETE FROM ais.positions WHERE mmsi IN ({vessels}) AND {when}")


def test_an_imitation_model_is_tested_on_earlier_hours_where_the_newest_have_no_fishing(
    engine, port, few_trees
):
    drop_fishing(engine, port, "ts >= '2024-06-01 09:00Z'")

    (outcome,) = train(only="imitation")

    assert "on the hours from 2024-06-01 06:00 UTC" in outcome.summary
    assert read(engine, MODELS).data_until.iloc[-1] > port.reports.ts.max() - timedelta(minutes=5)


def test_test_hours_that_hold_all_the_fishing_are_trained_on_too(engine, port, few_trees):
    drop_fishing(engine, port, "ts < '2024-06-01 09:00Z'")

    (outcome,) = train(only="imitation")

    assert outcome.version == 3
    assert "the hours from 2024-06-01 09:00 UTC" in outcome.summary


def test_thin_test_hours_of_an_anomaly_model_widen_to_half_and_are_never_trained_on(engine, port):
    def thin_out(since):
        execute(engine, f"DELETE FROM ais.positions WHERE ts >= '{since}' AND sog > 1")
        return contest("anomaly")

    execute(engine, "DELETE FROM ais.positions WHERE mod(mmsi, 4) > 0")
    widened = thin_out("2024-06-01 09:00Z")
    assert (widened.comparison.since.hour, widened.comparison.held_out) == (6, True)

    hopeless = thin_out("2024-06-01 06:00Z")
    assert hopeless.comparison is None
    assert hopeless.rival


def test_an_ageing_model_is_replaced_where_no_hours_can_compare(engine, port, monkeypatch, few_trees):
    monkeypatch.setenv("WAKEWATCH_IMITATION__PRESET", "paper")  # which cannot be tested on hours that it saw
    drop_fishing(engine, port, "ts >= '2024-06-01 06:00Z'")
    execute(
        engine,
        """UPDATE wakewatch.models SET trained_at = now() - interval '14 days',
            metrics = metrics || '{"classes": {"cargo": {"auc": 2}}}'""",
    )

    (outcome,) = train(only="imitation")

    assert "Promoted: too little traffic to compare" in outcome.summary


def test_neither_a_crash_of_the_other_training_nor_a_rival_of_another_format_stops_one(
    engine, monkeypatch, few_trees
):
    monkeypatch.setattr(anomaly_training, "build_dataset", lambda *_: 1 / 0)
    execute(engine, "UPDATE wakewatch.models SET format = 0")

    with pytest.raises(WakewatchError, match="anomaly model failed: ZeroDivisionError"):
        train()

    assert read(engine, MODELS).is_current.tolist() == [True, False, True]
    run = read(engine, "SELECT * FROM reporting.runs ORDER BY run_id").iloc[-1]
    assert run.status == "failed"
    assert "Promoted: no rival, since model 2 is in format 0" in run.message
    for command in ("rollback", "imitation"), ("use", "2"):
        with pytest.raises(WakewatchError, match="No usable model has version 2: it is in format 0"):
            models(*command)


def test_a_damaged_model_is_no_rival_and_cannot_be_made_current(engine):
    for metrics in "{}", "[]", '{"chromosome": [4, 12]}', '{"chromosome": [4, 12, 20, 700, 3, 10]}':
        execute(engine, f"UPDATE wakewatch.models SET metrics = '{metrics}' WHERE version = 2")
        assert "chromosome" in contest("imitation").current_fault
    assert "no metrics" in models()

    execute(engine, "UPDATE wakewatch.model_files SET content = 'x' WHERE name = 'lanes.npz'")

    assert contest("anomaly").rival is None
    with pytest.raises(WakewatchError, match="version 1: it has a missing or damaged file"):
        models("use", "1")
