"""Reads reports and identities from the source of AIS."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import psycopg

from wakewatch.models.columns import Ints, run_starts
from wakewatch.models.history import History
from wakewatch.models.ships import UNKNOWN_CODES, Declarations, class_of, is_vessel
from wakewatch.models.tracks import Reports, clean
from wakewatch.sql import query

Connection = psycopg.Connection[Any]

HOUR, INSTANT = timedelta(hours=1), timedelta(microseconds=1)
POSTGRES_EPOCH_S = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
ARRAY_HEADER_BYTES = 20


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime  # not included


def aware(time: datetime | None) -> datetime | None:
    """A time given without a zone is in UTC."""
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


def hour_of(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def array_text(values: Ints) -> str:
    """An integer array as a parameter. The driver's own conversion is many times slower."""
    return "{" + ",".join(map(str, values.tolist())) + "}"


def busy_hours(connection: Connection, period: Period) -> Iterator[datetime]:
    """The clock hours of the period that have a report."""
    since = period.since
    while first := next(connection.execute(query("source.earliest"), {**vars(period), "since": since}))[0]:
        yield hour_of(first)
        since = hour_of(first) + HOUR


def pull_history(connection: Connection, periods: list[Period], vessels: Ints | None = None) -> History:
    """The reports of these periods, in order, for these vessels or all."""
    chosen = None if vessels is None else array_text(vessels)
    parts = [_parse([None] * 6)]
    for period in periods:
        for hour in busy_hours(connection, period):
            part = {
                "since": max(hour, period.since),
                "until": min(hour + HOUR, period.until),
                "vessels": chosen,
            }
            parts.append(
                _parse(next(connection.execute(query("source.reports"), part, prepare=False, binary=True)))
            )
    reports = Reports.join(parts)
    parts.clear()
    reports = clean(reports)
    whole = Period(periods[0].since, periods[-1].until)
    return History(reports, pull_declarations(connection, whole, reports.mmsi[run_starts(reports.mmsi)]))


def _parse(columns: list[bytes | None]) -> Reports:
    mmsi, micros, *values = (
        np.frombuffer(
            memoryview(column or b"")[ARRAY_HEADER_BYTES:], [("size", ">i4"), ("value", f">{kind}")]
        )["value"].astype(kind)
        for column, kind in zip(columns, ("i4", "i8", "f8", "f8", "f4", "f4"), strict=True)
    )
    return Reports(mmsi, micros / 1e6 + POSTGRES_EPOCH_S, *values)[is_vessel(mmsi)]


def pull_declarations(connection: Connection, period: Period, vessels: Ints) -> Declarations:
    parameters = {**vars(period), "vessels": array_text(vessels), "unknown": array_text(UNKNOWN_CODES)}
    rows = connection.execute(query("source.types"), parameters, prepare=False).fetchall()
    mmsi, time_s, code = np.array(rows, np.int64).reshape(-1, 3).T
    return Declarations(mmsi, time_s, class_of(code))
