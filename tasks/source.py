"""Reads reports from the source: the bureau's table, or `ais.positions`, which is simply the default."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import numpy as np
import psycopg
from psycopg import Cursor

from wakewatch.db.session import array_text, connect_to_source
from wakewatch.db.source_reader import SourceReader
from wakewatch.errors import WakewatchError
from wakewatch.models.columns import Flags, Ints, scramble
from wakewatch.models.ships import is_vessel
from wakewatch.models.tracks import Reports, clean
from wakewatch.settings import Settings
from wakewatch.source_settings import SourceSettings
from wakewatch.sql import query
from wakewatch.tasks.periods import HOUR, Period, hour_of
from wakewatch.tasks.source_table import describe_identities, describe_positions

POSTGRES_EPOCH_S = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
ARRAY_HEADER_BYTES = 20
MMSI_LIMIT = 2**30
SHARE_SEED = 1000  # apart from the splits that training makes


class Source:
    def __init__(self, reader: SourceReader, settings: SourceSettings) -> None:
        self.reader = reader
        self.positions = describe_positions(reader, settings)
        # None where the source tells nothing of them, and those that `ingest` loaded count.
        self.identities = self.positions if self.positions.has_identities else None
        if settings.identities:
            self.identities = describe_identities(reader, settings, settings.identities)
        self._kept: tuple[Period, Reports] | None = None
        self.area, self.within = None, self.positions.during()
        if settings.area:
            import shapely

            self.area = shapely.from_wkt(settings.area)
            shapely.prepare(self.area)
            (west, south, east, north), (lon, lat) = self.area.bounds, self.positions.position()
            self.within += f" AND {lon} BETWEEN {west} AND {east} AND {lat} BETWEEN {south} AND {north}"

    def ask(self, name: str, period: Period, binary: bool = False, **values: object) -> Cursor[Any]:
        """Runs a query in which `{reports}` are those of the period."""
        statement = query(name).format(reports=self.positions.select(self.within))
        try:
            return self.reader.execute(statement, self.positions.bounds(period) | values, binary=binary)
        except (psycopg.DataError, psycopg.InternalError, psycopg.ProgrammingError) as error:
            raise WakewatchError(
                f"Cannot read the source's reports from {period.since:%Y-%m-%d %H:%M} UTC: "
                f"{error.diag.message_primary}. Check source.srid, or leave the row out in a SELECT."
            ) from None

    def count(self, period: Period) -> int:
        return next(self.ask("source.count", period))[0]

    def busy_hours(self, period: Period) -> Iterator[datetime]:
        """The clock hours of the period that have a report."""
        since = period.since
        while since < period.until:
            # The very next hour first, which is quick even where no index is sorted by time.
            soon = Period(since, min(hour_of(since) + HOUR, period.until))
            found = self.ask("source.any", soon).fetchone()
            if not (found := found or self.ask("source.earliest", Period(since, period.until)).fetchone()):
                return
            yield hour_of(found[0])
            since = hour_of(found[0]) + HOUR

    def reports(self, periods: list[Period], vessels: Ints | None = None, share: float = 1) -> Reports:
        """As stored, of these vessels or of a share of all."""
        chosen = None if vessels is None else array_text(vessels)
        parts = [_parse([None] * 6)]
        for period in periods:
            for hour in self.busy_hours(period):
                part = Period(max(hour, period.since), min(hour + HOUR, period.until))
                reports = self._inside(_parse(next(self.ask("source.reports", part, True, vessels=chosen))))
                parts.append(reports if share == 1 else reports[scramble(reports.mmsi, SHARE_SEED) < share])
        return Reports.join(parts)

    def keep(self, period: Period) -> Reports:
        """All vessels' clean reports, which then serve `clean_reports` until the next call."""
        self._kept = None
        self._kept = period, clean(self.reports([period]))
        return self._kept[1]

    def clean_reports(self, periods: list[Period], vessels: Ints | None = None) -> Reports:
        """At least those of these periods, which are in order, and of these vessels or all."""
        if self._kept and periods:
            kept, reports = self._kept
            if kept.since <= periods[0].since and periods[-1].until <= kept.until:
                return reports
        return clean(self.reports(periods, vessels))

    def _inside(self, reports: Reports) -> Reports:
        if self.area is None:
            return reports
        import shapely

        return reports[shapely.intersects_xy(self.area, reports.lon, reports.lat)]


@contextmanager
def open_source(settings: Settings) -> Iterator[Source]:
    with connect_to_source(settings) as reader:
        yield Source(reader, settings.source)


def is_scored(mmsi: Ints) -> Flags:
    return (mmsi > 0) & (mmsi < MMSI_LIMIT) & is_vessel(mmsi)


def unpack_array(column: bytes | None, kind: str) -> Any:
    """A one-dimensional array without NULLs, from PostgreSQL's binary form."""
    items = [("size", ">i4"), ("value", f">{kind}")]
    return np.frombuffer(memoryview(column or b"")[ARRAY_HEADER_BYTES:], items)["value"].astype(kind)


def _parse(columns: list[bytes | None]) -> Reports:
    mmsi, micros, *values = map(unpack_array, columns, ("i4", "i8", "f8", "f8", "f4", "f4"))
    return Reports(mmsi, micros / 1e6 + POSTGRES_EPOCH_S, *values)[is_scored(mmsi)]
