"""Tells whether a connection keeps its server process, which wakewatch's locks and settings depend on.

A pooler in transaction or statement mode does not say so. It shows in which process answers whom, and
asking that changes nothing on the pooler's connections.
"""

from collections.abc import Callable
from typing import Any

import psycopg

# Each of two clients asks twice in a row, which shows up both a pool that reuses its last server process
# and one that takes them in turn. In a busy pool, so many answers do not agree by chance.
ASKING_ORDER = (0, 0, 1, 1) * 4


def shares_server_processes(connect: Callable[[], psycopg.Connection[Any]]) -> bool:
    with connect() as first:
        if _server_process(first) == first.info.backend_pid:  # a pooler makes up the second number
            return False
        with connect() as second:
            answers = {(client, _server_process((first, second)[client])) for client in ASKING_ORDER}
    return not len(answers) == len({process for _, process in answers}) == 2


def _server_process(connection: psycopg.Connection[Any]) -> int:
    return next(connection.execute("SELECT pg_backend_pid()"))[0]
