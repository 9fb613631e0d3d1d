"""Runs statements on the bureau's server, and leaves nothing behind there.

A pooler such as PgBouncer hands the server's connection to the bureau's own programs between any two of our
transactions. So each statement has a read-only transaction to itself, and every setting ends with it.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer, Params
from psycopg.adapt import Loader
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.sql import query
from wakewatch.store.engine import OWN_URL, database, driver, new_engine, parse_url

SOURCE_URL = "WAKEWATCH_SOURCE__URL (source.url in wakewatch.toml)"


class SourceReader:
    def __init__(self, connection: Connection) -> None:
        self._connection, self.info = connection, driver(connection).info
        driver(connection).adapters.register_loader("timestamptz", _IsoTimeLoader)

    def execute(
        self, statement: str, values: Params = (), binary: bool = False, without: Sequence[str] = ()
    ) -> psycopg.Cursor[Any]:
        """`without` names the methods that the planner is to avoid, such as `seqscan`.

        Reports come in bulk as binary arrays, which only psycopg's own cursor can fetch.
        """
        avoided = "".join(f"; SET LOCAL enable_{method} = off" for method in without)
        try:
            self._connection.exec_driver_sql(query("source.begin") + avoided)
            return driver(self._connection).execute(statement, values, binary=binary)
        except psycopg.errors.LockNotAvailable:
            raise UnreachableError(
                f"The source's table in database {self.info.dbname} has been locked for 5 minutes. "
                "Scoring goes on once its owner's transaction ends."
            ) from None
        except psycopg.OperationalError as error:
            raise UnreachableError(
                f"The source's database stopped the work: {error}\n"
                "Check the server, then run the command again."
            ) from error
        finally:
            with suppress(psycopg.OperationalError):  # the failure that lost the connection says more
                self._connection.rollback()


@contextmanager
def connect_to_source(settings: Settings) -> Iterator[SourceReader]:
    with ExitStack() as stack:
        if settings.source.url:
            engine = new_engine(parse_url(settings.source.url, SOURCE_URL), SOURCE_URL)
        else:
            engine = new_engine(stack.enter_context(database(settings)).url, OWN_URL)
        try:
            connection = stack.enter_context(engine.connect())
        except UnreachableError as error:
            if "statement pooling" not in str(error):
                raise
            raise WakewatchError(
                "source.url leads to a pooler in statement mode, which allows no read-only transaction. "
                "Use a pool in transaction or session mode, or the server's own port."
            ) from None
        yield SourceReader(connection)


class _IsoTimeLoader(Loader):
    """The driver's own loader follows the connection's time zone and date style, which are the bureau's."""

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(bytes(data).decode())
