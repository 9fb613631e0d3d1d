"""Scores what is due in a batch of hours, for all vessels or one share of them, in one transaction."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

from wakewatch.db.session import Connection, array_text
from wakewatch.detectors import RULES, Detector, Watcher, watcher_called
from wakewatch.models.columns import Ints, scramble, vessel_time_key
from wakewatch.models.history import History
from wakewatch.models.tracks import clean
from wakewatch.settings import Settings
from wakewatch.sql import query
from wakewatch.tasks.digests import context_of
from wakewatch.tasks.due import Due
from wakewatch.tasks.identities import Identities
from wakewatch.tasks.model_store import load_model
from wakewatch.tasks.periods import INSTANT, Period
from wakewatch.tasks.rule_alerts import write_findings
from wakewatch.tasks.source import unpack_array
from wakewatch.tasks.vessels import Vessels, refresh_vessels


def score_due(
    identities: Identities, settings: Settings, batch: Period, shard: int = 0, shards: int = 1
) -> Counter[Detector]:
    """Returns the number of windows written. Run twice, it finds nothing due the second time."""
    connection, windows = identities.connection, Counter[Detector]()
    with connection.transaction():
        connection.execute(query("progress.hold_shard"), {"shard": shard})
        (frontier,) = next(connection.execute(query("progress.frontier")))
        keys: dict[tuple[Watcher, int | None], list[Ints]] = defaultdict(list)
        for detector, version, hour, packed in connection.execute(query("progress.due"), vars(batch)):
            mmsi = unpack_array(packed, "i4")
            if len(mmsi := mmsi[(scramble(mmsi) * shards).astype(int) == shard]):
                hours = np.array(int(hour.timestamp()) // 3600)
                keys[watcher_called(detector), version].append(vessel_time_key(mmsi, hours))
        work = [
            (detector, Due(version, np.sort(np.concatenate(parts)), batch, min(batch.until, frontier)))
            for (detector, version), parts in keys.items()
        ]
        mmsi = np.unique(np.concatenate([np.zeros(0, np.int64), *(due.vessels for _, due in work)]))
        if work:
            contexts = [context_of(detector, batch) for detector, _ in work]
            until = min(max(c.until for c in contexts), frontier + INSTANT)
            with ThreadPoolExecutor(1) as meanwhile:  # loading the libraries takes as long as a day's reports
                for detector in {detector for detector, _ in work} - {RULES}:
                    meanwhile.submit(import_module, f"wakewatch.tasks.{detector}_verdicts")
                history = pull_due(
                    identities, Period(min(c.since for c in contexts), until), mmsi, shards == 1
                )
            vessels = refresh_vessels(identities, mmsi, frontier)
            for detector, due in work:
                if isinstance(detector, Detector):
                    windows[detector] += _write(connection, settings, detector, history, vessels, due)
                else:
                    write_findings(connection, settings, history, due)
        connection.execute(query("progress.take_turn"))
        connection.execute(query("verdicts.add_up_hours"), vars(batch))
        connection.execute(query("progress.done"), {**vars(batch), "vessels": array_text(mmsi)})
    return windows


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


def _write(
    connection: Connection,
    settings: Settings,
    detector: Detector,
    history: History,
    vessels: Vessels,
    due: Due,
) -> int:
    """Each detector is imported only when it has work."""
    assert due.version
    model: Any = load_model(connection, detector, due.version)
    if detector == Detector.ANOMALY:
        from wakewatch.tasks.anomaly_verdicts import write_verdicts

        return write_verdicts(connection, model, history, due)
    from wakewatch.tasks import imitation_verdicts as imitation

    windows = imitation.write_scores(connection, model, history, due)
    evidence_windows = settings.imitation.evidence_hours * 60 // model.preset.windowing.stride_min
    imitation.write_verdicts(connection, vessels, due, evidence_windows)
    return windows
