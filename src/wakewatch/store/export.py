"""A query's rows as CSV, in bounded memory. Values keep the server's spelling, so none loses precision."""

import csv
import re
from collections.abc import Callable, Iterator
from select import select
from typing import Any, TextIO

import psycopg
from psycopg.errors import error_from_result
from psycopg.postgres import types
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from wakewatch.errors import WakewatchError

# Anyone with a transponder can choose a ship's name.
FORMULA = re.compile(r"\s*[=+\-@]")


def export_csv(connection: psycopg.Connection[Any], query: str, output: TextIO) -> None:
    """Run one statement. One that returns no columns writes nothing."""
    connection.execute("SET IntervalStyle = 'iso_8601'")
    writer = csv.writer(output, lineterminator="\n")
    formats: list[Callable[[str], str]] = []
    try:
        for result in _results(connection, query):
            columns = range(result.nfields)
            if columns and not formats:
                formats = [FORMATS.get(result.ftype(column), _as_text) for column in columns]
                writer.writerow(_as_text((result.fname(column) or b"").decode()) for column in columns)
            for row in range(result.ntuples):
                values = (result.get_value(row, column) or b"" for column in columns)
                writer.writerow([spell(value.decode()) for spell, value in zip(formats, values, strict=True)])
        output.flush()
    finally:
        if connection.info.transaction_status == TransactionStatus.ACTIVE:
            connection.cancel_safe()


def _results(connection: psycopg.Connection[Any], query: str) -> Iterator[PGresult]:
    """Straight from libpq, because `Cursor.stream` loses the header of an empty result."""
    link = connection.pgconn
    link.send_query_params(query.encode(errors="surrogateescape"), None)
    link.set_single_row_mode()
    while link.flush():
        select([], [link.socket], [])
    while True:
        while link.is_busy():
            select([link.socket], [], [])
            link.consume_input()
        result = link.get_result()
        if result is None:
            return
        if result.status == ExecStatus.FATAL_ERROR:
            raise error_from_result(result)
        if result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_OUT):
            raise WakewatchError("COPY is not available here. A SELECT prints CSV, and `ingest` loads files.")
        yield result


def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell. A bare CR would start a row, unquoted."""
    value = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{value}" if FORMULA.match(value) else value


def _as_time(value: str) -> str:
    return value.replace(" ", "T", 1) + (":00" if value.endswith("+00") else "")


FORMATS: dict[int, Callable[[str], str]] = {
    **{types[name].oid: str for name in ("int2", "int4", "int8", "float4", "float8", "numeric")},
    **{types[name].oid: _as_time for name in ("timestamp", "timestamptz")},
    types["bool"].oid: lambda value: {"t": "true", "f": "false"}.get(value, ""),
}
