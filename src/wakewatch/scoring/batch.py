"""Scores what is due in a batch of hours, for all vessels or one share of them, in one transaction.

Each detector and each rule writes under a savepoint of its own. What one of them cannot do stays due for it
alone, and holds up no other.
"""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from importlib import import_module
from typing import Any

import numpy as np

from wakewatch.config.settings import Settings
from wakewatch.detectors import RULES, Detector, Watcher
from wakewatch.models.ais.history import History
from wakewatch.models.ais.tracks import clean
from wakewatch.models.columns import Ints, split_key, stable_hash, vessel_time_key
from wakewatch.models.rules.kinds import Rule
from wakewatch.periods import HOUR, INSTANT, Period
from wakewatch.scoring.digests import add_due, context_of, hours_reached
from wakewatch.scoring.losses import lost_many_reports, seen_counts
from wakewatch.scoring.outcome import Outcome
from wakewatch.scoring.rule_alerts import write_findings
from wakewatch.scoring.vessels import Vessels, refresh_vessels
from wakewatch.source.identities import Identities
from wakewatch.source.reader import unpack_array
from wakewatch.sql import query
from wakewatch.store.due import Due
from wakewatch.store.models import load_model
from wakewatch.store.session import Connection, array_text

Work = list[tuple[Detector | Rule, Due]]


def score_due(
    identities: Identities,
    settings: Settings,
    batch: Period,
    unusable: Collection[int] = (),
    shard: int = 0,
    shards: int = 1,
) -> Outcome:
    """The hours of the `unusable` model versions are left as they are."""
    connection, outcome = identities.connection, Outcome()
    with connection.transaction():
        connection.execute(query("progress.hold_shard"), {"shard": shard})
        (frontier,) = next(connection.execute(query("progress.frontier")))
        work = _take_work(connection, batch, frontier, shard, shards)
        left = [(detector, due) for detector, due in work if due.version in unusable]
        if todo := [(detector, due) for detector, due in work if due.version not in unusable]:
            history = _read(identities, todo, batch, frontier, shards == 1)
            outcome.missing_hours = _hours_gone_since_planning(identities, batch, history)
            missing = np.array([hour.timestamp() // 3600 for hour in outcome.missing_hours], np.int64)
            vessels = refresh_vessels(identities, _vessels_of(todo), frontier)
            for detector, due in todo:
                undone = np.isin(split_key(due.keys)[1], missing[:, None] + hours_reached(_watcher(detector)))
                if not undone.all():
                    with outcome.attempt(connection, detector) as attempt:
                        ready = replace(due, keys=due.keys[~undone])
                        windows, attempt.locked = _write(
                            connection, settings, detector, history, vessels, ready
                        )
                        outcome.windows.update({detector: windows} if isinstance(detector, Detector) else {})
                    undone |= attempt.failed | np.isin(split_key(due.keys)[0], attempt.locked)
                left.append((detector, replace(due, keys=due.keys[undone])))
        connection.execute(query("progress.take_turn"))
        connection.execute(query("verdicts.add_up_hours"), vars(batch))
        done = {"vessels": array_text(_vessels_of(work))}
        connection.execute(query("progress.done"), vars(batch) | done)
        for detector, due in left:
            for hour, mmsi in due.by_hour():
                add_due(connection, detector, due.version, hour, mmsi)
    return outcome


def _take_work(connection: Connection, batch: Period, frontier: datetime, shard: int, shards: int) -> Work:
    """Hours become due for all rules at once. A rule has hours of its own only where it has fallen behind."""
    keys: dict[tuple[Detector | Rule, int | None], list[Ints]] = defaultdict(list)
    for name, version, hour, packed in connection.execute(query("progress.due"), vars(batch)):
        mmsi = unpack_array(packed, "i4")
        if len(mmsi := mmsi[(stable_hash(mmsi) * shards).astype(int) == shard]):
            for detector in (*Detector, *Rule):
                if name == detector or (name == RULES and isinstance(detector, Rule)):
                    keys[detector, version].append(
                        vessel_time_key(mmsi, np.array(int(hour.timestamp()) // 3600))
                    )
    return [
        (detector, Due(version, np.unique(np.concatenate(parts)), batch, min(batch.until, frontier)))
        for (detector, version), parts in keys.items()
    ]


def _watcher(detector: Detector | Rule) -> Watcher:
    return detector if isinstance(detector, Detector) else RULES


def _vessels_of(work: Work) -> Ints:
    return np.unique(np.concatenate([np.zeros(0, np.int64), *(due.vessels for _, due in work)]))


def _read(identities: Identities, work: Work, batch: Period, frontier: datetime, alone: bool) -> History:
    watchers = {_watcher(detector) for detector, _ in work}
    contexts = [context_of(watcher, batch) for watcher in watchers]
    period = Period(min(c.since for c in contexts), min(max(c.until for c in contexts), frontier + INSTANT))
    with ThreadPoolExecutor(1) as meanwhile:  # loading the libraries takes as long as a day's reports
        for detector in watchers - {RULES}:
            meanwhile.submit(import_module, f"wakewatch.scoring.{detector}_verdicts")
        return pull_due(identities, period, _vessels_of(work), alone)


def pull_due(identities: Identities, period: Period, vessels: Ints, alone: bool) -> History:
    """Where most vessels are due, all are read, and kept for the steps that come after the batches."""
    (heard,) = next(identities.connection.execute(query("progress.most_vessels"), vars(period)))
    source = identities.source
    reports = (
        source.keep(period)
        if alone and 2 * len(vessels) > heard
        else clean(source.reports([period], vessels))
    )
    return History(reports, identities.declarations(period, vessels))


def _hours_gone_since_planning(identities: Identities, batch: Period, history: History) -> list[datetime]:
    """Scored now, they would lose their verdicts, and nothing would tell when their reports came back."""
    hours = (history.reports.time_s // 3600).astype(np.int64) - int(batch.since.timestamp()) // 3600
    read = np.bincount(hours[hours >= 0], minlength=(batch.until - batch.since) // HOUR)
    return [
        hour
        for hour, seen in seen_counts(identities.connection, batch).items()
        if lost_many_reports(seen.reports, read[(hour - batch.since) // HOUR])
        and lost_many_reports(seen.reports, identities.source.count(Period(hour, hour + HOUR)))
    ]


def _write(
    connection: Connection,
    settings: Settings,
    detector: Detector | Rule,
    history: History,
    vessels: Vessels,
    due: Due,
) -> tuple[int, list[int]]:
    """Returns the number of windows written, and the vessels that have a locked alert.

    Each detector is imported only when it has work.
    """
    if isinstance(detector, Rule):
        switched_on = getattr(settings.rules, detector)
        return 0, write_findings(connection, settings, detector, history, due) if switched_on else []
    assert due.version
    model: Any = load_model(connection, detector, due.version)
    if detector == Detector.ANOMALY:
        from wakewatch.scoring.anomaly_verdicts import write_verdicts

        return write_verdicts(connection, model, history, due)
    from wakewatch.scoring import imitation_verdicts as imitation

    windows = imitation.write_scores(connection, model, history, due)
    evidence_windows = settings.imitation.evidence_hours * 60 // model.preset.windowing.stride_min
    return windows, imitation.write_verdicts(connection, vessels, due, evidence_windows)
