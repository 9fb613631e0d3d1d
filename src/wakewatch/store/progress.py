"""What is due for scoring: for each detector and clock hour, the vessels that await it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from wakewatch.models.alerts import time_of
from wakewatch.models.columns import Flags, Floats, Ints, run_starts, split_key, vessel_time_key
from wakewatch.periods import Period
from wakewatch.sql import query
from wakewatch.store.session import execute, run


@dataclass(frozen=True)
class Due:
    """The work that awaits one detector, or one version of its model, in a batch."""

    version: int | None  # None for a rule
    keys: Ints  # sorted `vessel_time_key`s of vessel and hour
    period: Period  # that holds those hours
    as_of: datetime  # how far the reports read go

    @property
    def vessels(self) -> Ints:
        mmsi, _ = split_key(self.keys)
        return mmsi[run_starts(mmsi)]

    def holds(self, mmsi: Ints, minute: Ints) -> Flags:
        return np.isin(vessel_time_key(mmsi, minute // 60), self.keys)

    def only(self, rows: Flags) -> "Due":
        return replace(self, keys=self.keys[rows])

    def for_vessels(self, vessels: Ints) -> "Due":
        """The same hours for all these vessels, which are sorted."""
        hours = np.unique(split_key(self.keys)[1])
        return replace(self, keys=vessel_time_key(vessels[:, None], hours).ravel())

    def by_hour(self) -> Iterator[tuple[datetime, Ints]]:
        mmsi, hours = split_key(self.keys)
        return ((time_of(hour * 60), mmsi[hours == hour]) for hour in np.unique(hours))

    def forget(self, connection: Connection, table: str, rule: str | None = None) -> None:
        """Deletes what was written for these vessels and hours before: all of it, or one rule's findings."""
        starts = run_starts(self.keys - np.arange(len(self.keys)))
        (mmsi, first), (_, last) = split_key(self.keys[starts]), split_key(self.keys[np.roll(starts, -1)])
        statement = query("verdicts.forget").format(table=table, only="kind = %(rule)s" if rule else "true")
        execute(
            connection, statement, vessels=mmsi, since_s=first * 3600, until_s=(last + 1) * 3600, rule=rule
        )

    def window_rows(
        self, mmsi: Ints, minutes: tuple[Ints, Ints, Ints], lon: Floats, lat: Floats, **others: object
    ) -> pa.Table:
        """Rows for a table of windows. `minutes` are each window's slot, first step and last step."""
        slot, first, last = (np.asarray(minute.astype(np.int64) * 60, "datetime64[s]") for minute in minutes)
        shared = {"slot": slot, "started_at": first, "ended_at": last, "longitude": lon, "latitude": lat}
        version = np.full(len(mmsi), self.version, np.int32)
        return pa.table({"mmsi": mmsi.astype(np.int32), "model_version": version, **shared, **others})


def add_due(
    connection: Connection, detector: str, version: int | None, hour: datetime, vessels: Ints
) -> None:
    run(connection, "progress.make_due", detector=detector, version=version, hour=hour, vessels=vessels)
