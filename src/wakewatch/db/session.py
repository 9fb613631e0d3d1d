"""The plain connections that the steps work on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import psycopg

from wakewatch.db.engine import database, driver, source_database
from wakewatch.settings import Settings

if TYPE_CHECKING:
    from wakewatch.models.columns import Ints

Connection = psycopg.Connection[Any]


@contextmanager
def connect(settings: Settings) -> Iterator[Connection]:
    """A connection that commits each statement, outside its `transaction()` blocks."""
    with database(settings) as engine, engine.connect() as connection:
        try:
            yield driver(connection.execution_options(isolation_level="AUTOCOMMIT"))
        finally:
            connection.invalidate()  # its locks and settings end with it


@contextmanager
def connect_to_source(settings: Settings) -> Iterator[Connection]:
    """Like `connect`, to the database that holds the reports. It cannot write."""
    with source_database(settings) as engine, engine.connect() as connection:
        try:
            reader = driver(connection.execution_options(isolation_level="AUTOCOMMIT"))
            reader.prepare_threshold = None  # the best plan depends on the period
            reader.execute("SET default_transaction_read_only = on; SET jit = off")
            # A locked table or a runaway query must fail the run, which is noticed, and not hang it.
            reader.execute("SET lock_timeout = '5min'; SET statement_timeout = '1h'")
            yield reader
        finally:
            connection.invalidate()


def array_text(values: "Ints") -> str:
    """An integer array as a parameter. The driver's own conversion is many times slower."""
    return "{" + ",".join(map(str, values.tolist())) + "}"
