"""File locks that tell whether a process is alive. Unlike a pid file, a lock ends with a killed process.

The `filelock` package is not used, since its locks can be neither shared nor passed on to another program.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

if sys.platform != "win32":  # where wakewatch runs only with a server of the user's own
    import fcntl


@contextmanager
def file_lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[TextIO]:
    """A program that inherits the file keeps an exclusive lock. Without `wait`, may raise BlockingIOError."""
    with path.open("a+") as file:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        try:
            yield file
        finally:
            if shared:  # or a forked child would keep it
                fcntl.flock(file, fcntl.LOCK_UN)


def is_locked(path: Path, *, shared: bool = False) -> bool:
    """Whether a lock of this kind would have to wait."""
    try:
        with file_lock(path, shared=shared, wait=False):
            return False
    except BlockingIOError:
        return True
