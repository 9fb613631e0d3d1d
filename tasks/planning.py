"""Finds out which vessels' windows are due, by comparing each hour's reports with what was seen before.

No cursor moves through the reports, so it does not matter when or in what order they arrived.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from wakewatch.detectors import Detector
from wakewatch.models.anomaly import kinds
from wakewatch.models.columns import Ints
from wakewatch.models.imitation import features
from wakewatch.models.ships import is_vessel
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.model_store import StoredModel
from wakewatch.tasks.source import (
    HOUR,
    INSTANT,
    Connection,
    Period,
    array_text,
    busy_hours,
    hour_of,
    pull_declarations,
)

# The widest windowing of each detector.
WINDOWING = {Detector.ANOMALY: kinds.WINDOWING, Detector.IMITATION: features.WINDOWING}
CLASS_MARKS_MIN = np.arange(0, 60, 5)  # the times in an hour at which any window reads a vessel's class
CHUNK_HOURS = 24


@dataclass(frozen=True)
class Plan:
    frontier: datetime
    hours_too_old: int  # loaded, but before the period that is scored


def context_of(detector: Detector, windows: Period) -> Period:
    """The reports on which the windows that begin in a period depend."""
    before, after = WINDOWING[detector].before_min, WINDOWING[detector].after_min
    return Period(windows.since - timedelta(minutes=before), windows.until + timedelta(minutes=after))


def plan(
    connection: Connection, settings: Settings, models: dict[Detector, StoredModel], reached: datetime
) -> Plan:
    with connection.transaction():
        known = {
            Detector(name): Period(*times) for name, *times in connection.execute(query("progress.periods"))
        }
        frontier = max([reached, *(period.until for period in known.values())])
        first = hour_of(frontier - timedelta(days=settings.first_score_days))
        since = {detector: known[detector].since if detector in known else first for detector in models}

        # The hours in which new or late reports are looked for, and any other that `ingest` added to.
        earliest = min(context_of(detector, Period(since[detector], frontier)).since for detector in models)
        watched = min(
            known[detector].until - settings.late_hours * HOUR if detector in known else earliest
            for detector in models
        )
        loaded = {hour_of(hour) for (hour,) in connection.execute(query("source.take_loaded_hours"))}
        hours = set(busy_hours(connection, Period(hour_of(max(watched, earliest)), frontier + INSTANT)))
        ordered = sorted(hours | {hour for hour in loaded if hour_of(earliest) <= hour <= frontier})

        for start in range(0, len(ordered), CHUNK_HOURS):
            digests = _digests(connection, ordered[start : start + CHUNK_HOURS], frontier)
            for detector, model in models.items():
                _make_due(connection, detector, model.version, digests, Period(since[detector], frontier))
        for detector in models:
            row = {"detector": detector.value, "since": since[detector], "frontier": frontier}
            connection.execute(query("progress.advance"), row)
    return Plan(frontier, sum(hour < min(since.values()) for hour in loaded))


@dataclass(frozen=True)
class _Digest:
    hour: datetime
    reports: int
    vessels: Ints
    digests: Ints


def _digests(connection: Connection, hours: list[datetime], frontier: datetime) -> list[_Digest]:
    found = []
    for hour in hours:
        period = Period(hour, min(hour + HOUR, frontier + INSTANT))
        rows = np.array(connection.execute(query("source.digests"), vars(period)).fetchall(), np.int64)
        rows = rows.reshape(-1, 3)
        found.append(rows[is_vessel(rows[:, 0])].T)
    heard = np.unique(np.concatenate([vessels for vessels, _, _ in found]))
    declarations = pull_declarations(connection, Period(hours[0], hours[-1] + HOUR), heard)
    digests = []
    for hour, (vessels, counts, hashes) in zip(hours, found, strict=True):
        marks = np.tile(int(hour.timestamp()) // 60 + CLASS_MARKS_MIN, len(vessels))
        classes = declarations.at(vessels.repeat(len(CLASS_MARKS_MIN)), marks).reshape(
            -1, len(CLASS_MARKS_MIN)
        )
        declared = classes @ 16 ** np.arange(len(CLASS_MARKS_MIN))
        digests.append(_Digest(hour, int(counts.sum()), vessels, hashes ^ declared ^ (counts << 48)))
    return digests


def _make_due(
    connection: Connection, detector: Detector, version: int, digests: list[_Digest], scored: Period
) -> None:
    due: dict[datetime, list[Ints]] = defaultdict(list)
    windowing = WINDOWING[detector]
    for now in digests:
        key = {"detector": detector.value, "hour": now.hour}
        before = connection.execute(query("progress.seen"), key, binary=True).fetchone() or ()
        pairs = set(zip(now.vessels.tolist(), now.digests.tolist(), strict=True))
        changed = np.array([mmsi for mmsi, _ in pairs ^ set(zip(*before, strict=True))], np.int64)
        if len(changed):
            seen = {
                "reports": now.reports,
                "vessels": array_text(now.vessels),
                "digests": array_text(now.digests),
            }
            connection.execute(query("progress.see"), key | seen)
            for shift in range(-windowing.after_min // 60, 1 - -windowing.before_min // 60):
                due[now.hour + shift * HOUR].append(changed)
    for hour, parts in due.items():
        # An hour past the frontier becomes due through its own reports, once it has any.
        if scored.since <= hour <= scored.until:
            vessels = array_text(np.unique(np.concatenate(parts)))
            row = {"detector": detector.value, "hour": hour, "version": version, "vessels": vessels}
            connection.execute(query("progress.make_due"), row)
