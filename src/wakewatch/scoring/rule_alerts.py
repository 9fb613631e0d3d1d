"""Writes what the rules find, and the alerts that follow."""

from datetime import datetime, timedelta
from itertools import compress

import numpy as np
import pyarrow as pa

from wakewatch.config.settings import Settings
from wakewatch.models.ais.history import History
from wakewatch.models.alerts import Alert
from wakewatch.models.columns import Ints
from wakewatch.models.episodes import Episodes
from wakewatch.models.rules.dark import SILENT_MIN, LastReports, gone_dark, last_reports
from wakewatch.models.rules.identity import shared_mmsis, type_changes
from wakewatch.models.rules.in_zones import entries, fishing_in_closures, speeding
from wakewatch.models.rules.jumps import GapEdges, gap_edges, jumps
from wakewatch.models.rules.kinds import Rule, kind_of
from wakewatch.models.rules.spells import episodes_of
from wakewatch.periods import HOUR, INSTANT, LONG_AGO, Period, hour_of
from wakewatch.scoring.outcome import Outcome
from wakewatch.source.reader import Source, unpack_array
from wakewatch.sql import query
from wakewatch.store.alerts import reconcile
from wakewatch.store.copy import copy_in
from wakewatch.store.due import Due
from wakewatch.store.session import Connection, array_text
from wakewatch.store.zones import stored_zones

SILENCE = timedelta(minutes=SILENT_MIN + 1)
JUDGED_HOURS = 12  # at a time
IN_ZONES = {Rule.SPEED_LIMIT: speeding, Rule.NO_ENTRY: entries, Rule.CLOSURE_FISHING: fishing_in_closures}
ON_IDENTITY = {Rule.TYPE_CHANGE: type_changes, Rule.SHARED_MMSI: shared_mmsis}


def write_findings(
    connection: Connection, settings: Settings, rule: Rule, history: History, due: Due
) -> list[int]:
    """Returns the vessels that have a locked alert."""
    if rule == Rule.DARK:
        _note_last_reports(connection, history, due)
        return []
    if rule == Rule.JUMP:
        found = _find_jumps(connection, history, due)
    else:
        found = list(
            IN_ZONES[rule](history, stored_zones(connection), settings.time_zone)
            if rule in IN_ZONES
            else ON_IDENTITY[rule](history)
        )
        minutes = np.array([each.started_at.timestamp() // 60 for each in found], np.int64)
        found = list(compress(found, due.holds(np.array([each.mmsi for each in found], np.int64), minutes)))
        due.forget(connection, "rule_findings", rule)
    rows = ({"slot": hour_of(each.started_at), "rule": rule.value, **vars(each)} for each in found)
    connection.cursor().executemany(query("rules.add_finding"), rows)

    episodes = episodes_of(rule)
    period = Period(
        min([due.period.since, *(each.started_at for each in found)]) - episodes.gap,
        max([due.period.until, *(each.ended_at for each in found)]) + episodes.gap,
    )
    scope = {"rule": rule.value, "kind": kind_of(rule), "vessels": array_text(due.vessels), **vars(period)}
    stored = [Alert(*row) for row in connection.execute(query("rules.findings"), scope, prepare=False)]
    return reconcile(connection, rule, due.vessels, period, stored, episodes)


def _find_jumps(connection: Connection, history: History, due: Due) -> list[Alert]:
    """A gap may be of any length, so its two edges meet in the database."""
    edges = gap_edges(history)
    edges = edges[due.holds(edges.mmsi, (edges.time_s // 60).astype(np.int64))]
    due.forget(connection, "gap_edges")
    rows = {
        "mmsi": edges.mmsi,
        "slot": edges.time_s.astype(np.int64).astype("datetime64[s]"),
        "longitude": edges.lon,
        "latitude": edges.lat,
        "top_kn": edges.top_kn,
        "after_gap": pa.array(edges.after_gap.view(np.int8)),
    }
    copy_in(connection, "wakewatch.gap_edges", pa.table(rows))
    scope = {"vessels": array_text(due.vessels), **vars(due.period)}
    connection.execute(query("rules.forget_jumps"), scope, prepare=False)
    columns = next(connection.execute(query("rules.gap_edges"), scope, prepare=False, binary=True))
    stored = GapEdges(*map(unpack_array, columns, ("i4", "f8", "f8", "f8", "f4", "?")))
    return [
        found
        for found in jumps(stored)
        if found.ended_at >= due.period.since and found.started_at < due.period.until
    ]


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


def judge_silences(connection: Connection, settings: Settings, source: Source, outcome: Outcome) -> None:
    """All unjudged hours, for all vessels, since each is judged by the others."""
    since = LONG_AGO
    while first := next(connection.execute(query("rules.first_unjudged"), {"since": since}))[0]:
        since = first + JUDGED_HOURS * HOUR
        with outcome.attempt(connection, Rule.DARK) as attempt:
            connection.execute(query("progress.hold_all_work"))
            (last,) = next(connection.execute(query("rules.last_unjudged"), {"until": since}))
            period = Period(first, last + HOUR)
            if settings.rules.dark:
                (frontier,) = next(connection.execute(query("progress.frontier")))
                attempt.locked = _judge(connection, source, period, frontier)
            if not attempt.locked:
                connection.execute(query("rules.judged"), vars(period))


def _judge(connection: Connection, source: Source, period: Period, frontier: datetime) -> list[int]:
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
    return reconcile(connection, Rule.DARK, vessels, begun, found, Episodes(timedelta(), timedelta()))
