"""Tells whether a connection keeps its server process, which wakewatch's locks and settings depend on.

A pooler in transaction or statement mode does not say so. It shows in which process answers whom, and
asking that changes nothing on the pooler's connections.
"""

from sqlalchemy import Connection, Engine

# Each of two clients asks twice in a row, which shows up both a pool that reuses its last server process
# and one that takes them in turn. In a busy pool, so many answers do not agree by chance.
ASKING_ORDER = (0, 0, 1, 1) * 4


def shares_server_processes(engine: Engine) -> bool:
    """Takes an engine in autocommit mode."""
    with engine.connect() as first:
        # A pooler makes up the number that it gives the driver.
        if _server_process(first) == first.connection.dbapi_connection.info.backend_pid:  # type: ignore[union-attr]
            return False
        with engine.connect() as second:
            answers = {(client, _server_process((first, second)[client])) for client in ASKING_ORDER}
    return not len(answers) == len({process for _, process in answers}) == 2


def _server_process(connection: Connection) -> int:
    return connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one()
