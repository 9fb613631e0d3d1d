"""Connecting to a configured server, and migrating it."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from traceback import format_exception

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import URL, Engine, NullPool, create_engine, text

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.errors import WakewatchError
from wakewatch.store.engine import database, driver
from wakewatch.store.schema import MIGRATIONS, execute_sql_beside


def execute(url: URL, *statements: str) -> None:
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        for statement in statements:
            connection.execute(text(statement))


def settings_for(url: URL, scheme: str = "postgresql") -> Settings:
    return Settings(database_url=url.set(drivername=scheme).render_as_string(hide_password=False))


@pytest.fixture
def bureau(server: Engine) -> Iterator[URL]:
    """A superuser's URL of an empty database in another time zone, owned by the plain role `wakewatch`."""
    execute(
        server.url,
        "CREATE ROLE wakewatch LOGIN",
        "CREATE DATABASE bureau OWNER wakewatch",
        "ALTER DATABASE bureau SET TimeZone = 'Asia/Shanghai'",
    )
    yield server.url.set(database="bureau")
    execute(server.url, "DROP DATABASE bureau WITH (FORCE)", "DROP ROLE wakewatch")


def test_a_plain_role_installs_beside_postgis_and_the_bureaus_alembic(bureau: URL) -> None:
    execute(
        bureau, "CREATE EXTENSION postgis", "CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num"
    )
    settings = settings_for(bureau.set(username="wakewatch", password="p@ss/word"), scheme="postgres")

    with database(settings) as engine, engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM ais.positions")) == 0
        connection.rollback()
        assert driver(connection).execute("SHOW TimeZone").fetchone() == ("UTC",)
    with create_engine(bureau, poolclass=NullPool).connect() as connection:
        assert connection.scalars(text("SELECT version_num FROM alembic_version")).all() == ["theirs"]


def test_the_migrations_produce_schema_sql(bureau: URL, engine: Engine) -> None:
    def dump(url):
        address = url.set(drivername="postgresql")
        options = "--schema-only", "--exclude-table=wakewatch.schema_version", "--restrict-key=same"
        return subprocess.check_output([programs() / "pg_dump", *options, str(address)], text=True)

    with create_engine(bureau, poolclass=NullPool).begin() as connection:
        driver(connection).execute((MIGRATIONS.parent / "schema.sql").read_text())

    assert dump(bureau).splitlines() == dump(engine.url).splitlines()


def test_a_plain_role_is_told_to_have_postgis_installed(bureau: URL) -> None:
    with (
        pytest.raises(WakewatchError, match="a superuser runs CREATE EXTENSION postgis"),
        database(settings_for(bureau.set(username="wakewatch"))),
    ):
        pass


def test_commands_side_by_side_migrate_an_empty_database_once(
    bureau: URL, monkeypatch: pytest.MonkeyPatch
) -> None:
    execute(bureau, "ALTER ROLE wakewatch SUPERUSER")
    monkeypatch.setenv("WAKEWATCH_DATABASE_URL", str(bureau.set(username="wakewatch")))
    query = "SELECT extnamespace::regnamespace AS schema FROM pg_extension WHERE extname = 'postgis'"
    command = [Path(sys.executable).with_name("wakewatch"), "sql", query]

    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(subprocess.check_output, [command] * 2))

    assert outputs == [b"schema\npublic\n"] * 2


def test_a_database_newer_than_the_code_is_refused(settings: Settings) -> None:
    with database(settings) as engine, engine.begin() as connection:
        connection.execute(text("UPDATE wakewatch.schema_version SET version_num = '9999'"))

    with pytest.raises(WakewatchError, match="revision 9999, newer"), database(settings):
        pass


def test_a_migration_takes_percent_signs_and_colons_literally(engine: Engine, tmp_path: Path) -> None:
    (tmp_path / "0000_odd.sql").write_text("SELECT 1; CREATE TABLE odd AS SELECT '5% :of %s'::text AS word;")

    with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
        execute_sql_beside(str(tmp_path / "0000_odd.py"))
        assert connection.scalar(text("SELECT word FROM odd")) == "5% :of %s"


def test_nested_uses_share_an_engine_that_outlives_the_inner_one(settings: Settings) -> None:
    with database(settings) as outer, outer.connect() as connection:
        with database(Settings()) as inner:
            assert inner is outer
        assert connection.scalar(text("SELECT 1")) == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@/ais?host={nowhere}",
        "postgresql://ann@/ais?host={nowhere}&password=hunter2",
        "postgresql://ann:a@hunter2@/ais?host={nowhere}",
        "postgresql://ann:a@b/hunter2@/ais?host={nowhere}",
        "postgresql://ann:hunter2",
        "mysql://ann:hunter2@/ais?host={nowhere}",
        "host={nowhere} password=hunter2",
    ],
)
def test_no_failure_to_connect_shows_the_password(url: str, tmp_path: Path) -> None:
    settings = Settings(database_url=url.format(nowhere=tmp_path))

    with pytest.raises(WakewatchError, match="WAKEWATCH_DATABASE_URL") as failure, database(settings):
        pass

    assert "hunter2" not in "".join(format_exception(failure.value))
