"""Connections to wakewatch's own database, and running the named queries of sql/queries/ on them.

A statement outside a `transaction` block commits by itself. A NumPy array of integers can be a parameter.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from sqlalchemy import Connection, CursorResult, Transaction

from wakewatch.config.settings import Settings
from wakewatch.sql import query
from wakewatch.store.engine import database


@contextmanager
def connect(settings: Settings) -> Iterator[Connection]:
    with database(settings) as engine, engine.connect() as connection:
        yield connection


def transaction(connection: Connection) -> Transaction:
    """For a `with` block. Inside another transaction it is a savepoint."""
    return connection.begin_nested() if connection.in_transaction() else connection.begin()


def run(connection: Connection, name: str, /, **values: object) -> CursorResult[*tuple[Any, ...]]:
    """Runs the query FILE.NAME."""
    return execute(connection, query(name), **values)


def run_for_each(connection: Connection, name: str, rows: Iterable[Mapping[str, object]]) -> None:
    if rows := list(rows):
        with transaction(connection):
            connection.exec_driver_sql(query(name), rows)


def execute(connection: Connection, statement: str, /, **values: object) -> CursorResult[*tuple[Any, ...]]:
    """Runs SQL whose parameters are written `%(name)s`."""
    with nullcontext() if connection.in_transaction() else connection.begin():
        return connection.exec_driver_sql(statement, values)


class _IntegerArrayDumper(Dumper):
    """Many times faster than psycopg's conversion of a list."""

    def dump(self, obj: Any) -> bytes:
        return ("{" + ",".join(map(str, obj.tolist())) + "}").encode()


psycopg.adapters.register_dumper("numpy.ndarray", _IntegerArrayDumper)
