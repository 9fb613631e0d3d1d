"""The source and wakewatch's own database behind a real PgBouncer."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from outcomes import execute, read

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.periods import ALL_TIME
from wakewatch.source.check import check_source
from wakewatch.source.frontier import find_frontier
from wakewatch.source.reader import open_source
from wakewatch.store.session import connect

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
STATE = """SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
    ARRAY(SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name' ORDER BY name)"""

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="needs pgbouncer")


@pytest.fixture
def pooled():
    """Starts PgBouncer on a socket of its own before an engine's database, and gives its URL."""
    with ExitStack() as stack:

        def start(engine, mode, size=1, in_turn=False):
            folder, url = Path(stack.enter_context(TemporaryDirectory(prefix="pool-"))), engine.url
            # As for the server itself, the folder above the test server's socket stays private.
            stack.callback(os.close, sockets := os.open(url.query["host"], os.O_RDONLY))
            host = f"/proc/self/fd/{sockets}"
            (folder / "pool.ini").write_text(
                f"[databases]\npool = host={host} dbname={url.database} user=postgres\n"
                f"[pgbouncer]\nunix_socket_dir = {folder}\nauth_type = any\npool_mode = {mode}\n"
                f"default_pool_size = {size}\nserver_round_robin = {in_turn:d}\nquery_wait_timeout = 10\n"
            )
            user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
            if user:
                shutil.chown(folder, user)
            command = [PGBOUNCER, folder / "pool.ini"]
            process = subprocess.Popen(command, user=user, stderr=subprocess.PIPE, pass_fds=[sockets])
            stack.enter_context(process)
            stack.callback(process.kill)
            assert any(b"process up" in line for line in process.stderr)
            return f"postgresql://postgres@/pool?host={folder}&port=6432"

        yield start


def state(url):
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(STATE).fetchone()


def test_the_bureaus_pooled_connection_is_left_as_it_was(bureau, pooled, monkeypatch, evening):
    execute(bureau, f"ALTER DATABASE {bureau.url.database} SET TimeZone = 'Asia/Kolkata'")
    execute(bureau, f"ALTER DATABASE {bureau.url.database} SET DateStyle = 'German'")
    monkeypatch.setenv("WAKEWATCH_SOURCE__URL", url := pooled(bureau, "transaction"))
    before = state(url)

    assert check_source(Settings()).found["Rows"] == f"{len(evening):,}"
    with open_source(Settings()) as source, psycopg.connect(url) as writer:
        frontier = find_frontier(source)
        assert (frontier, frontier.utcoffset()) == (evening.ts.max(), timedelta())
        assert next(source.busy_hours(ALL_TIME)) == datetime(2024, 6, 1, 7, tzinfo=UTC)
        with pytest.raises(psycopg.errors.DivisionByZero):
            source.reader.execute("SELECT 1 / 0")

        # The pool's one connection is free, and so is the table.
        assert state(url) == before
        writer.execute("LOCK voyages NOWAIT; DELETE FROM voyages")


def test_each_statement_is_read_only_and_has_its_time_limits(bureau, pooled, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_SOURCE__URL", pooled(bureau, "transaction"))

    with open_source(Settings()) as source:
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
            source.reader.execute("DELETE FROM voyages")
        limits = "SELECT current_setting('lock_timeout'), current_setting('statement_timeout')"
        assert source.reader.execute(limits).fetchone() == ("5min", "1h")


def test_a_source_behind_a_statement_pooler_is_explained(bureau, pooled, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_SOURCE__URL", pooled(bureau, "statement"))

    with pytest.raises(WakewatchError, match="transaction or session mode"):
        check_source(Settings())


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_our_own_database_is_refused_behind_a_pooler_that_shares_connections(engine, pooled, mode):
    url = pooled(engine, mode)
    before = state(url)

    with pytest.raises(WakewatchError, match="locks do not hold"), connect(Settings(database_url=url)):
        pass

    assert state(url) == before


def test_a_pool_that_takes_two_connections_in_turn_is_refused_too(engine, pooled):
    url = pooled(engine, "transaction", size=2, in_turn=True)
    with psycopg.connect(url) as one, psycopg.connect(url) as other:
        assert one.execute(STATE).fetchone()[0] != other.execute(STATE).fetchone()[0]

    with pytest.raises(WakewatchError, match="locks do not hold"), connect(Settings(database_url=url)):
        pass


def test_locks_hold_behind_a_session_pooler(engine, pooled):
    settings = Settings(database_url=pooled(engine, "session", size=5))

    with connect(settings) as one, connect(settings) as other, open_source(settings) as source:
        taken = [each.exec_driver_sql("SELECT pg_try_advisory_lock(1)").scalar() for each in (one, other)]

        assert taken == [True, False]
        assert not read(engine, "SELECT * FROM pg_locks WHERE locktype = 'advisory'").empty
        assert find_frontier(source) is None
