"""The windows that await one model, and the rows that all tables of windows share."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
from psycopg import sql

from wakewatch.models.alerts import time_of
from wakewatch.models.columns import Flags, Floats, Ints, run_starts, split_key, vessel_time_key
from wakewatch.periods import Period
from wakewatch.sql import query
from wakewatch.store.session import Connection, array_text


@dataclass(frozen=True)
class Due:
    version: int | None  # None for the rules
    keys: Ints  # sorted `vessel_time_key`s of vessel and hour
    period: Period  # that holds those hours
    as_of: datetime  # how far the reports read go

    @property
    def vessels(self) -> Ints:
        mmsi, _ = split_key(self.keys)
        return mmsi[run_starts(mmsi)]

    def holds(self, mmsi: Ints, minute: Ints) -> Flags:
        return np.isin(vessel_time_key(mmsi, minute // 60), self.keys)

    def by_hour(self) -> Iterator[tuple[datetime, Ints]]:
        mmsi, hours = split_key(self.keys)
        return ((time_of(hour * 60), mmsi[hours == hour]) for hour in np.unique(hours))

    def forget(self, connection: Connection, table: str, kind: str | None = None) -> None:
        """Deletes what was written for these windows before: all of it, or the findings of one kind."""
        starts = run_starts(self.keys - np.arange(len(self.keys)))
        (mmsi, first), (_, last) = split_key(self.keys[starts]), split_key(self.keys[np.roll(starts, -1)])
        spans = {
            "vessels": array_text(mmsi),
            "since_s": array_text(first * 3600),
            "until_s": array_text((last + 1) * 3600),
        }
        only = sql.SQL("kind = {}").format(str(kind)) if kind else sql.SQL("true")
        statement = sql.SQL(query("verdicts.forget")).format(table=sql.Identifier(table), only=only)
        connection.execute(statement, spans, prepare=False)

    def window_rows(
        self, mmsi: Ints, minutes: tuple[Ints, Ints, Ints], lon: Floats, lat: Floats, **others: object
    ) -> pa.Table:
        """`minutes` are each window's slot, first step and last step."""
        slot, first, last = (np.asarray(minute.astype(np.int64) * 60, "datetime64[s]") for minute in minutes)
        shared = {"slot": slot, "started_at": first, "ended_at": last, "longitude": lon, "latitude": lat}
        version = np.full(len(mmsi), self.version, np.int32)
        return pa.table({"mmsi": mmsi.astype(np.int32), "model_version": version, **shared, **others})
