"""Counts the reports that arrived after `score` had stopped looking at their hour."""

from datetime import UTC, datetime

from sqlalchemy import Connection

from wakewatch.periods import HOUR, INSTANT, LONG_AGO, Period
from wakewatch.source.reader import Source
from wakewatch.sql import query
from wakewatch.store.session import run

# Each run counts one part of these days again, so its cost does not grow with the history.
AUDITED_DAYS, REPORTS_A_RUN = 30, 2_000_000


def count_too_late(connection: Connection, source: Source, closed: Period) -> None:
    """`closed` is the part of the scored period that is no longer watched."""
    if closed.until <= closed.since:
        return
    recent = Period(max(closed.since, closed.until - AUDITED_DAYS * 24 * HOUR), closed.until)
    reports = run(connection, "progress.reports_seen", **vars(recent)).scalar_one()
    parts = min(reports // REPORTS_A_RUN, AUDITED_DAYS) + 1
    turn = int(closed.until.timestamp()) // 3600 % parts
    # An hour's part depends on its day alone, so that each comes up in its turn.
    hours = {hour for hour in recent.hours() if int(hour.timestamp()) // 3600 // 24 % parts == turn}
    for hour in sorted(hours | _arrived_for(connection, source, closed)):
        run(connection, "progress.count_too_late", hour=hour, reports=source.count(Period(hour, hour + HOUR)))


def _arrived_for(connection: Connection, source: Source, closed: Period) -> set[datetime]:
    """An arrival column points at once to the hours worth counting, however old. It is only a hint."""
    table = source.positions
    if not (column := table.columns.get("arrival")):
        return set()
    name = f"{table.fingerprint} {column.name} {column.type}"
    last = run(connection, "progress.last_arrival", name=name).scalar()
    run(connection, "progress.note_arrival", name=name, arrival=_newest_arrival(source, last))
    if not last:
        return set()
    rows = table.select(f"{source.within} AND {column.sql} > %(arrival)s::{column.type}")
    statement, values = query("source.arrived_for").format(reports=rows), table.bounds(closed)
    return {
        hour for (hour,) in source.reader.execute(statement, values | {"arrival": last}, without=["seqscan"])
    }


def _newest_arrival(source: Source, last: str | None) -> str | None:
    """Among the rows since the `last` one, or failing that in the newest hour: never in the whole table."""
    table, column = source.positions, source.positions.columns["arrival"]

    def newest(where: str, values: dict[str, object], without: tuple[str, ...]) -> str | None:
        statement = query("source.last_arrival").format(
            arrival=column.sql, relation=table.relation, where=where
        )
        return next(source.reader.execute(statement, values, without=without))[0]

    if last and (found := newest(f"{column.sql} >= %(last)s::{column.type}", {"last": last}, ("seqscan",))):
        return found
    if not (latest := source.latest(Period(LONG_AGO, datetime.now(UTC)))):
        return None
    return newest(table.during(), table.bounds(Period(latest - HOUR, latest + INSTANT)), table.avoided_scans)
