"""Tells whether a failure came from a full disk, and if so which disk it is and what to do.

A full disk shows in many ways: as an OSError, as PostgreSQL's `disk_full`, as a program's message, or only
as a lost connection, since a server that cannot write its log of changes (WAL) crashes.
"""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psycopg

from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError, WakewatchError

# As the system words them. PostgreSQL and other programs pass these on as text.
NO_SPACE = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)
# The embedded server needs 16 MB at once for a WAL file, and a crash frees a little.
LEAST_FREE_BYTES = 32 * 2**20
# Enough to hold a crash and the recovery from it.
LOG_LINES = 30
FREE = "Free space on it, or enlarge it."
RUN_AGAIN = "Nothing that was stored is lost. When there is space, run the command again."
KEEP_LESS = "To keep less, set retention.reports_days and run `wakewatch upkeep`."


class FullDiskError(UnreachableError):
    """A disk is full. Like a server that is away, that may pass, so a scheduled run tries again."""


def full_disk_message(error: BaseException, settings: Settings) -> str | None:
    """What to tell the user, or None if no full disk is behind `error`."""
    causes = list(_causes(error))
    known = next((cause for cause in causes if isinstance(cause, FullDiskError)), None)
    if full := known or _database_error(causes, settings):
        return str(full)
    if not says_no_space(error):
        return None
    if isinstance(error, WakewatchError):  # which names the file
        return f"{error}\nThat disk is full. {FREE} {RUN_AGAIN}"
    # An error in writing names no file, and only temporary ones are written without a message of their own.
    path = getattr(error, "filename", None)
    return str(file_disk_error(path) if path else temporary_disk_error())


def says_no_space(error: BaseException) -> bool:
    """Whether this process, or a program that it ran, failed to write for lack of space."""
    causes = list(_causes(error))
    if any(isinstance(cause, psycopg.Error) for cause in causes):
        return False
    # Python gives no reason when it could write in none of the temporary folders that it knows.
    if any("No usable temporary directory" in str(cause) for cause in causes):
        return is_nearly_full(_temporary_folder())
    return any(mentions_no_space(str(cause)) for cause in causes)


def mentions_no_space(text: str) -> bool:
    return any(words in text for words in NO_SPACE)


def is_nearly_full(folder: Path, least_free_bytes: int = LEAST_FREE_BYTES) -> bool:
    try:
        return shutil.disk_usage(folder).free < least_free_bytes
    except OSError:
        return False


def file_disk_error(path: Path | str) -> FullDiskError:
    return FullDiskError(f"The disk that holds {path} is full. {FREE} {RUN_AGAIN}")


def temporary_disk_error() -> FullDiskError:
    return FullDiskError(
        f"The disk that holds the temporary folder {_temporary_folder()} is full. "
        f"Free space on it, or set TMPDIR to a folder on another disk. {RUN_AGAIN}"
    )


def embedded_disk_error(home: Path) -> FullDiskError:
    reserve = home / "postgres" / "reserve"  # which the embedded server sets aside
    make_room = f" First delete {reserve}, a blank file that holds room for that." * reserve.exists()
    return FullDiskError(
        f"The disk that holds the database in {home} is full. {FREE} "
        f"Never delete anything in {home / 'postgres' / 'data'}. {RUN_AGAIN}\n{KEEP_LESS}{make_room}"
    )


def server_disk_error(setting: str, reason: str) -> FullDiskError:
    return FullDiskError(
        f"The disk of the database server in {setting} is full: {reason}\n"
        f"Have the server's administrator free space on it, or enlarge it. {RUN_AGAIN}\n{KEEP_LESS}"
    )


def _database_error(causes: list[BaseException], settings: Settings) -> FullDiskError | None:
    failures = [cause for cause in causes if isinstance(cause, psycopg.OperationalError)]
    # PostgreSQL has the same code for a lack of shared memory.
    refusals = [
        str(failure).splitlines()[0]
        for failure in failures
        if (isinstance(failure, psycopg.errors.DiskFull) or mentions_no_space(str(failure)))
        and "shared memory" not in str(failure)
    ]
    # With no code the connection is gone, and with 57P the server is crashing or recovering.
    lost = any((failure.sqlstate or "57P").startswith("57P") for failure in failures)
    home = settings.home.expanduser().resolve()
    if not settings.database_url and (refusals or lost):
        only_server = refusals and not settings.source.url
        if only_server or is_nearly_full(home / "postgres") or _log_mentions_no_space(home):
            return embedded_disk_error(home)
    if not refusals:
        return None
    urls = {"WAKEWATCH_DATABASE_URL": settings.database_url, "WAKEWATCH_SOURCE__URL": settings.source.url}
    return server_disk_error(" or ".join(name for name, url in urls.items() if url), refusals[0])


def _log_mentions_no_space(home: Path) -> bool:
    with suppress(OSError):
        lines = (home / "postgres" / "server.log").read_text(errors="replace").splitlines()
        return any(map(mentions_no_space, lines[-LOG_LINES:]))
    return False


def _temporary_folder() -> Path:
    return Path(tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and those that led to it, even where `raise ... from None` hides them."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
