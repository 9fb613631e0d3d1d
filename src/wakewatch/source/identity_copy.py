"""Keeps `wakewatch.identities`, a short copy of what the source knows of each vessel, in step with it."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.ingest import cells
from wakewatch.ingest.ship_types import type_codes
from wakewatch.models.ais.ships import UNKNOWN_CODES
from wakewatch.models.columns import Ints
from wakewatch.periods import FAR_AHEAD, HOUR, INSTANT, LONG_AGO, Period
from wakewatch.source.mapping import HISTORY_SINCE, TEXTS, SourceTable
from wakewatch.source.read_only import SourceReader
from wakewatch.source.reader import MMSI_LIMIT, is_scored
from wakewatch.sql import query
from wakewatch.store.copy import copy_in
from wakewatch.store.session import run, transaction

# A table of identities this small is compared whole, so that a correction of any age is found.
SMALL_ROWS, CHUNK_HOURS = 500_000, 6
# In a larger one, a vessel with fewer rows of its type in the period still depends on its older rows.
FEW_TYPED_ROWS = 3


def copy_period(connection: Connection, reader: SourceReader, table: SourceTable, period: Period) -> None:
    if run(connection, "identities.mapping").scalar() != table.fingerprint:
        with transaction(connection):
            run(connection, "identities.begin_copy")
            run(connection, "identities.start_afresh", fingerprint=table.fingerprint)
    if "ts" in table.columns:
        _copy_hours(connection, reader, table, period.whole_hours())
        return
    with transaction(connection):
        run(connection, "identities.begin_copy")
        _stage(connection, reader, table, "true", {"always": LONG_AGO})
        if twice := run(connection, "identities.two_types").first():
            raise WakewatchError(
                f"source.identities gives vessel {twice[0]} more than one type, and no time to order them "
                "by. Name its time column in source.identity_columns.ts."
            )
        run(connection, "identities.date_changes", since=LONG_AGO, until=period.until - INSTANT)


def _copy_hours(connection: Connection, reader: SourceReader, table: SourceTable, period: Period) -> None:
    """Only the hours that have changed are read in full."""
    small = table.setting == "identities" and table.rows_up_to(reader, SMALL_ROWS) < SMALL_ROWS
    period, chunk = (Period(HISTORY_SINCE, FAR_AHEAD), SMALL_ROWS) if small else (period, CHUNK_HOURS)
    statement = query("source.identity_digests").format(identities=table.select(table.during()))
    digests = dict(reader.execute(statement, table.bounds(period), without=table.avoided_scans).fetchall())
    copied = {row.hour: row.digest for row in run(connection, "identities.copied_hours", **vars(period))}
    changed = sorted(hour for hour in digests.keys() | copied.keys() if digests.get(hour) != copied.get(hour))
    where = f"{table.during()} AND date_trunc('hour', {table.time('ts')}) = ANY(%(hours)s)"
    for start in range(0, len(changed), chunk):
        hours = changed[start : start + chunk]
        values = table.bounds(Period(hours[0], hours[-1] + HOUR)) | {"hours": hours}
        with transaction(connection):  # short, so that a training never holds up the scoring
            run(connection, "identities.begin_copy")
            run(connection, "identities.forget_hours", digests=[*map(digests.get, hours)], **values)
            _stage(connection, reader, table, where, values, "date_trunc('hour', ts)", table.avoided_scans)
            run(connection, "identities.add")


def copy_outside(
    connection: Connection, reader: SourceReader, table: SourceTable, period: Period, vessels: Ints
) -> None:
    """A history table may have said what a vessel is years ago, and never since. That may be corrected."""
    if "ts" not in table.columns:
        return
    period = period.whole_hours()
    scope = {"few": FEW_TYPED_ROWS, **vars(period)}
    quiet = run(connection, "identities.depend_on_history", vessels=vessels, **scope).scalar_one()
    if not quiet or table.rows_up_to(reader, SMALL_ROWS) < SMALL_ROWS:
        return
    with transaction(connection):
        run(connection, "identities.begin_copy")
        for outside in Period(HISTORY_SINCE, period.since), Period(period.until, FAR_AHEAD):
            where, values = of_vessels(table, quiet)
            _stage(connection, reader, table, f"{table.during()} AND {where}", table.bounds(outside) | values)
        run(connection, "identities.forget_corrected", vessels=quiet, **scope)
        run(connection, "identities.add")


def of_vessels(table: SourceTable, vessels: list[int]) -> tuple[str, dict[str, object]]:
    """A condition in the column's own type, and its value."""
    column = table.columns["mmsi"]
    spellings = {*map(str, vessels), *(f"{mmsi:09}" for mmsi in vessels if column.type in TEXTS)}
    return f"{column.sql} = ANY(%(vessels)s::{column.type}[])", {"vessels": "{" + ",".join(spellings) + "}"}


def _stage(
    connection: Connection,
    reader: SourceReader,
    table: SourceTable,
    where: str,
    values: dict[str, Any],
    group: str = "mmsi",
    without: tuple[str, ...] = (),
) -> None:
    ts = "ts" if "ts" in table.columns else "%(always)s"
    statement = query("source.identities").format(identities=table.select(where), ts=ts, group=group)
    rows = reader.execute(statement, values, without=without)
    if not (columns := list(zip(*rows.fetchall(), strict=True))):
        return
    mmsi = np.array(columns[0], np.int32)
    ship_type, name, call_sign, imo = (pa.array(column, pa.string()) for column in columns[3:])
    codes, imo = type_codes(ship_type), cells.imo_numbers(imo)
    said = {
        "ship_type": pc.if_else(pc.is_in(codes, pa.array(UNKNOWN_CODES, pa.int16())), None, codes),
        "name": cells.words(pc.utf8_rtrim(name, "@ ")),  # AIS pads its text with @
        "call_sign": cells.words(pc.utf8_rtrim(call_sign, "@ ")),
        "imo": pc.if_else(pc.and_(pc.greater(imo, 0), pc.less(imo, MMSI_LIMIT)), imo, None).cast(pa.int32()),
    }
    for times in columns[1:3]:
        ends = pa.table({"mmsi": mmsi, "ts": pa.array(times, pa.timestamp("us", "UTC")), **said})
        copy_in(connection, "pg_temp.said", ends.filter(is_scored(mmsi)))
