"""Writes the anomaly model's verdicts, and the alerts that follow from them."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from wakewatch.detectors import Detector
from wakewatch.models.ais.history import History
from wakewatch.models.ais.windows import cut_windows
from wakewatch.models.alerts import time_of
from wakewatch.models.anomaly.episodes import EPISODES, PLAIN_JUMP_M, Finding
from wakewatch.models.anomaly.kinds import WINDOWING, Kind
from wakewatch.models.anomaly.model import AnomalyModel
from wakewatch.models.columns import vessel_time_key
from wakewatch.periods import Period
from wakewatch.sql import query
from wakewatch.store.alerts import reconcile
from wakewatch.store.copy import copy_in
from wakewatch.store.due import Due
from wakewatch.store.session import Connection, array_text

# Findings lie within their windows or the ones before, and join others a gap away.
REACH = EPISODES.gap + timedelta(minutes=WINDOWING.length_min)


def write_verdicts(
    connection: Connection, model: AnomalyModel, history: History, due: Due
) -> tuple[int, list[int]]:
    """Returns the number of windows, and the vessels that have a locked alert."""
    tracks = history.tracks
    windows = cut_windows(tracks, WINDOWING, tracks.under_way)
    wanted = due.holds(windows.mmsi, windows.minute)
    due.forget(connection, "anomaly_windows")
    due.forget(connection, "findings")
    if wanted.any():
        verdicts, findings = model.score(history, windows, wanted)
        windows = windows[wanted]
        slots = map(time_of, windows.minute[verdicts.label != Kind.NORMAL])
        last = tracks[windows.last_row]
        minutes = windows.minute, tracks.minute[windows.row], last.minute
        probabilities = {f"p_{kind.word}": verdicts.probabilities[:, kind] for kind in Kind}
        stride_ends = np.searchsorted(
            tracks.key, vessel_time_key(windows.mmsi, windows.minute) + WINDOWING.stride_min
        )
        under_way_min = (
            replace(windows, steps=stride_ends - windows.row).count(tracks.under_way).astype(np.int16)
        )
        rows = due.window_rows(
            windows.mmsi,
            minutes,
            last.lon,
            last.lat,
            label=verdicts.label,
            under_way_min=under_way_min,
            **probabilities,
        )
        copy_in(connection, "wakewatch.anomaly_windows", rows)
        connection.cursor().executemany(
            query("verdicts.add_finding"),
            ({"slot": slot, **vars(finding)} for slot, finding in zip(slots, findings, strict=True)),
        )

    period = Period(due.period.since - REACH, due.period.until + REACH)
    scope = {"vessels": array_text(due.vessels), "plain_jump_m": PLAIN_JUMP_M, **vars(period)}
    stored = [Finding(*row) for row in connection.execute(query("verdicts.findings"), scope, prepare=False)]
    locked = reconcile(connection, Detector.ANOMALY, due.vessels, period, stored, EPISODES, due.version)
    return int(wanted.sum()), locked
