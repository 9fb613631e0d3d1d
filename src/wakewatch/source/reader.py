"""Reads reports from the source: the bureau's table, or `ais.positions`, which is simply the default."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg import Cursor

from wakewatch.config.settings import Settings
from wakewatch.config.source import SourceSettings
from wakewatch.errors import WakewatchError
from wakewatch.models.ais.ships import is_vessel
from wakewatch.models.ais.tracks import Reports, clean
from wakewatch.models.columns import Flags, Ints, stable_hash
from wakewatch.periods import HOUR, Period, hour_of
from wakewatch.source.mapping import describe_identities, describe_positions
from wakewatch.source.read_only import SourceReader, connect_to_source
from wakewatch.source.unusable_rows import LeftOut
from wakewatch.sql import query
from wakewatch.store.copy import unpack_array

POSTGRES_EPOCH_S = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
MMSI_LIMIT = 2**30
SHARE_SEED = 1000  # apart from the splits that training makes
WIDENING = 8  # each look for a report covers so many times the period of the last


class Source:
    def __init__(self, reader: SourceReader, settings: SourceSettings) -> None:
        self.reader = reader
        self.positions = describe_positions(reader, settings)
        # None where the source tells nothing of them, and those that `ingest` loaded count.
        self.identities = self.positions if self.positions.has_identities else None
        if settings.identities:
            self.identities = describe_identities(reader, settings, settings.identities)
        self._kept: tuple[Period, Reports] | None = None
        self._dated = f"{self.positions.during()} AND {self.positions.time_is_clear()}"
        self.area, self.within = None, self._dated
        if settings.area:
            import shapely

            self.area = shapely.from_wkt(settings.area)
            shapely.prepare(self.area)
            (west, south, east, north), (lon, lat) = self.area.bounds, self.positions.position()
            self.within += f" AND {lon} BETWEEN {west} AND {east} AND {lat} BETWEEN {south} AND {north}"

    def ask(self, name: str, period: Period, binary: bool = False, **values: object) -> Cursor[Any]:
        """Runs a query in which `{reports}` are those of the period."""
        return self._ask(name, self.within, period, values, binary)

    def _ask(
        self,
        name: str,
        where: str,
        period: Period,
        values: dict[str, object],
        binary: bool = False,
        without: tuple[str, ...] = (),
    ) -> Cursor[Any]:
        table = self.positions
        statement = query(name).format(reports=table.select(where))
        try:
            return self.reader.execute(
                statement, table.bounds(period) | values, binary, table.avoided_scans or without
            )
        except (psycopg.DataError, psycopg.InternalError, psycopg.ProgrammingError) as error:
            raise WakewatchError(
                f"Cannot read the source's reports from {period.since:%Y-%m-%d %H:%M} UTC: "
                f"{error.diag.message_primary}. Check source.srid, or leave the row out in a SELECT."
            ) from None

    def count(self, period: Period) -> int:
        return next(self.ask("source.count", period))[0]

    def left_out(self, period: Period) -> LeftOut:
        """The period's rows that cannot be used, inside `source.area` or not."""
        unusable = self._ask("source.unusable", self._dated, period, {"mmsi_limit": MMSI_LIMIT})
        no_mmsi, no_position = next(unusable)
        return LeftOut(no_mmsi, no_position, *self.unclear_times(period))

    def unclear_times(self, period: Period) -> tuple[int, int]:
        """How many rows have a local time that a clock change in or near the period repeats, and skips."""
        table, repeated, skipped = self.positions, 0, 0
        statement = query("source.count_local").format(relation=table.relation, clock=table.columns["ts"].sql)
        for change in table.clock_changes(period):
            (rows,) = next(self.reader.execute(statement, change.unclear, without=table.avoided_scans))
            if change.offset_after < change.offset_before:
                repeated += rows
            else:
                skipped += rows
        return repeated, skipped

    def earliest(self, period: Period) -> datetime | None:
        """The time of the period's first report."""
        return self._nearest("source.earliest", period.since, max(period.since, period.until), [])

    def latest(self, period: Period, ignored: Sequence[int] = ()) -> datetime | None:
        """The time of the period's last report, leaving out those of the `ignored` vessels."""
        return self._nearest("source.latest", period.until, min(period.since, period.until), ignored)

    def _nearest(self, name: str, near: datetime, far: datetime, ignored: Sequence[int]) -> datetime | None:
        """Of the reports between two times, the one nearest to `near`, which the named query sorts first.

        Through a BRIN index, sorting a period reads all of it, but finding any one report there is cheap.
        So look ever further until there is one, halve that period down to an hour, and sort only that.
        """
        if not self.positions.has_only_brin:
            return self._one_time(name, near, far, ignored)
        near, far = near.astimezone(UTC), far.astimezone(UTC)
        step, found = HOUR if near < far else -HOUR, None
        while not found:
            if near == far:
                return None
            end = near + min(step, far - near, key=abs)
            if not (found := self._one_time("source.any", near, end, ignored)):
                near, step = end, step * WIDENING
        while abs(found - near) > HOUR:
            middle = near + (found - near) / 2
            if nearer := self._one_time("source.any", near, middle, ignored):
                found = nearer
            else:
                near = middle
        return self._one_time(name, near, found, ignored) or found

    def _one_time(self, name: str, a: datetime, b: datetime, ignored: Sequence[int] = ()) -> datetime | None:
        # Under LIMIT the planner expects to meet a row early in the table, but recent ones are at its end.
        period = Period(min(a, b), max(a, b))
        row = self._ask(
            name, self.within, period, {"ignored": list(ignored)}, without=("seqscan",)
        ).fetchone()
        return row[0] if row else None

    def busy_hours(self, period: Period) -> Iterator[datetime]:
        """The clock hours of the period that have a report."""
        since = period.since
        while since < period.until:
            # The very next hour first, which is quick even where no index is sorted by time.
            found = self._one_time("source.any", since, min(hour_of(since) + HOUR, period.until))
            if not (found := found or self.earliest(Period(since, period.until))):
                return
            yield hour_of(found)
            since = hour_of(found) + HOUR

    def reports(self, periods: list[Period], vessels: Ints | None = None, share: float = 1) -> Reports:
        """As stored, of these vessels or of a share of all."""
        parts = [_parse([None] * 6)]
        for period in periods:
            for hour in self.busy_hours(period):
                part = Period(max(hour, period.since), min(hour + HOUR, period.until))
                reports = self._inside(_parse(next(self.ask("source.reports", part, True, vessels=vessels))))
                parts.append(
                    reports if share == 1 else reports[stable_hash(reports.mmsi, SHARE_SEED) < share]
                )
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


def _parse(columns: list[bytes | None]) -> Reports:
    mmsi, micros, *values = map(unpack_array, columns, ("i4", "i8", "f8", "f8", "f4", "f4"))
    return Reports(mmsi, micros / 1e6 + POSTGRES_EPOCH_S, *values)[is_scored(mmsi)]
