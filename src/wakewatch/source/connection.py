"""Runs statements on the bureau's server, and leaves nothing behind there.

A pooler such as PgBouncer hands the server's connection to the bureau's own programs between any two of our
transactions. So each statement has a read-only transaction to itself, and every setting ends with it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer, Params
from psycopg.adapt import Loader
from psycopg.pq import TransactionStatus

from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.sql import query


class SourceReader:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        """Takes a connection in autocommit mode that prepares no statements."""
        self._connection, self.info = connection, connection.info
        connection.adapters.register_loader("timestamptz", _IsoTimeLoader)

    def execute(
        self, statement: str, values: Params = (), binary: bool = False, without: Sequence[str] = ()
    ) -> psycopg.Cursor[Any]:
        """`without` names the methods that the planner is to avoid, such as `seqscan`."""
        avoided = "".join(f"; SET LOCAL enable_{method} = off" for method in without)
        try:
            self._connection.execute(query("source.begin") + avoided)
            return self._connection.execute(statement, values, binary=binary)
        except psycopg.errors.LockNotAvailable:
            raise UnreachableError(
                f"The source's table in database {self.info.dbname} has been locked for 5 minutes. "
                "Scoring goes on once its owner's transaction ends."
            ) from None
        except psycopg.OperationalError as error:
            if "statement pooling" not in str(error):
                raise
            raise WakewatchError(
                "source.url leads to a pooler in statement mode, which allows no read-only transaction. "
                "Use a pool in transaction or session mode, or the server's own port."
            ) from None
        finally:
            if self.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                self._connection.execute("ROLLBACK")


class _IsoTimeLoader(Loader):
    """The driver's own loader follows the connection's time zone and date style, which are the bureau's."""

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(bytes(data).decode())
