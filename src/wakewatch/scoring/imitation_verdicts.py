"""Writes the imitation model's window scores, and the verdicts and alerts that follow from them."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from wakewatch.config.settings import Settings
from wakewatch.models.ais.history import History
from wakewatch.models.ais.ships import CLASS_WORDS
from wakewatch.models.columns import Ints, run_starts
from wakewatch.models.imitation.features import Topic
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
from wakewatch.store.alerts import Written, reconcile
from wakewatch.store.copy import bytes_of, copy_in
from wakewatch.store.engine import driver
from wakewatch.store.progress import Due
from wakewatch.store.reviews import IMPOSTOR_WORKING_KN
from wakewatch.store.session import run

if TYPE_CHECKING:
    from wakewatch.models.imitation.model import ImitationModel

GROUNDS = np.dtype([("by_topic", "<f4", len(Topic))])
CHUNK_VESSELS = 2000


def write(
    connection: Connection,
    settings: Settings,
    model: "ImitationModel",
    history: History,
    vessels: Vessels,
    due: Due,
) -> Written:
    written = Written(_write_scores(connection, model, history, due))
    evidence_windows = settings.of("imitation").evidence_hours * 60 // model.preset.windowing.stride_min
    vessels = vessels[np.isin(vessels.mmsi, due.vessels)]
    for start in range(0, len(vessels), CHUNK_VESSELS):
        part = _judge(connection, vessels[start : start + CHUNK_VESSELS], due, evidence_windows)
        written.new_alerts += part.new_alerts
        written.locked_vessels += part.locked_vessels
    return written


def _write_scores(connection: Connection, model: "ImitationModel", history: History, due: Due) -> int:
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


def _judge(connection: Connection, vessels: Vessels, due: Due, evidence_windows: int) -> Written:
    all_scores, window_versions = _read_scores(connection, vessels, evidence_windows)
    present = all_scores.ship_class == vessels.ship_class[np.searchsorted(vessels.mmsi, all_scores.mmsi)]
    scores, window_versions = all_scores[present], window_versions[present]
    verdicts = judge_vessels(vessels.mmsi, vessels.ship_class, vessels.gear_name, scores)
    versions, latest = np.full(len(vessels), due.version), np.roll(run_starts(scores.mmsi), -1)
    versions[np.searchsorted(vessels.mmsi, scores.mmsi[latest])] = window_versions[latest]
    judged = {
        "verdicts": verdicts.verdict.tolist(),
        "probabilities": verdicts.fishing_probability.tolist(),
        "hours": (verdicts.evidence_min / 60).tolist(),
        "versions": versions,
        "as_of": due.as_of,
    }
    run(connection, "verdicts.store_imitation", vessels=vessels.mmsi, **judged)

    # A change of type does not clear a vessel, even if it came before this run had seen the old one.
    suspects = suspected_under_any_class(all_scores[~present])
    suspects |= {
        mmsi: scores[scores.mmsi == mmsi] for mmsi in vessels.mmsi[verdicts.verdict == Verdict.SUSPECTED]
    }
    reviewed = {"vessels": np.array([*suspects], np.int64), "runs_on": EPISODES.runs_on}
    splits = defaultdict(list)
    for mmsi, *split in run(
        connection, "verdicts.beyond_reviews", working_kn=IMPOSTOR_WORKING_KN, **reviewed
    ):
        splits[mmsi].append(Split(*split))
    alerts = [alert for mmsi, own in suspects.items() for alert in raise_alerts(own, splits[mmsi])]
    rows = run(
        connection, "verdicts.settled", vessels=vessels.mmsi, windows=evidence_windows, gap=EPISODES.gap
    )
    settled = set(rows.scalars())
    return reconcile(connection, "imitation", vessels.mmsi, ALL_TIME, alerts, EPISODES, due.version, settled)


def _read_scores(
    connection: Connection, vessels: Vessels, evidence_windows: int
) -> tuple[WindowScores, Ints]:
    scope = {"vessels": vessels.mmsi, "windows": evidence_windows, "classes": CLASS_WORDS}
    rows = driver(connection).execute(query("verdicts.evidence"), scope, binary=True).fetchall()
    *columns, versions, grounds = list(zip(*rows, strict=True)) or [()] * 14
    mmsi, slot, first, last, ship_class = np.array(columns[:5], np.int64)
    by_topic = np.frombuffer(b"".join(each or bytes(GROUNDS.itemsize) for each in grounds), GROUNDS)[
        "by_topic"
    ]
    values = (*np.array(columns[5:], float), by_topic)
    return WindowScores(mmsi, slot, first, last, ship_class, *values), np.array(versions, np.int64)
