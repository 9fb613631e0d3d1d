"""Finds out which vessels' windows are due, by comparing each hour's reports with what was seen before.

No cursor moves through the reports, so it does not matter when or in what order they arrived.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from wakewatch.detectors import Detector
from wakewatch.models.anomaly import kinds
from wakewatch.models.columns import Ints
from wakewatch.models.imitation import features
from wakewatch.models.ships import is_vessel
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.frontier import find_frontier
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
from wakewatch.tasks.vessels import outdated_vessels

# The widest windowing of each detector.
WINDOWING = {Detector.ANOMALY: kinds.WINDOWING, Detector.IMITATION: features.WINDOWING}
CLASS_MARKS_MIN = np.arange(0, 60, 5)  # the times in an hour at which any window reads a vessel's class
CHUNK_HOURS = 24
LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Plan:
    frontier: datetime
    left_out: datetime | None  # the oldest hour with reports, if it is before the scored period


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
        # `reached` may be held back by `until`. Only the reports themselves can lower the frontier.
        furthest = max([reached, *(period.until for period in known.values())])
        frontier = (
            reached if furthest == reached else max(reached, find_frontier(connection, furthest) or reached)
        )
        first = hour_of(frontier - timedelta(days=settings.first_score_days))
        since = {
            detector: min(known[detector].since, first) if detector in known else first for detector in models
        }
        widened = [each for each in models if each not in known or since[each] < known[each].since]
        for detector in known.keys() & widened:
            # Hours at the old start were seen as context only, and have yet to make their own windows due.
            edge = context_of(detector, Period(first, known[detector].since))
            connection.execute(query("progress.unsee"), {"detector": detector.value, "until": edge.until})

        # The hours in which new or late reports are looked for, and any other that `ingest` added to.
        earliest = hour_of(min(context_of(each, Period(since[each], frontier)).since for each in models))
        watched = earliest
        if not widened:
            previous = min(frontier, *(known[detector].until for detector in models))
            watched = max(earliest, hour_of(previous - settings.late_hours * HOUR))
        loaded = {hour_of(hour) for (hour,) in connection.execute(query("source.take_loaded_hours"))}
        hours = set(busy_hours(connection, Period(watched, frontier + INSTANT)))
        hours |= {hour for hour in loaded if earliest <= hour <= frontier}
        # Hours that a fallen frontier has left behind read as empty, which takes back their verdicts.
        hours |= {
            hour for (hour,) in connection.execute(query("progress.seen_after"), {"frontier": frontier})
        }
        ordered = sorted(hours)

        for start in range(0, len(ordered), CHUNK_HOURS):
            digests = _digests(connection, ordered[start : start + CHUNK_HOURS], frontier)
            for detector, model in models.items():
                _make_due(connection, detector, model.version, digests, Period(since[detector], furthest))
        # Any due hour refreshes a vessel's identity, and one of imitation has it judged again too.
        if len(outdated := outdated_vessels(connection, min([watched, *loaded]), frontier)):
            detector = Detector.IMITATION if Detector.IMITATION in models else Detector.ANOMALY
            _add_due(connection, detector, models[detector].version, hour_of(frontier), outdated)
        for detector in models:
            row = {"detector": detector.value, "since": since[detector], "frontier": frontier}
            connection.execute(query("progress.advance"), row)
    return Plan(frontier, next(busy_hours(connection, Period(LONG_AGO, max(since.values()))), None))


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
            _add_due(connection, detector, version, hour, np.unique(np.concatenate(parts)))


def _add_due(connection: Connection, detector: Detector, version: int, hour: datetime, vessels: Ints) -> None:
    row = {"detector": detector.value, "hour": hour, "version": version, "vessels": array_text(vessels)}
    connection.execute(query("progress.make_due"), row)
