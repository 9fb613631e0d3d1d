"""Commands on a small file system that really is full, and again when it has space."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psycopg
import pytest
from outcomes import read, sql_tool

from wakewatch.cli.failures import explain
from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.deploy.embedded.server import EmbeddedServer, embedded_server
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.flows.score import score
from wakewatch.ingest.load import ingest_file
from wakewatch.report.files import write_daily_report
from wakewatch.store.backup import back_up, restore
from wakewatch.store.engine import database
from wakewatch.store.full_disk import full_disk_message

RELEASED = Path(__file__).parents[1] / "released/a8ffdee"
LATER = RELEASED / "later.csv.gz"
STORED = """SELECT (SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM ais.positions AS t),
    (SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM wakewatch.anomaly_windows AS t),
    (SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM wakewatch.alerts AS t)"""
# 100 MB of WAL, and nothing in any table.
MUCH_WAL = "SELECT pg_logical_emit_message(true, 'test', repeat('x', 1000000)) FROM generate_series(1, 100)"


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=240m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    restore(Settings(home=(home := tmp_path_factory.mktemp("restored"))), RELEASED / "backup.dump")
    return home


@pytest.fixture
def home(disk, restored, monkeypatch):
    """On the small disk, with reports, models and verdicts in its embedded database."""
    monkeypatch.setenv("WAKEWATCH_HOME", str(disk / "home"))
    return shutil.copytree(restored, disk / "home")


@contextmanager
def full(disk, but_bytes=0):
    space = os.statvfs(disk)
    with tempfile.TemporaryFile(dir=disk) as filler:
        os.posix_fallocate(filler.fileno(), 0, space.f_bavail * space.f_frsize - but_bytes)
        yield


def told(work, *arguments):
    """What the command line prints when `work` fails."""
    with pytest.raises((WakewatchError, OSError, psycopg.Error)) as failure:
        work(*arguments)
    return explain(failure.value)


def wakewatch(*arguments):
    command = [Path(sys.executable).with_name("wakewatch"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_loading_scoring_reporting_and_backing_up_name_the_disk_and_go_on_later(prefect, disk, home):
    settings, database_is_full = Settings(), f"disk that holds the database in {home} is full. Free space"
    with database(settings) as engine:
        before = read(engine, STORED)
        with full(disk):
            assert database_is_full in told(ingest_file, engine, LATER)
        assert read(engine, STORED).equals(before)

        ingest_file(engine, LATER)
        report = Path(write_daily_report(settings).rpartition("Wrote ")[2])
        page = report.read_bytes()
        with full(disk):
            assert database_is_full in told(score)
            for path, message in [
                (report, told(write_daily_report, settings)),
                (disk / "backup", told(back_up, settings, disk / "backup")),
            ]:
                assert str(path) in message
                assert "That disk is full. Free space" in message
        assert (list(report.parent.iterdir()), report.read_bytes()) == ([report], page)
        assert not list(disk.glob("backup*"))

        score()
        back_up(settings, disk / "backup")
        verdicts = read(engine, "SELECT window_id, verdict FROM reporting.anomaly_verdicts ORDER BY 1")
    assert verdicts.equals(pd.read_csv(RELEASED / "anomaly_verdicts.csv.gz")[["window_id", "verdict"]])


def test_a_server_that_crashed_on_a_full_disk_comes_back_whole_in_the_room_of_its_reserve(disk, home):
    with database(Settings()) as engine:
        before = read(engine, STORED)
    reserve = home / "postgres/reserve"

    with full(disk, but_bytes=2**20):
        for command in ("sql", "--write", MUCH_WAL), ("status",), ("upkeep",):
            done = wakewatch(*command)
            assert done.returncode == 1
            assert done.stderr.startswith(f"Error: The disk that holds the database in {home} is full.")
            assert f"delete {reserve}" in done.stderr

        reserve.unlink()
        assert wakewatch("upkeep").returncode == 0
        assert not reserve.exists()

    with database(Settings()) as engine:
        assert read(engine, STORED).equals(before)
    assert reserve.exists()


def test_opening_the_port_on_a_full_disk_keeps_the_servers_rules(disk, home):
    rules = home / "postgres/data/pg_hba.conf"
    rules.write_text(text := rules.read_text().ljust(8192, "#"))  # so that more rules need another block
    (home / "postgres/port.lock").write_text("0")
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]

    with full(disk), pytest.raises(UnreachableError, match="is full"), EmbeddedServer(home, port):
        pass

    assert rules.read_text() == text


def test_a_recovery_that_keeps_crashing_on_a_full_disk_is_ended(disk, home):
    data = home / "postgres/data"
    with embedded_server(home):
        os.kill(int((data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
    # The last write of a recovery. It fails by itself where another program takes each block that comes free.
    (obstacle := data / "pg_logical/replorigin_checkpoint.tmp").mkdir()

    try:
        with full(disk, but_bytes=100_000):
            assert f"the database in {home} is full" in wakewatch("status").stderr
    finally:
        obstacle.rmdir()


def test_another_servers_full_disk_is_its_administrators_to_mend(disk, home, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{programs()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WAKEWATCH_HOME", str(tmp_path / "elsewhere"))
    with embedded_server(home) as url:
        with sql_tool(Settings(database_url=str(url))) as connection:
            connection.execute("CREATE DATABASE empty")
        monkeypatch.setenv("WAKEWATCH_DATABASE_URL", str(url))
        with database(Settings()) as engine, full(disk, but_bytes=300_000):
            messages = [told(ingest_file, engine, LATER)]
        with full(disk, but_bytes=300_000):
            empty = Settings(database_url=str(url.set(database="empty")))
            messages.append(told(restore, empty, RELEASED / "backup.dump"))
        with sql_tool(Settings()) as connection, full(disk, but_bytes=300_000):
            messages.append(told(connection.execute, MUCH_WAL))

    for message in messages:
        assert message.startswith("The disk of the database server in WAKEWATCH_DATABASE_URL is full")
        assert "administrator" in message


@pytest.mark.parametrize("chosen", [True, False], ids=["in use", "none to choose"])
def test_a_full_temporary_folder_is_named(disk, engine, monkeypatch, chosen):
    monkeypatch.setenv("TMPDIR", str(disk))
    monkeypatch.setattr(tempfile, "tempdir", str(disk) if chosen else None)
    # As on a machine with one disk, where all the folders that Python tries are full.
    monkeypatch.setattr(tempfile, "_candidate_tempdir_list", lambda: [str(disk)])

    with full(disk):
        message = told(ingest_file, engine, LATER)

    assert f"temporary folder {disk} is full" in message
    assert "TMPDIR" in message
    assert ingest_file(engine, LATER).stored


def test_other_failures_are_not_blamed_on_the_disk(settings):
    embedded = Settings(database_url=None)
    with sql_tool(settings) as connection:
        for statement in (
            "SET statement_timeout = 1; SELECT pg_sleep(1)",
            "SELECT pg_terminate_backend(pg_backend_pid())",
        ):
            with pytest.raises(psycopg.OperationalError) as failure:
                connection.execute(statement)
            assert full_disk_message(failure.value, settings) is None
            assert full_disk_message(failure.value, embedded) is None
