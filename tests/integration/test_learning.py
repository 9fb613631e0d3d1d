"""Reviews teach the next training."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from outcomes import OUTCOME, execute, read

from wakewatch.cli.demo_run import tally
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.models.ais.history import Reviewed
from wakewatch.models.ais.ships import ShipClass
from wakewatch.models.imitation import training as imitation
from wakewatch.models.imitation.settings import ImitationSettings
from wakewatch.periods import ALL_TIME
from wakewatch.store.models import make_current
from wakewatch.store.session import connect
from wakewatch.training.sampling import Sample, pull_sample

HOUR = timedelta(hours=1)


@pytest.fixture
def template(trained):
    return "trained"


def survey_run(mmsi, start, rng):
    """A ship that weaves across its line for 24 minutes, far from the port."""
    minutes, period, swing = np.arange(90), rng.uniform(9, 11), rng.uniform(55, 65)
    course = rng.uniform(0, 360) + swing * np.sin(2 * np.pi * (minutes - 45) / period) * (
        abs(minutes - 57) < 12
    )
    steps = (speed := rng.uniform(9, 11)) / 3600 * np.exp(1j * np.radians(course))
    path = np.cumsum(steps) - steps / 2
    position = {
        "lon": mmsi % 100 + path.imag,
        "lat": 1 + path.real,
        "sog": round(speed, 1),
        "cog": course % 360,
    }
    return pd.DataFrame(
        {"mmsi": mmsi, "ts": start + pd.to_timedelta(minutes, "min"), **position, "ship_type": 70}
    )


def test_a_dismissed_pattern_stops_alerting_while_planted_anomalies_are_still_found(
    settings, engine, load, port, monkeypatch
):
    for name, value in {"TRAINING_MINUTES": "0.3", "POPULATION": "2", "GENERATIONS": "1"}.items():
        monkeypatch.setenv(f"WAKEWATCH_ANOMALY__{name}", value)
    rng = np.random.default_rng(0)
    load(
        pd.concat(
            [port.reports, *(survey_run(201000000 + n, port.history_until + HOUR, rng) for n in range(12))]
        )
    )
    score()
    surveys = "FROM reporting.alerts WHERE mmsi >= 201000000 AND kind <> 'imitation' AND status = 'open'"
    assert len(read(engine, f"SELECT * {surveys}")) == 12
    execute(engine, f"SELECT reporting.review(alert_id, 'dismiss') {surveys} AND mmsi < 201000008")

    # None of the runs is in the training period, so only the reviews can teach them.
    (outcome,) = train("anomaly", port.history_until + 3 * HOUR - timedelta(seconds=1))
    with connect(settings) as connection:
        make_current(connection, outcome.version)
    rescore(port.history_until - HOUR, port.history_until + 9 * HOUR)

    assert (
        read(engine, "SELECT data_until FROM reporting.models ORDER BY model_version").iloc[-1, 0]
        == port.history_until
    )
    assert read(engine, f"SELECT * {surveys}").empty
    assert "found 6 of 6" in tally(port.cases, list(read(engine, OUTCOME["alerts"]).itertuples()))


def test_reviews_decide_what_a_suspect_teaches(settings, load, port):
    load(port.reports)
    history = pull_sample(settings, Sample([ALL_TIME], 1))
    first, second = (case.mmsi for case in port.cases if case.kind == "imitation")
    reviews = tuple(
        Reviewed(mmsi, "imitation", mmsi == first, 0, 0, ShipClass.CARGO, None) for mmsi in (first, second)
    )
    quick = ImitationSettings(population=2, generations=1)

    (_, unaware), (_, taught) = (
        imitation.train(each, quick, 0) for each in (history, replace(history, reviews=reviews))
    )

    assert taught.fishing_vessels == unaware.fishing_vessels + 1
    assert taught.left_out_of_training == unaware.left_out_of_training - 2
