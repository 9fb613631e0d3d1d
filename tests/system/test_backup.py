"""Backing up and restoring, with `wakewatch` and with PostgreSQL's programs alone."""

import os
import subprocess
from datetime import timedelta
from uuid import uuid4

import pytest
from outcomes import execute, outcome, read
from pandas.testing import assert_frame_equal
from sqlalchemy import NullPool, create_engine

from wakewatch.config.settings import Settings, using
from wakewatch.deploy.embedded.programs import programs
from wakewatch.errors import WakewatchError
from wakewatch.flows.score import score
from wakewatch.ingest.load import ingest_file
from wakewatch.store.backup import back_up, restore
from wakewatch.store.engine import database
from wakewatch.store.roles import READER, REVIEWER, ensure_roles
from wakewatch.store.session import connect

TABLES = """SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables
    WHERE schemaname IN ('ais', 'wakewatch')"""


@pytest.fixture
def template(trained, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs()}{os.pathsep}{os.environ['PATH']}")
    return "trained"


@pytest.fixture(scope="module")
def postgis_only(server):
    execute(server, "CREATE DATABASE postgis_only")
    execute(
        create_engine(server.url.set(database="postgis_only"), poolclass=NullPool), "CREATE EXTENSION postgis"
    )
    yield "postgis_only"
    execute(server, "DROP DATABASE postgis_only")


@pytest.fixture
def empty(server, postgis_only):
    """The URL of a database with PostGIS and nothing else, for its owner, a plain role."""
    name = f"new_{uuid4().hex}"
    execute(server, f"CREATE ROLE {name} LOGIN")
    execute(server, f"CREATE DATABASE {name} OWNER {name} TEMPLATE {postgis_only}")
    yield server.url.set(database=name, username=name)
    execute(server, f"DROP DATABASE {name} WITH (FORCE)")
    execute(server, f"DROP ROLE {name}")


def contents(engine):
    digest = "SELECT '{0}' AS name, md5(string_agg(t::text, '' ORDER BY t::text)) FROM {0} AS t"
    tables = read(engine, TABLES).name
    return dict(read(engine, " UNION ALL ".join(map(digest.format, tables))).fillna("").to_numpy())


def test_a_new_server_gets_everything_back_and_scores_on_alike(
    server, settings, engine, load, evening, tmp_path
):
    cut = evening.ts.max() - timedelta(hours=1)
    load(evening[evening.ts < cut])
    score()
    execute(engine, "SELECT reporting.review(1, 'confirm')")
    with connect(settings) as connection:
        ensure_roles(connection)
    new = Settings(database_url=None, home=tmp_path / "new")

    back_up(settings, file := tmp_path / "backup")

    execute(engine, f"DROP OWNED BY {READER}, {REVIEWER}; DROP ROLE {READER}, {REVIEWER}")
    assert file.stat().st_mode & 0o777 == 0o600
    with database(new) as restored:
        restore(new, file)
        assert contents(restored) == contents(engine)
        open_to_all = "SELECT has_function_privilege('public', 'reporting.review'::regproc, 'EXECUTE')"
        assert not read(restored, open_to_all).iloc[0, 0]

        load(evening[evening.ts >= cut])
        ingest_file(restored, tmp_path / "reports.csv")
        with using(new):
            windows = score().windows
        assert windows == score().windows != {}
        for rows, expected in zip(outcome(restored).values(), outcome(engine).values(), strict=True):
            assert_frame_equal(rows, expected, check_exact=True)

        execute(restored, "CREATE VIEW public.ours AS SELECT mmsi FROM reporting.alerts")
        back_up(new, tmp_path / "embedded")
    assert b"VIEW public ours" in subprocess.check_output(["pg_restore", "--list", tmp_path / "embedded"])


@pytest.mark.parametrize("plainly", [True, False], ids=["pg_restore", "wakewatch, as a plain role"])
def test_a_plain_pg_dump_brings_back_everything(server, engine, load, evening, empty, tmp_path, plainly):
    load(evening.head(100))
    as_dba, file = ["-h", server.url.query["host"], "-U", "postgres"], tmp_path / "dump"
    subprocess.run(["pg_dump", *as_dba, "-Fc", "-f", file, engine.url.database], check=True)

    if plainly:
        subprocess.run(["pg_restore", *as_dba, "-1", "-O", "-x", "-d", empty.database, file], check=True)
    else:
        restore(Settings(database_url=str(empty)), file)

    with database(Settings(database_url=str(empty.set(username="postgres")))) as restored:
        assert contents(restored) == contents(engine)
        assert contents(restored)["wakewatch.model_files"]


def test_a_restore_that_cannot_succeed_changes_nothing(settings, engine, empty, tmp_path):
    back_up(settings, file := tmp_path / "backup")
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-2000])
    (tmp_path / "text").write_text("mmsi,ts\n")
    new = Settings(database_url=str(empty))
    with database(new) as other:
        before = contents(engine), contents(other)

        for target, name, message in [
            (settings, "backup", "already holds wakewatch data"),
            (new, "cut", "Nothing was restored.*end of file"),
            (new, "text", "Cannot restore"),
            (new, "absent", "is not a file"),
        ]:
            with pytest.raises(WakewatchError, match=message):
                restore(target, tmp_path / name)
        execute(other, "CREATE VIEW public.ours AS SELECT mmsi FROM reporting.alerts")
        with pytest.raises(WakewatchError, match="view ours would be lost"):
            restore(new, file)

        assert (contents(engine), contents(other)) == before


def test_a_record_of_problems_does_not_keep_a_restore_out(settings, engine, empty, tmp_path):
    back_up(settings, file := tmp_path / "backup")
    new = Settings(database_url=str(empty))
    with database(new) as other:
        execute(other, "DROP TABLE IF EXISTS wakewatch.problems CASCADE")
        execute(other, "CREATE TABLE wakewatch.problems AS SELECT 'no model' AS problem")

        restore(new, file)

        assert contents(other) == contents(engine)


def test_a_backup_that_cannot_succeed_leaves_no_file_and_harms_none(settings, engine, empty, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    (folder / "old").write_text("last week's")
    without_rights = Settings(database_url=str(engine.url.set(username=empty.username, password="hunter2")))

    for source, name, message in [
        (settings, "old", "never overwrites"),
        (settings, "absent/new", "Cannot write"),
        (Settings(database_url=str(empty)), "new", "holds nothing of wakewatch's"),
        (without_rights, "new", "No backup was written.*permission denied"),
    ]:
        with pytest.raises(WakewatchError, match=message):
            back_up(source, folder / name)

    assert {path.name: path.read_text() for path in folder.iterdir()} == {"old": "last week's"}


def test_programs_that_do_not_fit_the_server_are_named(settings, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(WakewatchError, match="no pg_dump on PATH"):
        back_up(settings, tmp_path / "backup")

    (tmp_path / "pg_dump").write_text("#!/bin/sh\necho 'pg_dump (PostgreSQL) 13.4'\n")
    (tmp_path / "pg_dump").chmod(0o700)
    with pytest.raises(WakewatchError, match="version 13, and the server of 18"):
        back_up(settings, tmp_path / "backup")


def test_the_password_is_on_no_command_line(engine, tmp_path, monkeypatch):
    spy = f'#!/bin/sh\necho "$@ / $PGPASSWORD" > {tmp_path}/call\nexec {programs()}/pg_dump "$@"\n'
    (tmp_path / "pg_dump").write_text(spy)
    (tmp_path / "pg_dump").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    url = engine.url.set(password="hunter2").render_as_string(hide_password=False)

    back_up(Settings(database_url=url), tmp_path / "backup")

    arguments, password = (tmp_path / "call").read_text().split(" / ")
    assert "hunter2" not in arguments
    assert password == "hunter2\n"
