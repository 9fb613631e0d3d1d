"""The plain connections that the steps work on."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

import psycopg

from wakewatch.config.settings import Settings
from wakewatch.source.connection import SourceReader
from wakewatch.store.engine import OWN_URL, SOURCE_URL, database, driver, parse_url, plain_connection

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
def connect_to_source(settings: Settings) -> Iterator[SourceReader]:
    """To the database that holds the reports. It cannot write."""
    with ExitStack() as stack:
        if settings.source.url:
            url, setting = parse_url(settings.source.url, SOURCE_URL), SOURCE_URL
        else:
            url, setting = stack.enter_context(database(settings)).url, OWN_URL
        yield SourceReader(stack.enter_context(closing(plain_connection(url, setting))))


def array_text(values: "Ints") -> str:
    """An integer array as a parameter. The driver's own conversion is many times slower."""
    return "{" + ",".join(map(str, values.tolist())) + "}"
