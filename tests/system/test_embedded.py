"""The embedded server's life: sharing, stopping, crashes and moves."""

import os
import platform
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest
from sqlalchemy import Engine, text

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.server import EmbeddedServer, embedded_server, is_vacant
from wakewatch.errors import WakewatchError
from wakewatch.store.engine import database

COMMAND = """
import pathlib, sys
from wakewatch.deploy.embedded.server import embedded_server
with embedded_server(pathlib.Path(sys.argv[1])) as url:
    print(url.query["host"], flush=True)
    sys.stdin.read()
"""


@contextmanager
def command(home: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Another process that uses the server until the block ends."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", COMMAND, home], stdin=pipe, stdout=pipe, stderr=pipe) as it:
        yield it


def server_pid(home: Path) -> int:
    return int((home / "postgres/data/postmaster.pid").read_text().split()[0])


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def soon(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def ships(engine: Engine) -> list[str]:
    with engine.connect() as connection:
        return list(connection.scalars(text("SELECT name FROM ships ORDER BY name")))


def add_ship(engine: Engine, name: str) -> None:
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE IF NOT EXISTS ships (name text)"))
        connection.execute(text("INSERT INTO ships VALUES (:name)"), {"name": name})


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes through /proc")


@pytest.fixture(scope="module")
def original(tmp_path_factory: pytest.TempPathFactory) -> Path:
    home = tmp_path_factory.mktemp("original")
    with database(Settings(home=home)) as engine:
        add_ship(engine, "Aurora")
    return home


@pytest.fixture
def home(original: Path, tmp_path: Path) -> Iterator[Path]:
    yield shutil.copytree(original, tmp_path / "home", ignore=shutil.ignore_patterns("reserve"))
    shutil.rmtree(tmp_path, ignore_errors=True)


def test_the_server_is_private_and_gone_when_the_command_returns(home: Path) -> None:
    home.chmod(0o700)
    with database(Settings(home=home)) as engine, engine.connect() as connection:
        pid, sockets = server_pid(home), Path(str(engine.url.query["host"]))
        assert connection.scalar(text("SHOW listen_addresses")) == ""
        assert Path(f"/proc/{pid}/status").read_text().partition("Uid:")[2].split()[0] != "0"
        for folder in (home, home / "postgres", sockets.parent):
            assert (folder.stat().st_uid, stat.S_IMODE(folder.stat().st_mode)) == (os.geteuid(), 0o700)

    assert not (home / "postgres/data/postmaster.pid").exists()
    assert not sockets.parent.exists()
    assert soon(lambda: not is_running(pid))


def test_commands_that_start_together_in_a_half_made_home_share_one_new_server(tmp_path: Path) -> None:
    (tmp_path / "postgres/data.new/base").mkdir(parents=True)

    with command(tmp_path) as first, command(tmp_path) as second:
        host = first.stdout.readline()
        assert host == second.stdout.readline() != b""
        with psycopg.connect(host=host.decode().strip(), user="postgres") as connection:
            assert connection.execute("SHOW fsync").fetchone() == ("on",)

    assert (first.returncode, second.returncode) == (0, 0)
    assert not (tmp_path / "postgres/data/postmaster.pid").exists()


def test_the_server_outlives_its_starter_without_holding_its_pipes(home: Path) -> None:
    with command(home) as first:
        first.stdout.readline()
        pid = server_pid(home)
        with database(Settings(home=home)) as engine:
            assert first.communicate(timeout=30) == (b"", b"")
            assert ships(engine) == ["Aurora"]
            assert server_pid(home) == pid

    assert soon(lambda: not is_running(pid))


def test_the_server_stops_when_its_last_command_is_killed(home: Path) -> None:
    with command(home) as only:
        only.stdout.readline()
        pid = server_pid(home)
        only.kill()
        assert soon(lambda: not is_running(pid))


def test_the_next_command_adopts_and_stops_a_server_whose_watchdog_was_killed(home: Path) -> None:
    with command(home) as only:
        only.stdout.readline()
        pid = server_pid(home)
        (watchdog,) = psutil.Process(only.pid).children()
        watchdog.kill()
        only.kill()

    with database(Settings(home=home)) as engine:
        assert (server_pid(home), ships(engine)) == (pid, ["Aurora"])
    assert soon(lambda: not is_running(pid))


def test_the_next_command_restarts_a_killed_server_for_everyone(home: Path) -> None:
    with database(Settings(home=home)) as engine:
        add_ship(engine, "Borealis")
        os.kill(server_pid(home), signal.SIGKILL)
        with command(home) as other:
            assert other.stdout.readline()
        assert ships(engine) == ["Aurora", "Borealis"]


def test_a_copy_of_a_running_home_gets_its_own_server(home: Path, tmp_path: Path) -> None:
    with database(Settings(home=home)) as engine:
        copy = shutil.copytree(home, tmp_path / "copy")
        with database(Settings(home=copy)) as copied:
            add_ship(copied, "Borealis")
            assert ships(copied) == ["Aurora", "Borealis"]
        assert ships(engine) == ["Aurora"]


def test_a_home_moves_to_a_long_relative_path_with_odd_characters(
    home: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    moved = home.rename("海事局's 100% $HOME, " * 8)

    with database(Settings(home=moved)) as engine:
        assert ships(engine) == ["Aurora"]


def test_the_port_waits_for_a_command_that_came_first(home: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with ExitStack() as first:
        url = first.enter_context(embedded_server(home))
        connection = first.enter_context(psycopg.connect(user="postgres", **url.query))
        with EmbeddedServer(home, port) as server:
            server.keep_running()
            assert connection.execute("SHOW listen_addresses").fetchone() == ("",)
            first.close()
            server.keep_running()

            assert not is_vacant(port)
            psycopg.connect(user="postgres", **url.query).close()


def test_a_command_that_restarts_a_killed_server_opens_the_port_again(home: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with EmbeddedServer(home, port):
        os.kill(server_pid(home), signal.SIGKILL)
        with embedded_server(home):
            assert not is_vacant(port)


def test_a_damaged_database_is_reported_with_the_servers_reason(home: Path) -> None:
    (home / "postgres/data/global/pg_control").unlink()

    with pytest.raises(WakewatchError, match="pg_control"), embedded_server(home):
        pass


def test_a_home_that_is_a_file_is_reported(tmp_path: Path) -> None:
    (tmp_path / "file").touch()

    with pytest.raises(WakewatchError, match="Not a directory"), embedded_server(tmp_path / "file"):
        pass


def test_an_unsupported_platform_asks_for_a_url(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(platform, "system", lambda: "Windows")

    with pytest.raises(WakewatchError, match="Set WAKEWATCH_DATABASE_URL"), embedded_server(tmp_path):
        pass
