"""A command's side of the embedded server: start a keeper, and tell it when the command is done."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL

from wakewatch.deploy.embedded.programs import programs
from wakewatch.errors import WakewatchError
from wakewatch.store.full_disk import embedded_disk_error, file_disk_error, is_nearly_full, mentions_no_space

KEEPER = Path(__file__).with_name("keeper.py")
SOCKETS = Path("/tmp")  # where the keeper puts the server's socket


@contextmanager
def embedded_server(home: Path, port: int | None = None) -> Iterator[URL]:
    """Keep the server of `home` running. If nothing else uses it, it has stopped when the block is left.

    With a `port` it also takes passwords there, on loopback, and is started again if it crashes.
    """
    arguments = [str(programs()), str(home.absolute() / "postgres"), *([str(port)] if port else [])]
    keeper = subprocess.Popen(
        [sys.executable, "-I", "-S", KEEPER, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # Out of reach of Ctrl-C, and of a signal to the command's process group.
        start_new_session=True,
    )
    assert keeper.stdout is not None
    try:
        socket_folder = os.fsdecode(keeper.stdout.readline().strip())
        if socket_folder:
            query = {"host": socket_folder, "port": "5432"}
            yield URL.create("postgresql+psycopg", "postgres", database="postgres", query=query)
    finally:
        # A line as well as the end of input, since a forked child may hold the pipe open.
        _, complaint = keeper.communicate(b"\n")
    if not socket_folder:
        reason = complaint.decode(errors="replace").strip()
        # On a full disk the server's log may have no room for the reason.
        home_is_full = is_nearly_full(home / "postgres")
        if mentions_no_space(reason) and not home_is_full and is_nearly_full(SOCKETS):
            raise file_disk_error(SOCKETS)
        if mentions_no_space(reason) or home_is_full:
            raise embedded_disk_error(home)
        raise WakewatchError(f"Cannot start the embedded database in {home}: {reason}")
