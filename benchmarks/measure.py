"""Times commands as users call them, in a home of their own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil
from psycopg import Connection

from wakewatch.config.settings import Settings
from wakewatch.store.engine import driver
from wakewatch.store.session import connect

MODEL_TABLES = "wakewatch.models", "wakewatch.model_files"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float | None = None  # of the Python process. The server's memory is set by its own settings

    def __str__(self) -> str:
        return f"{self.seconds:,.{4 if self.seconds < 0.1 else 1}f} s" + (
            f", {self.peak_gb:.2f} GB" if self.peak_gb else ""
        )


def timed(work: Callable[[], object], times: float = 1) -> Cost:
    """`times` scales up work that was done on a sample."""
    began = time.perf_counter()
    work()
    return Cost((time.perf_counter() - began) * times)


def process(command: list[object], home: Path, may_fail: bool = False, **variables: str) -> Cost:
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("WAKEWATCH_", "PREFECT_"))}
    environment |= {"WAKEWATCH_HOME": str(home), **variables}
    began = time.perf_counter()
    with TemporaryFile("w+") as log:
        child = subprocess.Popen(
            list(map(str, command)), env=environment, stdout=log, stderr=log, cwd=home.parent
        )
        peak, watched = 0, psutil.Process(child.pid)
        while child.poll() is None:  # the kernel's own peak would count this process's memory too
            with suppress(psutil.Error):
                peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
        if child.returncode and not may_fail:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()}")
    return Cost(time.perf_counter() - began, peak / 1e9)


@dataclass(frozen=True)
class Home:
    """Its server runs throughout, as a bureau's does."""

    path: Path
    connection: Connection

    def run(self, *arguments: object, may_fail: bool = False, **variables: str) -> Cost:
        return process(
            [Path(sys.executable).with_name("wakewatch"), *arguments], self.path, may_fail, **variables
        )

    def settle(self) -> None:
        """So that no timing pays for the writes of the one before."""
        self.connection.execute("VACUUM ANALYZE")
        self.connection.execute("CHECKPOINT")

    def take_models(self, other: "Home") -> None:
        for table in MODEL_TABLES:
            with (
                other.connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT binary)") as out,
                self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as into,
            ):
                for block in out:
                    into.write(block)
        self.connection.execute(
            "SELECT setval('wakewatch.models_version_seq', max(version)) FROM wakewatch.models"
        )


@contextmanager
def home_at(path: Path) -> Iterator[Home]:
    with connect(Settings(home=path, database_url=None)) as connection:
        yield Home(path, driver(connection.execution_options(isolation_level="AUTOCOMMIT")))


def row(work: str, ours: Cost, baseline: str, theirs: Cost, faster: bool) -> None:
    """`faster` gives the baseline's time over ours, and otherwise ours over the baseline's."""
    ratio = theirs.seconds / ours.seconds if faster else ours.seconds / theirs.seconds
    print(
        f"| {work} | {ours} | {baseline} | {theirs} | {ratio:,.2f} times as {'fast' if faster else 'long'} |",
        flush=True,
    )
