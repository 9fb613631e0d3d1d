"""A small simulated port, models trained on it once, and a real Prefect server."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import text

from wakewatch.db.engine import database
from wakewatch.settings import AnomalySettings, ImitationSettings, Settings, using
from wakewatch.simulator import simulate
from wakewatch.tasks.ingest import ingest_file


@pytest.fixture(scope="session")
def _unhurried():
    """Training does its counted work, however slow the machine."""
    from wakewatch.models.anomaly import training

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "Effort", partial(training.Effort, by_the_clock=False))
        yield


@pytest.fixture(scope="session")
def prefect(_unhurried):
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=120):
        yield


@pytest.fixture(scope="session")
def port():
    return simulate(seed=0, hours=12, scale=0.5)


@pytest.fixture
def load(engine, port, tmp_path):
    """Ingests a frame of reports."""

    def ingest(reports):
        replace(port, reports=reports).write_csv(tmp_path / "reports.csv")
        ingest_file(engine, tmp_path / "reports.csv")

    return ingest


@pytest.fixture(scope="session")
def trained(prefect, server, port, tmp_path_factory):
    """The database `trained`: both models, and no reports. Gives what the flow returned."""
    from wakewatch.flows.train import train

    with server.connect() as connection:
        connection.execute(text("CREATE DATABASE trained TEMPLATE template"))
    settings = Settings(
        database_url=str(server.url.set(database="trained")),
        anomaly=AnomalySettings(training_minutes=2, population=3, generations=2),
        imitation=ImitationSettings(population=2, generations=1),
    )
    port.write_csv(path := tmp_path_factory.mktemp("port") / "port.csv")
    with using(settings), database(settings) as engine:
        ingest_file(engine, path)
        outcomes = train(until=port.history_until - timedelta(seconds=1))
        with engine.begin() as connection:
            connection.execute(text("TRUNCATE ais.positions, ais.identities, ais.loaded_hours"))
    return outcomes
