"""Adds reports to `ais.positions`, once each, and the weekly partitions that they need."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.sql import query
from wakewatch.store.copy import copy_in, points
from wakewatch.store.session import execute, run

# Every partition slows the planning of later queries, and scrambled dates would ask for a thousand.
MAX_NEW_WEEKS = 160
# Smaller loads hardly move the planner's statistics, and are left to autovacuum.
ANALYZE_FROM_ROWS = 50_000
KEY = ["ts", "mmsi", "lon", "lat"]
MOTION = ["sog", "cog", "heading"]


class PositionWriter:
    """Writes one file's reports, in a transaction opened by the query `ingest.begin`."""

    def __init__(self, connection: Connection) -> None:
        self.stored = 0
        self.changed_hours: set[datetime] = set()
        self._connection = connection
        self._weeks: set[date] = set()
        self._new_weeks = 0
        self._staged = 0

    def add(self, reports: pa.Table) -> None:
        """Reports that cannot be repeats go straight in. The others wait for `finish`."""
        rows = _without_repeats(reports)
        hours = np.unique(rows["ts"].to_numpy().astype("datetime64[h]"))
        for monday in {
            _monday(day) for day in np.unique(hours.astype("datetime64[D]")).tolist()
        } - self._weeks:
            self._ensure_partition(monday)

        span = {"first": rows["ts"][0].as_py(), "last": rows["ts"][-1].as_py()}
        latest = run(self._connection, "ingest.latest_between", **span).scalar()
        doubtful = pc.sum(pc.less_equal(rows["ts"], latest)).as_py() if latest else 0
        copy_in(self._connection, "pg_temp.staged_positions", rows[:doubtful])
        copy_in(self._connection, "ais.positions", rows[doubtful:])
        self._staged += doubtful
        self.stored += len(rows) - doubtful
        new_hours = np.unique(rows["ts"][doubtful:].to_numpy().astype("datetime64[h]"))
        self.changed_hours.update(hour.replace(tzinfo=UTC) for hour in new_hours.tolist())

    def finish(self) -> None:
        if self._staged:
            execute(self._connection, "ANALYZE pg_temp.staged_positions (ts, mmsi)")
            for hour, added in run(self._connection, "ingest.merge_positions"):
                self.changed_hours.add(hour)
                self.stored += added
        if self.stored >= ANALYZE_FROM_ROWS:
            for table in ["identities", *map(_partition, sorted(self._weeks))]:
                execute(self._connection, f"ANALYZE ais.{table}")

    def _ensure_partition(self, monday: date) -> None:
        self._weeks.add(monday)
        if run(self._connection, "ingest.has_partition", name=_partition(monday)).scalar():
            return
        self._new_weeks += 1
        if self._new_weeks > MAX_NEW_WEEKS:
            raise WakewatchError(
                f"The reports fall in more than {MAX_NEW_WEEKS} new weeks, from {min(self._weeks)} to "
                f"{max(self._weeks)}. Check the file's dates, and if they are right, split it by year."
            )
        week = {"partition": _partition(monday), "monday": monday, "next_monday": monday + timedelta(weeks=1)}
        execute(self._connection, query("ingest.add_partition").format(**week))


def _without_repeats(reports: pa.Table) -> pa.Table:
    """Rows for `ais.positions` in time order. Repeats are settled as in `ingest.merge_positions`."""
    rows = reports.select(KEY + MOTION).sort_by([(name, "ascending") for name in KEY + MOTION])
    keys = [rows[name].to_numpy() for name in KEY]
    rows = rows.filter(np.append(True, np.any([key[1:] != key[:-1] for key in keys], axis=0)))
    geom = points(rows["lon"].to_numpy(), rows["lat"].to_numpy())
    return rows.drop_columns(["lon", "lat"]).append_column("geom", geom)


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _partition(monday: date) -> str:
    return f"positions_{monday:%Y_%m_%d}"
