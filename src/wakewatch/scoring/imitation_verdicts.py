"""Writes the imitation model's window scores, and the verdicts and alerts that follow from them."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.detectors import Detector
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import CLASS_WORDS
from wakewatch.models.columns import Ints, run_starts
from wakewatch.models.imitation.features import Topic
from wakewatch.models.imitation.model import ImitationModel
from wakewatch.models.imitation.vessels import (
    EPISODES,
    Split,
    Verdict,
    WindowScores,
    judge_vessels,
    raise_alerts,
    suspected_under_any_class,
)
from wakewatch.periods import ALL_TIME
from wakewatch.scoring.vessels import Vessels
from wakewatch.sql import query
from wakewatch.store.alerts import reconcile
from wakewatch.store.copy import bytes_of, copy_in
from wakewatch.store.due import Due
from wakewatch.store.reviews import IMPOSTOR_WORKING_KN
from wakewatch.store.session import Connection, array_text

GROUNDS = np.dtype([("by_topic", "<f4", len(Topic))])
CHUNK_VESSELS = 2000


def write_scores(connection: Connection, model: ImitationModel, history: History, due: Due) -> int:
    tracks, windows = model.preset.windows(history)
    s = model.score(tracks, windows[due.holds(windows.mmsi, windows.minute)], history.declarations)
    due.forget(connection, "imitation_windows")
    grounds = bytes_of(s.grounds.astype("<f4").view(GROUNDS).ravel())
    rows = due.window_rows(
        s.mmsi,
        (s.minute, s.first_minute, s.last_minute),
        s.longitude,
        s.latitude,
        declared_class=pa.array(CLASS_WORDS).take(s.ship_class),
        grounds=pc.if_else(s.grounds.any(axis=1), grounds, None),
        **{
            name: getattr(s, name)
            for name in ("log_odds", "threshold", "evidence_min", "speed_kn", "turn_deg")
        },
    )
    copy_in(connection, "wakewatch.imitation_windows", rows)
    return len(s)


def write_verdicts(connection: Connection, vessels: Vessels, due: Due, evidence_windows: int) -> list[int]:
    """Returns the vessels that have a locked alert."""
    vessels = vessels[np.isin(vessels.mmsi, due.vessels)]
    chunks = (vessels[start : start + CHUNK_VESSELS] for start in range(0, len(vessels), CHUNK_VESSELS))
    return [mmsi for chunk in chunks for mmsi in _judge(connection, chunk, due, evidence_windows)]


def _judge(connection: Connection, vessels: Vessels, due: Due, evidence_windows: int) -> list[int]:
    all_scores, window_versions = _read_scores(connection, vessels, evidence_windows)
    present = all_scores.ship_class == vessels.ship_class[np.searchsorted(vessels.mmsi, all_scores.mmsi)]
    scores, window_versions = all_scores[present], window_versions[present]
    verdicts = judge_vessels(vessels.mmsi, vessels.ship_class, vessels.gear_name, scores)
    versions, latest = np.full(len(vessels), due.version), np.roll(run_starts(scores.mmsi), -1)
    versions[np.searchsorted(vessels.mmsi, scores.mmsi[latest])] = window_versions[latest]
    scope = {"vessels": array_text(vessels.mmsi)}
    judged = {
        "verdicts": verdicts.verdict.tolist(),
        "probabilities": verdicts.fishing_probability.tolist(),
        "hours": (verdicts.evidence_min / 60).tolist(),
        "versions": array_text(versions),
        "as_of": due.as_of,
    }
    connection.execute(query("verdicts.store_imitation"), scope | judged, prepare=False)

    # A change of type does not clear a vessel, even if it came before this run had seen the old one.
    suspects = suspected_under_any_class(all_scores[~present])
    suspects |= {
        mmsi: scores[scores.mmsi == mmsi] for mmsi in vessels.mmsi[verdicts.verdict == Verdict.SUSPECTED]
    }
    reviewed = {
        "vessels": array_text(np.array([*suspects], np.int64)),
        "runs_on": EPISODES.runs_on,
        "working_kn": IMPOSTOR_WORKING_KN,
    }
    splits = defaultdict(list)
    for mmsi, *split in connection.execute(query("verdicts.beyond_reviews"), reviewed, prepare=False):
        splits[mmsi].append(Split(*split))
    alerts = [alert for mmsi, own in suspects.items() for alert in raise_alerts(own, splits[mmsi])]
    rows = connection.execute(
        query("verdicts.settled"), scope | {"windows": evidence_windows, "gap": EPISODES.gap}, prepare=False
    )
    settled = {alert_id for (alert_id,) in rows}
    return reconcile(
        connection, Detector.IMITATION, vessels.mmsi, ALL_TIME, alerts, EPISODES, due.version, settled
    )


def _read_scores(
    connection: Connection, vessels: Vessels, evidence_windows: int
) -> tuple[WindowScores, Ints]:
    scope = {"vessels": array_text(vessels.mmsi), "windows": evidence_windows, "classes": CLASS_WORDS}
    rows = connection.execute(query("verdicts.evidence"), scope, prepare=False, binary=True).fetchall()
    *columns, versions, grounds = list(zip(*rows, strict=True)) or [()] * 14
    mmsi, slot, first, last, ship_class = np.array(columns[:5], np.int64)
    by_topic = np.frombuffer(b"".join(each or bytes(GROUNDS.itemsize) for each in grounds), GROUNDS)[
        "by_topic"
    ]
    values = (*np.array(columns[5:], float), by_topic)
    return WindowScores(mmsi, slot, first, last, ship_class, *values), np.array(versions, np.int64)
