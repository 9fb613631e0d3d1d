"""One embedded PostGIS for the whole run, and a database of its own for each test."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import hypothesis
import pytest
from sqlalchemy import Engine, NullPool, create_engine, text

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.deploy.prefect_api import QUIET
from wakewatch.store.engine import database
from wakewatch.store.schema import migrate

# Before anything imports Prefect: no telemetry, and none of the developer's servers, profiles or settings.
_prefect_home = TemporaryDirectory(prefix="prefect-")
os.environ.update(QUIET, PREFECT_HOME=_prefect_home.name)
for _name in [name for name in os.environ if name.upper().startswith(("WAKEWATCH_", "PREFECT_API_"))]:
    del os.environ[_name]
os.environ["WAKEWATCH_RETRY_AFTER_S"] = "[]"  # the tasks read it when they are imported

pytest_plugins = ["sea_fixtures"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The longest test goes first, so that it runs while the other process trains the shared models."""
    items.sort(key=lambda item: "up" not in getattr(item, "fixturenames", ()))


def pytest_unconfigure() -> None:
    _prefect_home.cleanup()


@pytest.fixture(scope="session", autouse=True)
def _no_ambient_settings(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keep the developer's wakewatch.toml and home away from tests and their subprocesses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAKEWATCH_HOME", str(tmp_path_factory.mktemp("home")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Engine]:
    """A superuser's autocommit engine on the shared server, which has a migrated database `template`."""
    with embedded_server(tmp_path_factory.mktemp("server")) as url:
        admin = create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool)
        with admin.connect() as connection:
            connection.execute(text("CREATE DATABASE template"))
        migrate(create_engine(url.set(database="template"), poolclass=NullPool))
        yield admin


@pytest.fixture
def template() -> str:
    """The database that each test's own is a copy of."""
    return "template"


@pytest.fixture
def settings(
    server: Engine, template: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Settings]:
    """Settings for a database of the test's own. They are in the environment too."""
    name = f"test_{uuid4().hex}"
    with server.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name} TEMPLATE {template}"))
    url = server.url.set(drivername="postgresql", database=name)
    monkeypatch.setenv("WAKEWATCH_DATABASE_URL", str(url))
    monkeypatch.setenv("WAKEWATCH_HOME", str(tmp_path / "home"))
    yield Settings()
    with server.connect() as connection:
        connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))


@pytest.fixture
def engine(settings: Settings) -> Iterator[Engine]:
    with database(settings) as engine:
        yield engine
