"""Writes what the rules find, and the alerts that follow."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from wakewatch.db.copy import copy_in
from wakewatch.db.session import Connection, array_text
from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.models.history import History
from wakewatch.models.rules.dark import SILENT_MIN, LastReports, gone_dark, last_reports
from wakewatch.models.rules.identity import shared_mmsis, type_changes
from wakewatch.models.rules.in_zones import zone_findings
from wakewatch.models.rules.kinds import JOIN_GAP, Rule
from wakewatch.models.rules.spells import join_findings
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.alerts import reconcile
from wakewatch.tasks.due import Due
from wakewatch.tasks.periods import HOUR, INSTANT, Period, hour_of
from wakewatch.tasks.source import Source
from wakewatch.tasks.zones import stored_zones

SILENCE = timedelta(minutes=SILENT_MIN + 1)
JUDGED_HOURS = 12  # at a time


def write_findings(connection: Connection, settings: Settings, history: History, due: Due) -> None:
    zones = stored_zones(connection)
    found = [
        *zone_findings(history, zones, settings.time_zone),
        *type_changes(history),
        *shared_mmsis(history),
    ]
    minutes = np.array([each.started_at.timestamp() // 60 for each in found], np.int64)
    wanted = due.holds(np.array([each.mmsi for each in found], np.int64), minutes)
    due.forget(connection, "rule_findings")
    connection.cursor().executemany(
        query("rules.add_finding"),
        (
            {"slot": hour_of(each.started_at), **vars(each)}
            for each, kept in zip(found, wanted, strict=True)
            if kept
        ),
    )
    for rule in Rule:
        if rule != Rule.DARK and getattr(settings.rules, rule):
            period = Period(due.period.since - JOIN_GAP[rule], due.period.until + JOIN_GAP[rule])
            scope = {"kind": rule.value, "vessels": array_text(due.vessels), **vars(period)}
            stored = [
                Alert(*row) for row in connection.execute(query("rules.findings"), scope, prepare=False)
            ]
            reconcile(connection, rule, due.vessels, period, join_findings(rule, stored), JOIN_GAP[rule])
    _note_last_reports(connection, history, due)


def _note_last_reports(connection: Connection, history: History, due: Due) -> None:
    last = last_reports(history.tracks, history.reports)
    last = last[due.holds(last.mmsi, last.minute)]
    due.forget(connection, "last_reports")
    rows = {
        "mmsi": last.mmsi,
        "slot": np.asarray(last.minute.astype(np.int64) * 60, "datetime64[s]"),
        "longitude": last.lon,
        "latitude": last.lat,
        "speed_kn": last.speed_kn,
        "course_deg": last.course_deg,
    }
    copy_in(connection, "wakewatch.last_reports", pa.table(rows))
    connection.execute(query("rules.unjudge"), vars(due.period))


def judge_silences(connection: Connection, settings: Settings, source: Source) -> bool:
    """The oldest unjudged hours, for all vessels, since each is judged by the others. False if none."""
    with connection.transaction():
        connection.execute(query("progress.hold_all_work"))
        first, last = next(connection.execute(query("rules.take_unjudged"), {"hours": JUDGED_HOURS}))
        if first and settings.rules.dark:
            (frontier,) = next(connection.execute(query("progress.frontier")))
            _judge(connection, source, Period(first, last + HOUR), frontier)
    return first is not None


def _judge(connection: Connection, source: Source, period: Period, frontier: datetime) -> None:
    """A change in an hour makes the hours before it due too, so the period holds every silence affected."""
    rows = connection.execute(
        query("rules.last_reports"), {**vars(period), "latest": frontier - SILENCE}
    ).fetchall()
    found: list[Alert] = []
    if rows:
        times, *columns = zip(*rows, strict=True)
        hours = sorted({hour for time in times for hour in Period(time, time + SILENCE).hours()})
        everyone = source.clean_reports(
            [Period(hour, min(hour + HOUR, frontier + INSTANT)) for hour in hours]
        )
        found = list(gone_dark(LastReports(*map(np.array, columns)), everyone))
    # Every such alert lasts an hour, so those that began in the period are those that hold these ends.
    begun = Period(period.since + timedelta(minutes=SILENT_MIN), period.until - INSTANT)
    alerted = [mmsi for (mmsi,) in connection.execute(query("rules.dark_vessels"), vars(period))]
    vessels: Ints = np.unique(np.array([*alerted, *(alert.mmsi for alert in found)], np.int64))
    reconcile(connection, Rule.DARK, vessels, begun, found, timedelta())
