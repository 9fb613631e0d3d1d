"""Fixtures: a small simulated port, models trained on it once, and a real Prefect server."""

import fcntl
import pickle
import subprocess
from dataclasses import replace
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from outcomes import execute
from sqlalchemy import NullPool, create_engine

from wakewatch.config.settings import Settings, using
from wakewatch.deploy.embedded.programs import programs
from wakewatch.ingest.load import ingest_file
from wakewatch.simulator import simulate
from wakewatch.store.engine import database, driver


@pytest.fixture(scope="session")
def _unhurried():
    """Counted work, however slow the machine, and small networks of one depth, which leaves one finalist."""
    from wakewatch.models.anomaly import search, training
    from wakewatch.models.evaluation import anomaly as comparison

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "TrainingBudget", partial(training.TrainingBudget, has_deadlines=False))
        small = replace(search.GENOME, high=(1, 1, *[36] * 8))
        for module in (search, comparison):
            patch.setattr(module, "GENOME", small)
        patch.setattr(search, "FIRST_CANDIDATES", search.FIRST_CANDIDATES[:1])
        patch.setattr(search, "SAMPLE_WINDOWS", 512)
        yield


@pytest.fixture(scope="session")
def prefect(_unhurried):
    """One server for the flows that tests call, and for the commands that they start."""
    from prefect.settings import get_current_settings
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=600), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", get_current_settings().api.url)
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
def trained(prefect, server, port, tmp_path_factory, worker_id):
    """The database `trained`: both models, and no reports. Gives what the flow returned.

    One of pytest's processes trains them, and the other restores its dump.
    """
    from wakewatch.flows.train import train

    own = tmp_path_factory.getbasetemp()
    dump = (own if worker_id == "master" else own.parent) / "trained.dump"
    url = str(server.url.set(drivername="postgresql", database="trained"))
    with dump.with_suffix(".outcomes").open("ab+") as outcomes:
        fcntl.flock(outcomes, fcntl.LOCK_EX)
        if dump.exists():
            execute(server, "CREATE DATABASE trained")
            subprocess.run([programs() / "pg_restore", f"--dbname={url}", dump], check=True)
        else:
            execute(server, "CREATE DATABASE trained TEMPLATE template")
            quick = {"population": 2, "generations": 1}
            # So short a training needs a lower threshold to find every planted case.
            anomaly = quick | {"training_minutes": 0.3, "alerts_per_1000_hours": 8}
            settings = Settings(database_url=url, anomaly=anomaly, imitation=quick)
            port.write_csv(own / "port.csv")
            with using(settings), database(settings) as engine:
                ingest_file(engine, own / "port.csv")
                pickle.dump(train(until=port.history_until - timedelta(seconds=1)), outcomes)
                execute(engine, "TRUNCATE ais.positions, ais.identities, ais.loaded_hours")
            subprocess.run([programs() / "pg_dump", "-Fc", f"--file={dump}", url], check=True)
        outcomes.seek(0)
        return pickle.load(outcomes)


@pytest.fixture(scope="session")
def evening(port):
    """The hours that hold the planted anomalies, for the vessels with a case and a third of the others."""
    reports = port.reports[port.reports.ts >= port.history_until - timedelta(hours=1)]
    return reports[reports.mmsi.isin([case.mmsi for case in port.cases]) | (reports.mmsi % 3 == 0)]


@pytest.fixture
def bureau(server, settings, evening, monkeypatch):
    """A database of the bureau's, with the evening in a table `voyages`. wakewatch may only read there."""
    name = f"bureau_{uuid4().hex}"
    execute(server, f"CREATE DATABASE {name} TEMPLATE template")
    execute(server, f"CREATE ROLE {name} LOGIN")
    engine = create_engine(server.url.set(database=name), poolclass=NullPool)
    execute(engine, "DROP SCHEMA ais, wakewatch, reporting CASCADE")
    execute(engine, f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {name}")
    execute(
        engine,
        """CREATE TABLE voyages (mmsi integer, ts timestamptz, lon float8, lat float8, sog real, cog real,
        heading integer, ship_type integer, name text, call_sign text)""",
    )
    with (
        engine.begin() as connection,
        driver(connection).cursor().copy("COPY voyages FROM STDIN CSV") as copy,
    ):
        copy.write(evening.to_csv(index=False, header=False))
    url = server.url.set(drivername="postgresql", database=name, username=name, password="hunter2")
    monkeypatch.setenv("WAKEWATCH_SOURCE__URL", url.render_as_string(hide_password=False))
    monkeypatch.setenv("WAKEWATCH_SOURCE__POSITIONS", "voyages")
    yield engine
    execute(server, f"DROP DATABASE {name} WITH (FORCE)")
    execute(server, f"DROP ROLE {name}")


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """Takes the text of wakewatch.toml."""

    def write(toml):
        (tmp_path / "wakewatch.toml").write_text(toml)
        monkeypatch.setenv("WAKEWATCH_CONFIG", str(tmp_path / "wakewatch.toml"))
        if "positions =" in toml:
            monkeypatch.delenv("WAKEWATCH_SOURCE__POSITIONS", raising=False)

    return write
